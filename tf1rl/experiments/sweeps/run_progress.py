"""How far a run folder has come, read without building its agent."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tf1rl.checkpoints import saving
from tf1rl.errors import DamagedFile
from tf1rl.layout import CURVE_FILE, MODEL_FOLDER, STATE_SUFFIX
from tf1rl.run_folder.logs.history import History
from tf1rl.run_folder.state_files import read_state
from tf1rl.training.reporter import reports_due_at


@dataclass(frozen=True)
class RunProgress:
    steps: int = 0
    recent_return: float | None = None
    is_finished: bool = False

    @classmethod
    def of(cls, folder: Path, settings: Any) -> "RunProgress":
        try:
            state = read_state(saving.member(saving.checkpoints_in(folder / MODEL_FOLDER)[0], STATE_SUFFIX), False)
        except (IndexError, OSError, DamagedFile):  # the run itself knows what to do about damage
            return cls()
        (history := History()).set_state(state["history"])
        is_reported = state["steps"] < min(reports_due_at(settings, history.reported_steps))
        is_finished = state["steps"] >= settings.steps and is_reported and (folder / CURVE_FILE).exists()
        return cls(state["steps"], history.recent_return, is_finished)
