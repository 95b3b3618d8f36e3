"""How far a run folder has come, read without building its agent."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tf1rl.checkpoints import saving
from tf1rl.checkpoints.restoring import read_variables
from tf1rl.errors import Error
from tf1rl.layout import CURVE_FILE, GRAPH_FILE, MODEL_FOLDER, SIGNATURE_FILE, STATE_SUFFIX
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
            newest = saving.checkpoints_in(folder / MODEL_FOLDER)[0]
            state = read_state(saving.member(newest, STATE_SUFFIX), with_arrays=False)
            (history := History()).set_state(state["history"])
            is_at_end = settings.steps <= state["steps"] < min(reports_due_at(settings, history.reported_steps))
            if is_finished := is_at_end and (folder / CURVE_FILE).exists() and _has_acting_graph(folder):
                read_variables(newest)  # these two verify every checksum
                read_state(saving.member(newest, STATE_SUFFIX))
        except (IndexError, OSError, Error):  # the run itself knows what to do about damage, and what to say
            return cls()
        return cls(state["steps"], history.recent_return, is_finished)


def _has_acting_graph(folder: Path) -> bool:
    return all(path.is_file() and path.stat().st_size for path in (folder / GRAPH_FILE, folder / SIGNATURE_FILE))
