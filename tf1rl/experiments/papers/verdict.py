"""The published statistic of a paper's task, computed from our runs, and whether the two agree."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tf1rl.experiments.papers.presets import Paper, Statistic, Task
from tf1rl.experiments.plots.curves import Curve
from tf1rl.experiments.plots.statistics import CONFIDENCE, estimate

LEAST_SEEDS, MARGIN = 3, 0.1
STATISTICS: dict[Statistic, str] = {
    "peak": "the peak of the seeds' mean evaluation",
    "best": "the mean of each seed's best evaluation",
    "final": "the mean of the seeds' last evaluations",
    "last_100": "the mean of the seeds' last 100 training episodes",
}
RULE = (
    f"The margin is {MARGIN:.0%} of the published figure, or its deviation over seeds if that is larger. A result is "
    f"reproduced if our mean is at most one margin below that figure, and exceeded if our whole {CONFIDENCE:.0%} "
    "interval is more than one margin above it. It is missed if the whole interval is more than one margin below, and "
    "otherwise inconclusive. It is also inconclusive if a margin is so wide that it lets a mean pass which is no more "
    f"than halfway from random play up to the published figure. A verdict needs at least {LEAST_SEEDS} seeds."
)


@dataclass(frozen=True)
class Published:
    score: float
    deviation: float | None


@dataclass(frozen=True)
class Result:
    task: Task
    statistic: Statistic
    scores: Sequence[float]
    """One for each seed, or none if some run has logged nothing to score."""
    published: Published | None
    """None for a run that was shortened to a step for which the source has no figure."""

    @property
    def interval(self) -> tuple[float, float, float]:
        """The mean, and its lower and upper bound."""
        mean, low, high = estimate(self.scores or [np.nan], trim=0)
        return float(mean), float(low), float(high)

    @property
    def verdict(self) -> str:
        if not self.scores:
            return "too short to score"
        if self.published is None:
            return "nothing published at this step"
        if len(self.scores) < LEAST_SEEDS:
            return "too few seeds"
        mean, low, high = self.interval
        score = self.published.score
        margin = max(MARGIN * abs(score), self.published.deviation or 0)
        has_learned = mean > max(self.task.random_score, (self.task.random_score + score) / 2)
        if mean >= score - margin and has_learned:
            return "exceeded" if low > score + margin else "reproduced"
        return "missed" if high < score - margin else "inconclusive"


def judge(paper: Paper, task: Task, steps: int, curves: Sequence[Curve]) -> Result:
    """``curves`` hold each seed's evaluations up to ``steps``, or for ``last_100`` its recent training returns."""
    statistic, published = paper.statistic, None
    if steps == paper.steps:
        published = Published(task.score, task.deviation)
    elif steps in task.curve:
        statistic, published = "final", Published(*task.curve[steps])
    return Result(task, statistic, _scores(statistic, curves), published)


def _scores(statistic: Statistic, curves: Sequence[Curve]) -> list[float]:
    steps = functools.reduce(np.intersect1d, (curve.steps for curve in curves))
    if not len(steps):
        return []
    by_seed = np.array([curve.at(steps) for curve in curves])
    if statistic == "best":
        return by_seed.max(axis=1).tolist()
    return by_seed[:, by_seed.mean(axis=0).argmax() if statistic == "peak" else -1].tolist()
