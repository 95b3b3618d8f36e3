"""What a run that trains in another process tells its sweep."""

from dataclasses import dataclass

from tf1rl.experiments.sweeps.folder_copies import FolderChunk


@dataclass(frozen=True)
class Began:
    """The graph is built, so the run's needs are known."""

    cores: int
    replay_bytes: int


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


Event = Began | Stepped | Printed | FolderChunk | Ended
