import numpy as np
import pytest
from scipy import stats

from tf1rl.experiments.plots.curves import Curve, combine, recent_means
from tf1rl.experiments.plots.statistics import RESAMPLES, estimate


def scipy_interval(scores, trim, seed, resamples=RESAMPLES):
    def statistic(sample, axis):
        return stats.trim_mean(sample, trim, axis=axis)

    rng = np.random.default_rng(seed)
    return stats.bootstrap((scores,), statistic, n_resamples=resamples, method="percentile", random_state=rng)


def line(end, level, start=1000):
    steps = np.arange(start, end + 1, 1000)
    return Curve.through(steps, np.full(len(steps), level))


def test_the_interquartile_mean_ignores_outliers():
    assert estimate([1000, 3, 1, 4, 2, 5, 6, -1000]).value == 3.5


@pytest.mark.parametrize("trim", [0, 0.25])
@pytest.mark.parametrize("runs", [2, 3, 4, 5, 7, 10, 33])
def test_the_same_resamples_give_scipys_interval(runs, trim):
    scores = np.random.default_rng(runs).lognormal(size=(runs, 3))
    ours = estimate(scores, trim)
    np.testing.assert_allclose(ours.value, stats.trim_mean(scores, trim))
    np.testing.assert_allclose(ours[1:], scipy_interval(np.sort(scores, axis=0), trim, seed=0).confidence_interval)


def test_other_resamples_give_nearly_the_same_interval():
    scores = np.random.default_rng(1).normal(100, 20, 20)
    low, high = scipy_interval(scores, 0.25, seed=7, resamples=50_000).confidence_interval
    np.testing.assert_allclose(estimate(scores)[1:], (low, high), atol=0.03 * (high - low))


def test_one_run_has_no_interval_and_equal_runs_a_closed_one():
    np.testing.assert_array_equal(estimate([7.0]), [7, np.nan, np.nan])
    np.testing.assert_array_equal(estimate([500.0] * 7), [500, 500, 500])


def test_recent_means_agree_with_a_plain_loop():
    rng = np.random.default_rng(0)
    values, weights = rng.normal(size=40), rng.integers(1, 9, 40)
    np.testing.assert_allclose(recent_means(values, 7), [values[:end][-7:].mean() for end in range(1, 41)])
    repeated = [np.repeat(values[:end], weights[:end])[-7:].mean() for end in range(1, 41)]
    np.testing.assert_allclose(recent_means(values, 7, weights), repeated)
    np.testing.assert_array_equal(recent_means(np.array([1, np.nan, 3, np.inf, 7]), 2), [1, np.nan, 2, np.nan, 5])


def test_one_huge_return_does_not_spoil_the_means_after_it():
    assert recent_means(np.array([1, -1e25, 3, 5, 7]), 2).tolist() == [1, -5e24, -5e24, 4, 6]


def test_a_short_run_counts_only_as_far_as_it_goes():
    band = combine([line(5000, 1), line(2000, 10), line(5000, 4)])
    assert band.counts.tolist() == [3, 3, 2, 2, 2]
    assert band.value.tolist() == [5, 5, 2.5, 2.5, 2.5]


def test_one_long_run_does_not_extend_the_band():
    band = combine([line(3000, 1), line(90_000, 10), line(3000, 4)])
    assert (band.steps[-1], band.counts[-1], band.value[-1]) == (3000, 3, 5)


def test_runs_that_end_a_little_apart_are_all_scored_at_one_step():
    band = combine([Curve.through([0, end], [0, end]) for end in (9800, 9950, 10_000)])
    assert (band.steps[-1], band.counts[-1], band.value[-1]) == (9800, 3, 9800)


def test_no_run_is_ever_extrapolated():
    rng = np.random.default_rng(0)
    for _ in range(30):
        starts, sizes = rng.integers(0, 500, 5), rng.integers(1, 300, 5)
        steps = [start + np.cumsum(rng.integers(1, 9, size)) for start, size in zip(starts, sizes, strict=True)]
        band = combine([Curve.through(own, rng.normal(size=len(own))) for own in steps])
        inside = [(own[0] <= band.steps) & (band.steps <= own[-1]) for own in steps]
        np.testing.assert_array_equal(np.isfinite(band.by_run), inside)
        expected = [stats.trim_mean(column[np.isfinite(column)], 0.25) for column in band.by_run.T[::20]]
        np.testing.assert_allclose(band.value[::20], expected)
