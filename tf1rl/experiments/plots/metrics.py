"""The same quantity from every library's logs: by default, the mean return of the last 100 training episodes."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from tf1rl.errors import Error, abridged, nearest
from tf1rl.experiments.plots.curves import Curve, recent_means
from tf1rl.experiments.plots.finding import LoggedRun
from tf1rl.experiments.plots.logs import STEP_KEYS, Note, complete_numbers, open_table, read_monitors
from tf1rl.run_folder.logs.keys import EPISODES_KEY, EVAL_RETURN_KEY, RECENT_EPISODES, RETURN_KEY
from tf1rl.run_folder.logs.tables import NoHeader
from tf1rl.system.files import shown

RETURN, EVAL = "return", "eval"

# Logged means of recent training episodes, with how many episodes each one averages.
_MEAN_RETURNS = {
    RETURN_KEY: RECENT_EPISODES,
    "EpTrueRewMean": 40,  # GAIL, whose EpRewMean is the discriminator's reward
    "EpRewMean": 100,  # ppo1; trpo_mpi has the same key for 40
    "eprewmean": 100,
    "ep_reward_mean": 100,
    "ep_rewmean": 100,
    "mean 100 episode reward": 100,
    "mean episode reward": 100,
    "rollout/return_history": 100,
    "mean_episode_reward": 40,  # acer
}
_TRPO_KEY = "meankl"
_EPISODE_RETURNS = ("episode_reward",)  # stable-baselines' tag
_EPOCH_RETURN, _EPOCH_LENGTH = "AverageEpRet", "EpLen"  # Spinning Up
_EVAL_RETURNS = (EVAL_RETURN_KEY, "AverageTestEpRet", "eval_eprewmean", "eval/return")
_KEYS = {RETURN: (*_MEAN_RETURNS, *_EPISODE_RETURNS, _EPOCH_RETURN), EVAL: _EVAL_RETURNS}
_AUXILIARY_KEYS = (EPISODES_KEY, _EPOCH_LENGTH, _TRPO_KEY)


class NothingLogged(Error):
    """A run's logs do not have the quantity, or not yet."""


@dataclass(frozen=True)
class Metric:
    names: Sequence[str] = (RETURN,)
    """``return``, ``eval``, or keys in the logs. Each run gives the first that it has."""
    window: int | None = None
    """How many episodes, or values of another key, to average."""

    @property
    def label(self) -> str:
        mean = f", mean of the last {self.window}" if self.window else ""
        known = {
            RETURN: f"training return, mean of {self.window or RECENT_EPISODES} episodes",
            EVAL: f"evaluation return{mean}",
        }
        return " or ".join(known.get(name, name + mean) for name in self.names)


@dataclass(frozen=True)
class Reading:
    curve: Curve
    source: str
    counts_environment_steps: bool = True


@dataclass
class _Log:
    """Each key's steps and values in a progress file, or in a folder's event files."""

    name: str
    points: dict[str, tuple[np.ndarray, np.ndarray]] = field(default_factory=dict)
    counts_environment_steps: bool = True

    def interpolated(self, key: str, steps: np.ndarray) -> np.ndarray:
        curve = Curve.through(*self.points.get(key, ([], [])))
        return curve.at(steps) if len(curve.steps) else np.full(len(steps), np.nan)


def read_metric(run: LoggedRun, metric: Metric, note: Note) -> Reading:
    """A run's curve, which is never empty. ``note`` is told of whatever was left out or is not quite the quantity."""
    try:
        for name in metric.names:
            for reading in _readings(run, name, metric.window, note):
                if len(reading.curve.steps):
                    return reading
        raise NothingLogged(_reason_for_no_data(run, metric))
    except OSError as error:
        raise Error(f"Cannot read {shown(Path(error.filename or run.path))}: {error.strerror}.") from None


def _readings(run: LoggedRun, name: str, window: int | None, note: Note) -> Iterator[Reading]:
    """From the best source to the worst."""
    # Monitors sit under the wrappers that clip rewards and end episodes on a lost life, so they have true returns.
    if name == RETURN and run.monitors and not (run.config and run.progress):
        episodes = read_monitors(run.monitors, note)
        _note_non_finite(episodes.returns, "episode returns", note)
        means = recent_means(episodes.returns, window or RECENT_EPISODES)
        yield Reading(Curve.through(episodes.steps, means), abridged([path.name for path in run.monitors], 2))
    keys = _KEYS.get(name, (name,))
    for log in _logs(run, keys, note):
        for key in (key for key in keys if key in log.points):
            steps, values = log.points[key]
            # Until the first episode ends, baselines logs NaN as their mean.
            begun = np.logical_or.accumulate(np.isfinite(values) | (key not in _MEAN_RETURNS))
            _note_non_finite(values[begun], f"values of {key}", note)
            if name == RETURN:
                values = _recent_returns(run, log, key, window or RECENT_EPISODES, note)
            elif window:
                values = recent_means(values, window)
            is_known = log.counts_environment_steps or name in _KEYS or run.config is not None
            if not is_known:
                note(f"{key} is drawn over the event file's own steps, which may count episodes or updates.")
            yield Reading(Curve.through(steps, values), f"{key} in {log.name}", is_known)


def _recent_returns(run: LoggedRun, log: _Log, key: str, window: int, note: Note) -> np.ndarray:
    steps, values = log.points[key]
    if key in _EPISODE_RETURNS:
        return recent_means(values, window)
    if key == _EPOCH_RETURN:
        episodes = np.diff(steps, prepend=0) / np.maximum(log.interpolated(_EPOCH_LENGTH, steps), 1)
        if (episodes[np.isfinite(values)] > 0).all():
            return recent_means(values, window, episodes)
        note(f"{key} is the mean of one epoch, and without {_EPOCH_LENGTH} cannot be made that of {window} episodes.")
        return values
    logged_window = 40 if key == "EpRewMean" and _TRPO_KEY in log.points else _MEAN_RETURNS[key]
    if logged_window == window:
        return values
    if run.config and EPISODES_KEY in log.points:
        means = recent_means(read_monitors(run.monitors, note).returns, window)
        if len(means):
            return Curve.through(np.arange(len(means)) + 1, means).at(log.interpolated(EPISODES_KEY, steps))
    note(f"{key} is the mean of {logged_window} episodes, not of {window}, and there is no monitor file to redo it.")
    return values


def _note_non_finite(values: np.ndarray, what: str, note: Note) -> None:
    if count := int((~np.isfinite(values)).sum()):
        note(f"NaN or infinite {what} are left out: {count:,} of {len(values):,}.")


def _logs(run: LoggedRun, keys: Collection[str], note: Note) -> Iterator[_Log]:
    for path in run.progress:
        try:
            yield _read_progress(path, keys, note)
        except NoHeader:
            continue
    if run.events:
        yield _read_events(run.events, keys, note)


def _read_progress(path: Path, keys: Collection[str], note: Note) -> _Log:
    table, log = open_table(path, STEP_KEYS, note), _Log(path.name)
    step_key = next((key for key in STEP_KEYS if table.place(key) is not None), None)
    if step_key is None:
        return log
    steps = complete_numbers(table, step_key, note)
    if stepless := [
        line for line, cell in zip(table.rows, table.cells(table.place(step_key) or 0), strict=True) if not cell
    ]:
        note(f"rows of {path.name} without {step_key} are left out, the first at line {stepless[0]}.")
    exact = [key for key in keys if key in table.header]  # eprewmean and EpRewMean differ in more than their case
    for key in (*(exact or keys), *_AUXILIARY_KEYS):
        if (place := table.place(key)) is not None:
            values = complete_numbers(table, key, note)
            is_logged = np.isfinite(steps) & np.array([bool(cell) for cell in table.cells(place)], bool)
            if table.is_open_ended and np.isnan(values[-1]):
                is_logged[-1] = False
            order = np.argsort(steps[is_logged], kind="stable")
            log.points[key] = steps[is_logged][order], values[is_logged][order]
    return log


def _read_events(paths: Sequence[Path], keys: Collection[str], note: Note) -> _Log:
    from tf1rl.experiments.plots.event_files import read_scalars  # slow to import, and most runs need none of it

    log = _Log("event files", counts_environment_steps=False)
    for path in paths:
        scalars = read_scalars(path, {*keys, *STEP_KEYS, *_AUXILIARY_KEYS}, note)
        # baselines' logger numbers its events 1, 2, 3, and logs the environment steps as one more scalar.
        true_steps = next((dict(scalars[key]) for key in STEP_KEYS[:-1] if key in scalars), None)
        if "mean 100 episode reward" in scalars and "steps" in scalars:
            true_steps = dict(scalars["steps"])
        for key in scalars.keys() & {*keys, *_AUXILIARY_KEYS}:
            steps, values = np.array(sorted(scalars[key], key=lambda point: point[0]), float).T
            if true_steps is not None:
                log.counts_environment_steps = True
                steps = np.array([true_steps.get(int(step), np.nan) for step in steps])
            earlier_steps, earlier_values = log.points.get(key, np.empty((2, 0)))
            is_kept = earlier_steps < steps[0]
            if not is_kept.all() and key in keys:
                note("a later event file goes over steps of an earlier one, as after a restart, and takes their place.")
            log.points[key] = np.append(earlier_steps[is_kept], steps), np.append(earlier_values[is_kept], values)
    return log


def _reason_for_no_data(run: LoggedRun, metric: Metric) -> str:
    wanted = " or ".join({RETURN: "training return", EVAL: "evaluation"}.get(name, name) for name in metric.names)
    known: list[str] = []
    for path in run.progress:
        try:
            known += open_table(path, STEP_KEYS, lambda _: None).header
        except NoHeader:
            return f"{path.name} has no column of environment steps, such as total_timesteps."
    if run.events and not known:
        from tf1rl.experiments.plots.event_files import first_tags

        known = sorted({tag for path in run.events for tag in first_tags(path)})
    if not known or any(key in known for name in metric.names for key in _KEYS.get(name, (name,))):
        return f"no {wanted} has been logged."
    likely = sorted(known, key=lambda key: not any(word in key.lower() for word in ("rew", "ret", "score")))
    guess = "" if metric.names[0] in _KEYS else nearest(metric.names[0], known)
    return f"the logs have no {wanted}.{guess or f' --metric can name one of: {abridged(likely)}.'}"
