"""What a run that trains in another process tells its sweep."""

import signal
from dataclasses import dataclass

from tf1rl.experiments.sweeps.folder_copies import FolderChunk

_EXTERNAL_SIGNALS = ("SIGKILL", "SIGTERM", "SIGINT", "SIGHUP", "SIGBREAK")
_BYTES_BESIDE_REPLAY = 500_000_000


@dataclass(frozen=True)
class Began:
    """The graph is built, so the run's needs are known."""

    cores: int
    replay_bytes: int

    @property
    def memory(self) -> int:
        return self.replay_bytes + _BYTES_BESIDE_REPLAY


@dataclass(frozen=True)
class Stepped:
    steps: int


@dataclass(frozen=True)
class Printed:
    text: str


@dataclass(frozen=True)
class Ended:
    error: str | None = None
    was_killed: bool = False
    """By an external signal or a lost worker, so that it is worth another try."""
    found_folder_in_use: bool = False
    needs_larger_worker: bool = False

    @classmethod
    def with_status(cls, status: int) -> "Ended":
        """A run that has saved on a signal exits with 128 and its number."""
        names = {number.value: number.name for number in signal.Signals}
        if name := names.get(-status) or names.get(status - 128):
            return cls(f"Its process was ended by {name}.", was_killed=name in _EXTERNAL_SIGNALS)
        return cls(f"Its process exited early, with status {status}.")


Event = Began | Stepped | Printed | FolderChunk | Ended
