"""One run's curve, and the band that several make together."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from tf1rl.experiments.plots.statistics import INTERQUARTILE, estimate

_POINTS = 200
_HUGE = 1e8
_SLACK = 0.05  # runs of one budget end a little apart, because their last episodes do


@dataclass(frozen=True, eq=False)
class Curve:
    """Finite values at rising steps."""

    steps: np.ndarray
    values: np.ndarray

    @classmethod
    def through(cls, steps: ArrayLike, values: ArrayLike) -> "Curve":
        """From points in any order. The last of those at one step counts, and those that are not finite do not."""
        points = np.array([steps, values], float)
        newest_first = points[:, np.isfinite(points).all(axis=0)][:, ::-1]
        unique_steps, places = np.unique(newest_first[0], return_index=True)
        return cls(unique_steps, newest_first[1, places])

    def at(self, steps: ArrayLike) -> np.ndarray:
        """Linear between the points, and NaN outside them."""
        return np.interp(np.asarray(steps, float), self.steps, self.values, left=np.nan, right=np.nan)

    def until(self, step: float) -> "Curve":
        kept = self.steps < step
        return Curve.through([*self.steps[kept], step], [*self.values[kept], self.at(step)])


@dataclass(frozen=True, eq=False)
class Band:
    """Several runs on one grid of steps. The last step gives the final score."""

    steps: np.ndarray
    by_run: np.ndarray
    """A row for each run, with NaN at the steps that its log does not reach."""
    value: np.ndarray
    low: np.ndarray
    high: np.ndarray

    @property
    def runs(self) -> int:
        return len(self.by_run)

    @property
    def counts(self) -> np.ndarray:
        """How many runs have a value at each step."""
        return np.isfinite(self.by_run).sum(axis=0)


def combine(curves: Sequence[Curve], trim: float = INTERQUARTILE) -> Band:
    """The band of curves that are not empty, up to the last step that half of them reach."""
    ends = np.sort([curve.steps[-1] for curve in curves])
    reached_by_half = ends[len(ends) // 2]
    end = ends[ends >= reached_by_half - _SLACK * abs(reached_by_half)][0]
    firsts = [curve.steps[0] for curve in curves if curve.steps[0] <= end <= curve.steps[-1]]
    logged = np.unique(np.concatenate([curve.steps for curve in curves]))
    steps = logged[(logged >= max(firsts)) & (logged <= end)]
    if len(steps) > _POINTS:
        steps = np.unique([steps[0], *np.linspace(steps[0], end, _POINTS)[1:-1].round().clip(steps[0], end), end])
    by_run = np.array([curve.at(steps) for curve in curves])
    counts = np.isfinite(by_run).sum(axis=0)
    ranked = np.sort(by_run, axis=0)  # which puts NaN last
    statistics = np.empty((3, len(steps)))
    for count in np.unique(counts):
        statistics[:, counts == count] = estimate(ranked[:count, counts == count], trim)
    return Band(steps, by_run, *statistics)


def recent_means(values: np.ndarray, window: int, weights: np.ndarray | None = None) -> np.ndarray:
    """At each place, the mean of the last ``window`` values, or of all so far. Values that are not finite stay so.

    A value with a weight stands for that many equal ones.
    """
    finite = np.isfinite(values)
    shares = np.ones(finite.sum()) if weights is None else weights[finite]
    kept, counts = values[finite], np.cumsum(np.append(0, shares))
    starts = np.maximum(counts[1:] - window, 0)

    def window_sums(part: np.ndarray) -> np.ndarray:
        sums = np.cumsum(np.append(0, np.where(part, kept * shares, 0)))
        return sums[1:] - np.interp(starts, counts, sums)

    # In one running sum, the 1e20 of a simulator that blew up would round away every return after it.
    is_huge = np.abs(kept) > _HUGE
    means = np.full(len(values), np.nan)
    means[finite] = (window_sums(is_huge) + window_sums(~is_huge)) / (counts[1:] - starts)
    return means
