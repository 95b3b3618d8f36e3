"""Training state on disk, as arrays and JSON in ``.npz`` files. Nothing here is a pickle."""

import contextlib
import io
import json
import lzma
import zipfile
import zlib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from tf1rl.errors import DamagedFile, Error
from tf1rl.layout import REPLAY_CHUNK_PATTERN, new_replay_chunk_name
from tf1rl.replay.ring import Ring
from tf1rl.system import files

_MOST_CHUNK_ROWS, _MOST_CHUNK_BYTES = 16_384, 16_000_000
# A changed bit can make an entry look compressed, encrypted, of a later version or of another name.
_DAMAGE = zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, OSError, RuntimeError, KeyError, ValueError

Chunk = tuple[str, int, int]
"""A file's name, and the numbers of its first row and of the row after its last."""


def write_state(path: Path, state: Mapping[str, Any]) -> None:
    """Write a tree of dicts, lists, tuples, numbers, text and arrays."""
    arrays: dict[str, np.ndarray] = {}

    def plain(value: Any) -> Any:
        if isinstance(value, np.ndarray | np.generic) and not value.dtype.hasobject:
            arrays[key := str(len(arrays))] = np.asarray(value)
            return {"$array" if isinstance(value, np.ndarray) else "$scalar": key}
        if isinstance(value, dict) and all(isinstance(key, str) and key[:1] != "$" for key in value):
            return {key: plain(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            items = [plain(item) for item in value]
            return items if isinstance(value, list) else {"$tuple": items}
        if value is None or isinstance(value, bool | int | float | str):
            return value
        raise Error(
            f"Cannot save this {type(value).__name__} in the agent's state, which may hold arrays, numbers, text, "
            "lists, tuples and dicts with text keys."
        )

    text = json.dumps(plain(dict(state)))
    with path.open("wb") as file:
        _write_arrays(file, {"json": np.frombuffer(text.encode(), np.uint8), **arrays})


def read_state(path: Path, with_arrays: bool = True) -> dict[str, Any]:
    arrays = _read_arrays(path, None if with_arrays else "json")

    def decode(entry: dict[str, Any]) -> Any:
        if "$array" in entry and with_arrays:
            return arrays[entry["$array"]]
        if "$scalar" in entry and with_arrays:
            return arrays[entry["$scalar"]][()]
        return tuple(entry["$tuple"]) if "$tuple" in entry else entry

    try:
        return dict(json.loads(arrays["json"].tobytes(), object_hook=decode))
    except (KeyError, ValueError, TypeError):
        raise DamagedFile(f"{files.shown(path)} is not a training state.") from None


class ChunkStore:
    """Rings on disk, in files that never change. A save writes only the rows that are new."""

    def __init__(self, directory: Path) -> None:
        self._directory = directory
        self._written: dict[str, list[Chunk]] = {}
        self._rings: dict[str, Ring] = {}

    def save(self, label: str, ring: Ring) -> list[Chunk]:
        if self._rings.get(label) is not ring:  # the agent was given another replay, whose rows have the same numbers
            self._written[label], self._rings[label] = [], ring
        row_size = sum(column[0].nbytes for column in ring.columns.values())
        size = max(1, min(_MOST_CHUNK_ROWS, _MOST_CHUNK_BYTES // row_size))
        reusable = {chunk[2]: chunk for chunk in self._written.get(label, ()) if (self._directory / chunk[0]).exists()}
        chunks = []
        start = ring.start
        while start < ring.end:
            end = min(ring.end, (start // size + 1) * size)
            chunks.append(reusable.get(end) or self._write(label, ring, start, end))
            start = end
        if chunks:
            files.sync(self._directory)
        self._written[label] = chunks
        return chunks

    def load(self, label: str, ring: Ring, chunks: list[Chunk]) -> None:
        """Fill a ring, one chunk at a time."""
        ring.end = 0
        for name, start, end in chunks:
            columns = _read_arrays(self._directory / Path(name).name)
            shapes = {key: (end - start, *column.shape[1:]) for key, column in ring.columns.items()}
            if {key: column.shape for key, column in columns.items()} != shapes or end - start > ring.capacity:
                raise DamagedFile(f"{files.shown(self._directory / name)} does not fit this replay.")
            ring.end = start
            ring.append(columns, end - start)
        self._written[label], self._rings[label] = chunks, ring

    def forget(self) -> None:
        self._written.clear()

    def prune(self, also_keep: Iterable[Chunk]) -> None:
        """Delete the files that the rings, as last saved, do not need."""
        needed = {name for chunks in (*self._written.values(), also_keep) for name, _, _ in chunks}
        for path in self._directory.glob(REPLAY_CHUNK_PATTERN):
            if path.name not in needed:
                with contextlib.suppress(PermissionError):  # open elsewhere on Windows, so it goes with a later save
                    path.unlink()

    def _write(self, label: str, ring: Ring, start: int, end: int) -> Chunk:
        name = new_replay_chunk_name(label, start, end)
        self._directory.mkdir(parents=True, exist_ok=True)
        with files.replacing(self._directory / name) as file:
            _write_arrays(file, ring.read(start, end))
        return name, start, end


def _write_arrays(file: BinaryIO, arrays: Mapping[str, Any]) -> None:
    np.savez(file, **arrays)


def _read_arrays(path: Path, only: str | None = None) -> dict[str, np.ndarray]:
    """Every array of an ``.npz``, or only one. The archive's checksums show any damage."""
    arrays = {}
    with files.parsing(path, *_DAMAGE), zipfile.ZipFile(path) as archive:
        for name in archive.namelist() if only is None else [f"{only}.npy"]:
            checked = io.BytesIO(archive.read(name))
            arrays[name.removesuffix(".npy")] = np.lib.format.read_array(checked, allow_pickle=False)
    return arrays
