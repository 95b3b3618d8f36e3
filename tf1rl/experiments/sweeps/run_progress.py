"""Looking at a member without training it: whether it can start, and how far its folder has come."""

import contextlib
import io
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tf1rl.agents.registry import find_algorithm
from tf1rl.agents.setup import require_fitting_actions, set_up
from tf1rl.checkpoints import saving
from tf1rl.errors import DamagedFile, Error, notify
from tf1rl.experiments.sweeps.sweep_run import Member
from tf1rl.layout import CURVE_FILE, MODEL_FOLDER, STATE_SUFFIX
from tf1rl.run_folder.folder import RunFolder
from tf1rl.run_folder.logs.history import History
from tf1rl.run_folder.state_files import read_state
from tf1rl.system.files import absolute, shown
from tf1rl.training.reporter import reports_due_at


@dataclass(frozen=True)
class Standing:
    """How far a run folder has come."""

    steps: int = 0
    recent_return: float | None = None
    is_finished: bool = False

    @classmethod
    def of(cls, folder: Path, settings: Any) -> "Standing":
        try:
            state = read_state(saving.member(saving.checkpoints_in(folder / MODEL_FOLDER)[0], STATE_SUFFIX), False)
        except (IndexError, OSError, DamagedFile):  # the run itself knows what to do about damage
            return cls()
        (history := History()).set_state(state["history"])
        is_reported = state["steps"] < min(reports_due_at(settings, history.reported_steps))
        is_finished = state["steps"] >= settings.steps and is_reported and (folder / CURVE_FILE).exists()
        return cls(state["steps"], history.recent_return, is_finished)


def checked_settings(members: Sequence[Member], fresh: bool) -> list[Any]:
    """The settings that each member will train with. Any mistake is raised here, and nothing is written."""
    if len({str(absolute(member.folder)).casefold() for member in members}) < len(members):
        raise Error("Two runs of this sweep would share a folder. Give each a sweep of its own.")
    found, notices = [], io.StringIO()
    by_recipe: dict[str, Any] = {}
    horizons: dict[str, set[int]] = {}
    try:
        with contextlib.redirect_stderr(notices):
            for member in members:
                folder = RunFolder(absolute(member.folder), fresh)
                recipe = repr((member.algorithm, member.env, {**member.settings, "seed": None}))
                if folder.saved is not None:
                    settings = _settings(member, folder)
                elif (settings := by_recipe.get(recipe)) is None:  # an environment may be slow to make
                    settings = by_recipe[recipe] = _settings(member, folder)
                horizons.setdefault(recipe, set()).add(settings.horizon or settings.steps)
                found.append(settings)
    finally:
        sys.stderr.writelines(dict.fromkeys(notices.getvalue().splitlines(keepends=True)))
    if mixed := next((sorted(group) for group in horizons.values() if len(group) > 1), None):
        notify(
            f"some seeds end their schedules at step {mixed[0]:,} and others at {mixed[-1]:,}, as a run keeps the "
            "horizon that it began with. To give new seeds the same one, set --horizon."
        )
    return found


def _settings(member: Member, folder: RunFolder) -> Any:
    agent_class, keywords = find_algorithm(member.algorithm), dict(member.settings)
    preset, network = keywords.pop("preset", "auto"), keywords.pop("network", None)
    try:
        setup = set_up(agent_class, member.env, preset, network, keywords, folder.saved, folder.path)
        setup.source.close(setup.first_env)
        require_fitting_actions(agent_class, setup)
    except Error as error:
        if shown(folder.path) not in str(error):
            error.args = (f"{shown(folder.path)}: {error}",)
        raise
    return setup.settings
