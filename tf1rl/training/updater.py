"""Making an agent's updates, counting them, and checking what they log."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from tf1rl.errors import RunFailed
from tf1rl.training.plan import GraphPlan
from tf1rl.training.train_step import Columns


class Updater:
    def __init__(self, plan: GraphPlan, rng: np.random.Generator) -> None:
        self._plan, self.rng = plan, rng
        self.updates = 0
        self.log_values: np.ndarray | None = None
        """The logged values of the last call, averaged over its minibatches."""

    @property
    def log_names(self) -> list[str]:
        return self._plan.train_step.log_names

    @property
    def logs(self) -> dict[str, float]:
        """``log_values`` by name, or nothing before the first update."""
        values = () if self.log_values is None else self.log_values.tolist()
        return dict(zip(self.log_names, values, strict=False))

    def update(self, columns: Columns, count: int, progress: float) -> np.ndarray:
        """Step on ``count`` minibatches, laid end to end in the columns. Returns the last result: errors, or logs."""
        results = self._plan.train_step.run(columns, count, progress, self.rng)
        self.log_values = results[0]
        # XLA drops check_numerics, so this is where a NaN shows.
        if not math.isfinite(sum(self.log_values.tolist())):
            require_finite(self.logs)
        self.updates += count
        return results[-1]

    def get_state(self) -> dict[str, Any]:
        return {"updates": self.updates, "update_logs": self.log_values}

    def set_state(self, state: Mapping[str, Any]) -> None:
        self.updates, self.log_values = state["updates"], state["update_logs"]


def require_finite(logs: Mapping[str, float]) -> None:
    for name, value in logs.items():
        if not math.isfinite(value):
            raise RunFailed(f"Training diverged: {name} is {value}. A lower learning_rate often helps.")
