"""``progress.csv`` with Stable-Baselines3's keys, ``0.monitor.csv`` in baselines' format, and TensorBoard's events.

A checkpoint records how far each log had come. A run that goes on from it first cuts them back to that mark.
"""

import csv
import io
import json
import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from tf1rl.base import EVENTS_SUFFIX
from tf1rl.errors import notify
from tf1rl.files import shown, unused_name, write_whole
from tf1rl.saving import writing_in

PROGRESS_FILE, MONITOR_FILE = "progress.csv", "0.monitor.csv"


class CsvLog:
    """A CSV file that goes on after its first ``rows`` rows."""

    def __init__(self, path: Path, columns: Sequence[str], rows: int, preamble: str = "") -> None:
        header, kept = _read(path)
        if header and columns[0] not in header:
            aside = unused_name(path, "edited")
            os.replace(path, aside)
            notify(f"{shown(path)} is no longer as tf1rl wrote it, so it is now {aside.name}, and a new one begins.")
            header, kept = [], []
        elif len(kept) < rows:
            notify(f"{shown(path)} has lost {rows - len(kept)} of its {rows} rows.")
        kept = kept[:rows]
        self.rows = len(kept)
        self._columns = [*header, *(column for column in columns if column not in header)]
        text = io.StringIO()
        padded = (row + [""] * (len(self._columns) - len(row)) for row in kept)
        csv.writer(text, lineterminator="\n").writerows([self._columns, *padded])
        write_whole(path, preamble + text.getvalue())
        self._path, self._is_locked = path, False
        self.waiting: list[Mapping[str, Any]] = []
        """Rows that are not in the file yet."""

    def flush(self, to_disk: bool = False) -> None:
        with writing_in(self._path.parent):
            try:
                file = self._path.open("a", encoding="utf-8", newline="")
            except PermissionError:  # as when Excel has it open on Windows
                if not self._is_locked:
                    notify(f"{shown(self._path)} is locked. Its new rows wait, with the checkpoints, until it is free.")
                self._is_locked = True
                return
            with file:
                csv.DictWriter(file, self._columns, extrasaction="ignore", lineterminator="\n").writerows(self.waiting)
                self.rows, self.waiting = self.rows + len(self.waiting), []
                if to_disk:
                    file.flush()
                    os.fsync(file.fileno())


def monitor_preamble(started: float, env_name: str | None) -> str:
    return "#" + json.dumps({"t_start": started, "env_id": env_name}) + "\n"


def read_columns(path: Path, *names: str) -> list[list[float]]:
    """The named columns of a log, from the rows that have a number in each of them."""
    header, rows = _read(path)
    table = []
    for row in rows:
        try:
            table.append([float(row[header.index(name)]) for name in names])
        except (ValueError, IndexError):
            continue
    return [[values[place] for values in table] for place in range(len(names))]


def has_rows(folder: Path) -> bool:
    return any(_read(folder / name)[1] for name in (PROGRESS_FILE, MONITOR_FILE))


def event_sizes(folder: Path) -> dict[str, int]:
    return {path.name: path.stat().st_size for path in _event_files(folder)}


def cut_back_events(folder: Path, sizes: Mapping[str, int]) -> None:
    for path in _event_files(folder):
        if path.name not in sizes:
            path.unlink()
        elif path.stat().st_size > sizes[path.name]:
            os.truncate(path, sizes[path.name])


def _event_files(folder: Path) -> Iterable[Path]:
    return sorted(folder.glob(f"events.out.tfevents.*{EVENTS_SUFFIX}"))


def _read(path: Path) -> tuple[list[str], list[list[str]]]:
    """A log's header and rows, also after a spreadsheet or an editor has saved it again."""
    if not path.exists():
        return [], []
    lines = path.read_text(encoding="utf-8-sig", errors="replace").replace("\0", "").splitlines()
    rows = [next(csv.reader([line])) for line in lines if line.strip(", \t") and not line.startswith(("#", '"#'))]
    return ([name.strip() for name in rows[0]], rows[1:]) if rows else ([], [])
