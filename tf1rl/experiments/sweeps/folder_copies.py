"""Keeping a copy of a run folder on another machine, such that the run can always go on from the copy."""

import os
import shutil
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from tf1rl.layout import CHECKPOINT_LIST, CONFIG_FILE, CURVE_FILE, INCOMING_FOLDER, LEASE_FILE, LOCK_FILE
from tf1rl.system.files import PARTIAL_SUFFIX, sync

CHUNK_BYTES = 16 << 20
_FIRST, _LAST = [CONFIG_FILE], [".index", CHECKPOINT_LIST, CURVE_FILE]


@dataclass
class FolderChunk:
    pieces: list[tuple[str, bytes]] = field(default_factory=list)
    """Each continues the file of that name."""
    removed: list[str] | None = None
    """Given with the last chunk of a transfer."""


class Sender:
    def __init__(self, folder: Path, is_in_sync: bool) -> None:
        self._folder = folder
        self._sent = self._listing() if is_in_sync else {}

    def changes(self) -> Iterator[FolderChunk]:
        """What has changed since the last call. Nothing may save in the folder meanwhile."""
        listing, chunk, room = self._listing(), FolderChunk(), CHUNK_BYTES
        for name in (name for name, stamp in listing.items() if self._sent.get(name) != stamp):
            with (self._folder / name).open("rb") as file:
                while len(piece := file.read(room)) == room:
                    yield FolderChunk([*chunk.pieces, (name, piece)])
                    chunk, room = FolderChunk(), CHUNK_BYTES
            chunk.pieces.append((name, piece))
            room -= len(piece)
        chunk.removed, self._sent = sorted(self._sent.keys() - listing.keys()), listing
        yield chunk

    def _listing(self) -> dict[str, tuple[int, ...]]:
        files = {path.relative_to(self._folder).as_posix(): path for path in self._folder.rglob("*") if path.is_file()}
        names = [name for name in files if name not in (LOCK_FILE, LEASE_FILE) and PARTIAL_SUFFIX not in name]
        stats = {name: files[name].stat() for name in names}
        return {name: (stat.st_ino, stat.st_size, stat.st_mtime_ns) for name, stat in stats.items()}


class Receiver:
    """Changes the folder only once a transfer is complete."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._staging = folder, folder / (INCOMING_FOLDER + PARTIAL_SUFFIX)
        self._staged: dict[str, Path] = {}
        self.discard()

    def receive(self, chunk: FolderChunk) -> None:
        self._staging.mkdir(parents=True, exist_ok=True)
        for name, piece in chunk.pieces:
            with self._staged.setdefault(name, self._staging / str(len(self._staged))).open("ab") as file:
                file.write(piece)
        if chunk.removed is None:
            return
        for path in self._staged.values():
            sync(path)
        for name in sorted(self._staged, key=_commit_order):
            (self._folder / name).parent.mkdir(parents=True, exist_ok=True)
            os.replace(self._staged[name], self._folder / name)
        for name in sorted(chunk.removed, key=_commit_order, reverse=True):
            (self._folder / name).unlink(missing_ok=True)
        self.discard()

    def discard(self) -> None:
        self._staged.clear()
        shutil.rmtree(self._staging, ignore_errors=True)


def _commit_order(name: str) -> int:
    """In the order of a run's own saves: an index makes a checkpoint visible, and the curve marks an end."""
    return -1 if name in _FIRST else next((rank for rank, end in enumerate(_LAST, 1) if name.endswith(end)), 0)
