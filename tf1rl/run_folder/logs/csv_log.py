"""``progress.csv`` with Stable-Baselines3's keys, and ``0.monitor.csv`` in baselines' format.

A checkpoint records how far each log had come. A run that goes on from it first cuts them back to that mark.
"""

import csv
import io
import json
import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from tf1rl.checkpoints.saving import writing_in
from tf1rl.errors import Error, notify
from tf1rl.layout import EDITED_LABEL, MONITOR_FILE, PROGRESS_FILE
from tf1rl.run_folder.logs.keys import STEPS_KEY
from tf1rl.run_folder.logs.numerals import is_number
from tf1rl.run_folder.logs.tables import Table, read_table
from tf1rl.system.files import shown, unused_name, write_whole


class CsvLog:
    """A CSV file that goes on after its first ``rows`` rows."""

    def __init__(self, path: Path, columns: Sequence[str], rows: int, preamble: str = "") -> None:
        self._path, self._preamble, self._is_locked = path, preamble, False
        header, kept = _earlier_rows(path, columns, rows)
        self.rows = len(kept)
        self._rewrite([*header, *(column for column in columns if column not in header)], kept)
        self.waiting: list[Mapping[str, Any]] = []
        """Rows that are not in the file yet."""

    def add_columns(self, columns: Sequence[str]) -> None:
        """Widen the file, with every cell as it was written."""
        with self._path.open(encoding="utf-8", newline="") as file:
            written = list(csv.reader(file))[self._preamble.count("\n") + 1 :]
        self._rewrite([*self._columns, *columns], written)

    def _rewrite(self, columns: list[str], rows: Iterable[list[str]]) -> None:
        text = io.StringIO()
        padded = (row + [""] * (len(columns) - len(row)) for row in rows)
        csv.writer(text, lineterminator="\n").writerows([columns, *padded])
        write_whole(self._path, self._preamble + text.getvalue())
        self._columns = columns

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


def has_rows(folder: Path) -> bool:
    try:
        return any(read_table(folder / name, [STEPS_KEY, "r"]).rows for name in (PROGRESS_FILE, MONITOR_FILE))
    except Error:  # it holds something, though that cannot be read
        return True


def _earlier_rows(path: Path, columns: Sequence[str], rows: int) -> tuple[list[str], list[list[str]]]:
    """The header and the first rows, as tf1rl spells them. A file that holds more than that spelling is kept aside."""
    try:
        table = read_table(path, columns[:1])
        own_names = {table.place(column): column for column in columns}
        header = [own_names.get(place, name) for place, name in enumerate(table.header)]
        plain = [_plain_column(table, place, name == columns[0]) for place, name in enumerate(header)]
    except Error as error:
        notify(f"{error} It is now {_move_aside(path)}, and a new one begins.")
        return [], []
    if table.has_remarks or table.delimiter != "," or plain != [table.cells(place) for place in range(len(header))]:
        notify(f"{shown(path)} was edited, and is now {_move_aside(path)}. Its rows go on in a new file.")
    if len(table.rows) < rows:
        notify(f"{shown(path)} has lost {rows - len(table.rows)} of its {rows} rows.")
    return header, [list(row) for row in zip(*plain, strict=True)][:rows]


def _plain_column(table: Table, place: int, must_be_numbers: bool) -> list[str]:
    cells = table.cells(place)
    return table.plain_column(place) if must_be_numbers or all(is_number(cell) for cell in cells if cell) else cells


def _move_aside(path: Path) -> str:
    aside = unused_name(path, EDITED_LABEL)
    os.replace(path, aside)
    return aside.name
