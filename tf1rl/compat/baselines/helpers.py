"""``baselines.common`` itself, its schedules and its running statistics."""

import itertools
import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np


def set_global_seeds(i: int | None) -> None:
    from tf1rl.compat.graph_mode import tf

    tf.set_random_seed(i)
    np.random.seed(i)
    random.seed(i)


def explained_variance(ypred: np.ndarray, y: np.ndarray) -> float:
    return float(1 - np.var(y - ypred) / np.var(y)) if np.var(y) else np.nan


def discount(x: np.ndarray, gamma: float) -> np.ndarray:
    return np.array([*itertools.accumulate(np.asarray(x, float)[::-1], lambda later, now: now + gamma * later)][::-1])


def zipsame(*seqs: Any) -> Any:
    return zip(*seqs, strict=True)


def boolean_flag(parser: Any, name: str, default: bool = False, help: str | None = None) -> None:
    parser.add_argument(f"--{name}", action="store_true", default=default, help=help)
    parser.add_argument(f"--no-{name}", action="store_false", dest=name.replace("-", "_"))


class ConstantSchedule:
    def __init__(self, value: float) -> None:
        self._value = value

    def value(self, t: int) -> float:
        return self._value


@dataclass
class LinearSchedule:
    schedule_timesteps: int
    final_p: float
    initial_p: float = 1.0

    def value(self, t: int) -> float:
        share = t / self.schedule_timesteps if t < self.schedule_timesteps else 1.0
        return linear_interpolation(self.initial_p, self.final_p, share)


def linear_interpolation(left: float, right: float, alpha: float) -> float:
    return left + alpha * (right - left)


@dataclass
class PiecewiseSchedule:
    endpoints: Sequence[tuple[float, float]]
    interpolation: Callable[[float, float, float], float] = linear_interpolation
    outside_value: float | None = None

    def value(self, t: int) -> float:
        for (start, first), (end, last) in itertools.pairwise(self.endpoints):
            if start <= t < end:
                return self.interpolation(first, last, (t - start) / (end - start))
        if self.outside_value is None:
            raise ValueError(f"Step {t} lies outside this schedule, which has no outside_value.")
        return self.outside_value


class RunningMeanStd:
    def __init__(self, epsilon: float = 1e-4, shape: Any = ()) -> None:
        self.mean, self.var, self.count = np.zeros(shape), np.ones(shape), epsilon

    def update(self, x: np.ndarray) -> None:
        self.update_from_moments(np.mean(x, axis=0), np.var(x, axis=0), len(x))

    def update_from_moments(self, batch_mean: Any, batch_var: Any, batch_count: float) -> None:
        from tf1rl.envs.normalization import merged

        self.mean, self.var, self.count = merged(self.mean, self.var, self.count, batch_mean, batch_var, batch_count)
