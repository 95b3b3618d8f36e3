"""Proportional prioritised replay (Schaul et al., arXiv 1511.05952)."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from tf1rl.errors import InvalidValue
from tf1rl.replay.sum_tree import SumTree
from tf1rl.replay.uniform import Sample, UniformReplay


class PrioritizedReplay(UniformReplay):
    """Samples a transition in proportion to ``(|error| + epsilon) ** alpha``. A new one gets the highest so far.

    The other arguments and methods are those of ``UniformReplay``.
    """

    def __init__(self, capacity: int, *args: Any, alpha: float = 0.6, epsilon: float = 1e-6, **kwargs: Any) -> None:
        super().__init__(capacity, *args, **kwargs)
        self._alpha, self._epsilon = alpha, epsilon
        self._tree = SumTree(capacity)
        self._highest = 1.0
        self._in_tree = (0, 0)  # the rows that the tree knows; it catches up when it is needed, not on each step

    def sample(self, batch_size: int, rng: np.random.Generator, beta: float = 0.4) -> Sample:
        """One transition from each of ``batch_size`` equal shares of the total priority.

        ``beta`` is the exponent of the importance weights, of which the largest in a batch is 1.
        """
        self._require_rows()
        self._catch_up()
        slots = self._tree.find((np.arange(batch_size) + rng.random(batch_size)) / batch_size)
        priorities = self._tree.leaves[slots]
        return self._transitions(slots, ((priorities.min() / priorities) ** beta).astype(np.float32))

    def update_priorities(self, slots: np.ndarray, errors: np.ndarray) -> None:
        """Give the transitions of the last sample their new errors. ``slots`` is that sample's ``slot``."""
        priorities = (np.abs(errors, dtype=np.float64) + self._epsilon) ** self._alpha
        if not np.isfinite(highest := priorities.max()):
            raise InvalidValue("A priority is not a finite number.")
        self._tree.set(np.asarray(slots), priorities)
        self._highest = max(self._highest, float(highest))

    def get_state(self) -> dict[str, Any]:
        self._catch_up()
        used = min(self._rows.end, self._rows.capacity)
        return {**super().get_state(), "priorities": self._tree.leaves[:used], "highest_priority": self._highest}

    def set_state(self, state: Mapping[str, Any]) -> None:
        super().set_state(state)
        priorities = np.array(state["priorities"])
        self._tree = SumTree(self._rows.capacity)
        self._tree.set(np.arange(len(priorities)), priorities)
        self._highest, self._in_tree = state["highest_priority"], (self._start, self._rows.end)

    def _catch_up(self) -> None:
        (known_start, known_end), start, end = self._in_tree, self._start, self._rows.end
        if known_end == end:
            return
        if start > self._rows.start:  # rows that lost their frames before a new row took their slot
            self._tree.set(np.arange(max(known_start, self._rows.start), start) % self._rows.capacity, 0.0)
        self._tree.set(np.arange(max(known_end, start), end) % self._rows.capacity, self._highest)
        self._in_tree = (start, end)
