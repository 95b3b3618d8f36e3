"""Keeping a copy of a run folder on another machine, such that the run can always go on from the copy."""

import os
import shutil
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from tf1rl.layout import CHECKPOINT_LIST, CONFIG_FILE, CURVE_FILE, LOCK_FILE
from tf1rl.system.files import PARTIAL_SUFFIX, sync

PARCEL_BYTES = 16 << 20
_FIRST, _LAST = [CONFIG_FILE], [".index", CHECKPOINT_LIST, CURVE_FILE]


@dataclass
class Parcel:
    pieces: list[tuple[str, bytes]] = field(default_factory=list)
    """Each continues the file of that name."""
    removed: list[str] | None = None
    """Given with the last parcel of a delivery."""


class Sender:
    def __init__(self, folder: Path, is_there_already: bool) -> None:
        self._folder = folder
        self._sent = self._listing() if is_there_already else {}

    def delivery(self) -> Iterator[Parcel]:
        """What has changed since the last one. Nothing may save in the folder meanwhile."""
        listing, parcel, room = self._listing(), Parcel(), PARCEL_BYTES
        for name in (name for name, stamp in listing.items() if self._sent.get(name) != stamp):
            with (self._folder / name).open("rb") as file:
                while len(piece := file.read(room)) == room:
                    yield Parcel([*parcel.pieces, (name, piece)])
                    parcel, room = Parcel(), PARCEL_BYTES
            parcel.pieces.append((name, piece))
            room -= len(piece)
        parcel.removed, self._sent = sorted(self._sent.keys() - listing.keys()), listing
        yield parcel

    def _listing(self) -> dict[str, tuple[int, ...]]:
        files = {path.relative_to(self._folder).as_posix(): path for path in self._folder.rglob("*") if path.is_file()}
        stats = {name: path.stat() for name, path in files.items() if name != LOCK_FILE and PARTIAL_SUFFIX not in name}
        return {name: (stat.st_ino, stat.st_size, stat.st_mtime_ns) for name, stat in stats.items()}


class Receiver:
    """Changes the folder only once a delivery is whole."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._staging = folder, folder / f"incoming{PARTIAL_SUFFIX}"
        self._staged: dict[str, Path] = {}
        self.discard()

    def take(self, parcel: Parcel) -> None:
        self._staging.mkdir(parents=True, exist_ok=True)
        for name, piece in parcel.pieces:
            with self._staged.setdefault(name, self._staging / str(len(self._staged))).open("ab") as file:
                file.write(piece)
        if parcel.removed is None:
            return
        for path in self._staged.values():
            sync(path)
        for name in sorted(self._staged, key=_rank):
            (self._folder / name).parent.mkdir(parents=True, exist_ok=True)
            os.replace(self._staged[name], self._folder / name)
        for name in sorted(parcel.removed, key=_rank, reverse=True):
            (self._folder / name).unlink(missing_ok=True)
        self.discard()

    def discard(self) -> None:
        self._staged.clear()
        shutil.rmtree(self._staging, ignore_errors=True)


def _rank(name: str) -> int:
    """In the order of a run's own saves: an index makes a checkpoint visible, and the curve marks an end."""
    return -1 if name in _FIRST else next((rank for rank, end in enumerate(_LAST, 1) if name.endswith(end)), 0)
