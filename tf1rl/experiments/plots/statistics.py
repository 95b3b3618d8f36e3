"""The interquartile mean of several runs, and its bootstrap interval."""

import functools
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

CONFIDENCE = 0.95
RESAMPLES = 10_000
INTERQUARTILE = 0.25
FEW_RUNS = 10
"""With fewer runs than this, the interval holds the true value clearly less often than it should."""


class Estimate(NamedTuple):
    value: np.ndarray
    low: np.ndarray
    high: np.ndarray


def estimate(scores: ArrayLike, trim: float = INTERQUARTILE) -> Estimate:
    """The mean over the first axis without ``trim`` of the runs at either end, and its percentile bootstrap interval.

    ``trim=0`` gives the plain mean. One run has no interval, so its bounds are NaN.
    """
    ranked = np.sort(np.asarray(scores, float), axis=0)
    runs = len(ranked)
    cut = int(trim * runs)
    value = ranked[cut : runs - cut].mean(axis=0)
    if runs == 1:
        return Estimate(value, value * np.nan, value * np.nan)
    resampled = value + np.tensordot(_resampling_weights(runs, cut), ranked - value, axes=1)
    low, high = np.quantile(resampled, [(1 - CONFIDENCE) / 2, (1 + CONFIDENCE) / 2], axis=0)
    return Estimate(value, low, high)


@functools.lru_cache(maxsize=4)
def _resampling_weights(runs: int, cut: int) -> np.ndarray:
    """Each rank's share in each resample's trimmed mean, which is the same at every step of a curve."""
    drawn = np.sort(np.random.default_rng(0).integers(runs, size=(RESAMPLES, runs)))[:, cut : runs - cut]
    weights = np.zeros((RESAMPLES, runs))
    np.add.at(weights, (np.arange(RESAMPLES)[:, None], drawn), 1 / drawn.shape[1])
    return weights
