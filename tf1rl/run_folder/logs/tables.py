"""Reading a CSV log, as its program wrote it or as a spreadsheet or an editor has saved it again."""

import contextlib
import csv
import functools
import io
import itertools
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from tf1rl.errors import Error
from tf1rl.run_folder.logs.numerals import decimal_marks, is_number, readings
from tf1rl.system.files import decoded, reading, shown

_DELIMITERS = ",;\t|"
_LINES_ABOVE_HEADER = 50
csv.field_size_limit(max(csv.field_size_limit(), 2**30))  # RLlib puts whole lists and settings into one cell


class NoHeader(Error):
    """The file has none of the columns that were looked for."""


@dataclass
class Table:
    path: Path
    header: list[str] = field(default_factory=list)
    rows: dict[int, list[str]] = field(default_factory=dict)
    """The cells of each row that holds a number, by its line."""
    delimiter: str = ","
    preamble: list[str] = field(default_factory=list)
    """The lines above the header."""
    has_remarks: bool = False
    """Whether it has text that is neither a row nor the monitor's ``#`` line, such as a title or units."""
    half_written_line: int | None = None
    """A last row that lacks cells. It is not among ``rows``."""
    is_open_ended: bool = False
    """Whether the last row has no line ending, so that its last cell may lack digits."""
    appended_lines: set[int] = field(default_factory=set)
    """Rows that a run added in its own spelling, after a spreadsheet had changed the delimiter."""

    def place(self, name: str) -> int | None:
        """Where a column is, whatever its case."""
        if name in self.header:
            return self.header.index(name)
        return next((place for place, own in enumerate(self.header) if own.casefold() == name.casefold()), None)

    def numbers(self, name: str) -> np.ndarray:
        """A column, with NaN for its blanks."""
        if (place := self.place(name)) is None:
            if self.rows:
                raise Error(f"{shown(self.path)} has no column {name}.")
            return np.empty(0)
        return np.array([float(cell or "nan") for cell in self.plain_column(place)])

    def cells(self, place: int) -> list[str]:
        return [row[place] if place < len(row) else "" for row in self.rows.values()]

    def full_rows(self) -> list[list[str]]:
        return [row + [""] * (len(self.header) - len(row)) for row in self.rows.values()]

    def plain_column(self, place: int) -> list[str]:
        """A column of numbers as Python spells them."""
        cells = self.cells(place)
        if self._is_as_programs_write:
            with contextlib.suppress(ValueError):
                for cell in cells:
                    float(cell or 0)
                return cells
        by_line = dict(zip(self.rows, cells, strict=True))
        saved_again = {line: cell for line, cell in by_line.items() if line not in self.appended_lines}
        marks = decimal_marks(saved_again.values()) or self._decimal_marks
        if not marks and self._is_as_programs_write:
            marks = {"."}
        return [
            self._plain_cell(line, place, cell, marks if line in saved_again else {"."})
            for line, cell in by_line.items()
        ]

    def _plain_cell(self, line: int, place: int, cell: str, marks: Collection[str]) -> str:
        found = readings(cell)
        if len(marks) == 1:
            found = {mark: text for mark, text in found.items() if mark in marks}
        # 123.456.789 among decimal points is what a German spreadsheet makes of 123.456789.
        is_mangled = len(marks) > 1 and max(cell.count("."), cell.count(",")) > 1
        if len(set(found.values())) == 1 and not is_mangled:
            return next(iter(found.values()))
        where = f"{shown(self.path)}, line {line}: {self.header[place]} is {cell[:40]!r}"
        if not found:
            raise Error(f"{where}, which is not a number. Correct it, or delete the row.")
        raise Error(
            f"{where}, and the file does not show whether that mark stands before decimals or between thousands. "
            "Save it with one decimal mark and no thousands separators."
        )

    @functools.cached_property
    def _is_as_programs_write(self) -> bool:
        with_commas = (cell for row in self.rows.values() if "," in "".join(row) for cell in row if "," in cell)
        return self.delimiter in ",\t" and not any(map(is_number, with_commas))

    @functools.cached_property
    def _decimal_marks(self) -> set[str]:
        return decimal_marks(cell for line, row in self.rows.items() if line not in self.appended_lines for cell in row)


def read_table(path: Path, keys: Collection[str], content: bytes | None = None) -> Table:
    """The log whose header is the first line that names one of ``keys``. A missing or empty file has no rows."""
    table, lines = Table(path), io.StringIO(read_log_text(path, content)).readlines()
    wanted = {key.casefold() for key in keys}
    for line in lines[:_LINES_ABOVE_HEADER]:
        for delimiter in () if _is_comment(line) else _DELIMITERS:
            names = [name.strip() for name in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))]
            if any(name.casefold() in wanted for name in names):
                table.delimiter, table.header = delimiter, names
                _read_rows(table, lines)
                return table
        table.preamble.append(line)
        table.has_remarks |= bool(line.strip(f'{_DELIMITERS} \n"')) and not _is_comment(line)
    if table.has_remarks:
        raise NoHeader(f"{shown(path)} has no header line with the column {next(iter(keys))}.")
    return table


def read_log_text(path: Path, content: bytes | None = None) -> str:
    with reading(path), contextlib.suppress(FileNotFoundError):
        content = path.read_bytes() if content is None else content
    # A power cut can leave zeros where the last rows were to go.
    return decoded((content or b"").replace(b"\0" * 4, b"")).replace("\0", "").replace("\r\n", "\n").replace("\r", "\n")


def _is_comment(line: str) -> bool:
    return line.lstrip('" ').startswith("#") and "{" in line


def _read_rows(table: Table, lines: list[str]) -> None:
    width, above, is_last_a_row = len(table.header), len(table.preamble) + 1, False
    reader, line = (
        csv.reader(itertools.islice(lines, above, None), delimiter=table.delimiter, skipinitialspace=True),
        above,
    )
    for cells in reader:
        first, line = line + 1, above + reader.line_num
        if line == len(lines) and "".join(lines[first - 1 :]).count('"') % 2:
            if lines[first - 1].endswith("\n"):
                raise Error(f"{shown(table.path)}, line {first}: a quote is never closed.")
            table.half_written_line = line
            return
        if len(cells) == 1 and table.delimiter != "," and cells[0].count(",") >= 2:
            cells = cells[0].split(",")
            table.appended_lines.add(line)
        cells = [cell.strip() for cell in cells]
        is_last_a_row = any(map(is_number, cells)) and not cells[0].startswith("# ")
        if not is_last_a_row:
            table.has_remarks |= any(cells) and lines[line - 1].endswith("\n")
        elif any(cells[width:]):
            raise Error(
                f"{shown(table.path)}, line {line}: the row has {len(cells)} cells, but the header has {width}. "
                "If they are numbers with commas, save the file with semicolons between cells, or with decimal points."
            )
        else:
            table.rows[line] = cells[:width]
    if is_last_a_row:
        # Some spreadsheets drop the blanks that end a row, so a short row counts as cut only if no other is as short.
        *others, last = map(len, table.rows.values())
        if last < min(others, default=width):
            table.half_written_line = table.rows.popitem()[0]
        else:
            table.is_open_ended = not lines[-1].endswith("\n")
