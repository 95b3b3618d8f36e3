"""From what a user asks for, and what the folder already holds, to a study. Nothing is written here."""

import dataclasses
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from tf1rl.agents.registry import find_algorithm
from tf1rl.errors import Error, abridged
from tf1rl.experiments.plots.grouping import value_text
from tf1rl.experiments.plots.metrics import EVAL
from tf1rl.experiments.sweeps.sweep_run import SweepRun
from tf1rl.experiments.sweeps.validation import settings_without_folder
from tf1rl.experiments.tuning.default_space import default_space
from tf1rl.experiments.tuning.space import Space, read_space
from tf1rl.experiments.tuning.study import CHECKS, STUDY_FILE, Goal, SavedStudy, Study
from tf1rl.run_folder.config import KERNEL_SETTINGS
from tf1rl.system.files import PARTIAL_SUFFIX, reading, shown
from tf1rl.system.settings import declared

# These change no score, so a study may go on with other values.
_FREE_SETTINGS = {"env_workers", "save_every", "replay_episodes", "info_keys", *KERNEL_SETTINGS}


def set_up_study(base: SweepRun, space: Space | None, goal: Goal, fresh: bool) -> Study:
    """``base`` has the settings that all trials share. Without a ``space``, the default one holds the others."""
    agent_class, folder = find_algorithm(base.algorithm), base.folder
    _require_study_or_nothing(folder)
    saved = None if fresh else SavedStudy.read(folder)
    base, untuned = _with_periods(base, goal, _first_values(space or {}, base))

    is_default = space is None
    if space is not None:
        _require_trainable(space, base, untuned)
    elif saved is not None and saved.default_space is not None:
        space = _saved_default_space(saved.default_space, agent_class)
    else:
        space = {name: span for name, span in default_space(agent_class, untuned).items() if name not in base.settings}
    if not space:
        raise Error("Nothing is left to tune: every setting of the search space is given a value.")

    written = {name: dimension.as_written() for name, dimension in space.items()}
    terms = _terms(base, untuned, goal, written)
    if saved is not None:
        _refuse_conflicts(folder, saved, terms)
    record = SavedStudy(terms, written if is_default else None, saved.trials if saved else [])
    return Study(base, untuned, space, goal, record)


def _require_study_or_nothing(folder: Path) -> None:
    with reading(folder):
        names = sorted(entry.name for entry in folder.iterdir()) if folder.exists() else []
    others = [name for name in names if not name.startswith(".") and not name.endswith(PARTIAL_SUFFIX)]
    if others and STUDY_FILE not in names:
        raise Error(
            f"{shown(folder)} holds files that are not a study ({abridged(others, 3)}). Choose a new or empty folder."
        )


def _first_values(space: Space, base: SweepRun) -> dict[str, Any]:
    """Of the settings that a run may be unable to do without, such as the keywords of its environment."""
    known = declared(find_algorithm(base.algorithm).Settings)
    return {name: span.landmarks[0] for name, span in space.items() if known[name].kind not in (bool, int, float)}


def _with_periods(base: SweepRun, goal: Goal, values: Mapping[str, Any]) -> tuple[SweepRun, Any]:
    """Unless told otherwise, trials evaluate and log as often as they are checked. Returns their settings too."""
    untuned = settings_without_folder(dataclasses.replace(base, settings={**base.settings, **values}))
    period = max(1, untuned.steps // CHECKS)
    periods = {"eval_every": period} | ({"log_every": period} if untuned.log_every > period else {})
    periods = {name: value for name, value in periods.items() if name not in base.settings}
    untuned = dataclasses.replace(untuned, **periods)
    if goal.metric.partition("/")[0] == EVAL and not 0 < untuned.eval_every <= untuned.steps:
        raise Error(
            f"With eval_every {untuned.eval_every:,}, a trial of {untuned.steps:,} steps never logs {goal.metric}. "
            "Leave eval_every out, or choose another --metric."
        )
    return dataclasses.replace(base, settings={"steps": untuned.steps, **periods, **base.settings}), untuned


def _require_trainable(space: Space, base: SweepRun, untuned: Any) -> None:
    """Refuse a value that fits neither the first nor the last values of the other settings."""
    corners = [{name: span.landmarks[end] for name, span in space.items()} for end in (0, -1)]
    named = _first_values(space, base)

    def error_with(values: Mapping[str, Any], name: str) -> Error | None:
        try:
            dataclasses.replace(untuned, **values)
            if name in named:  # only for these, since an environment may be slow to make
                settings_without_folder(dataclasses.replace(base, settings={**base.settings, **values}))
        except Error as error:
            return error
        return None

    for name, dimension in space.items():
        for value in dimension.landmarks:
            others = [*corners, {}]
            if all(error := error_with(values | {name: value}, name) for values in others):
                raise Error(f"No trial can have {name} {value_text(value)}: {error}")


def _saved_default_space(written: Mapping[str, Any], agent_class: Any) -> Space:
    # Only settings that hold numbers, since tf1rl never imports a module that a file names.
    known = declared(agent_class.Settings)
    numeric = {name: own for name, own in known.items() if own.kind in (bool, int, float, tuple[int, ...])}
    return read_space(written, numeric, agent_class.__name__)


def _terms(base: SweepRun, untuned: Any, goal: Goal, space: Mapping[str, Any]) -> dict[str, str]:
    given = {name: value for name, value in base.settings.items() if name not in _FREE_SETTINGS}
    terms = {
        "algorithm": find_algorithm(base.algorithm).__name__,
        "env": str(base.env).rpartition(":")[2],  # code may move between modules
        "metric": goal.metric,
        "minimize": goal.minimize,
        **{"preset": "auto", "seed": untuned.seed} | given,
        **{f"the space of {name}": values for name, values in space.items()},
    }
    return {name: value_text(value) for name, value in terms.items()}


def _refuse_conflicts(folder: Path, saved: SavedStudy, terms: Mapping[str, str]) -> None:
    free = () if any(trial.readings for trial in saved.trials) else ("metric", "minimize")
    conflicts = [
        f"{name} is {saved.terms.get(name, 'not given')} there, and {terms.get(name, 'not given')} here"
        for name in {**saved.terms, **terms}
        if saved.terms.get(name) != terms.get(name) and name not in free
    ]
    if conflicts:
        raise Error(
            f"{shown(folder)} holds another study: {'; '.join(conflicts[:4])}. Repeat its command, choose another "
            "--save-path, or move that study aside with --fresh."
        )
