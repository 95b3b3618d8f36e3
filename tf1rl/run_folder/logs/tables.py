"""Reading a CSV log, as its program wrote it or as a spreadsheet or an editor has saved it again."""

import contextlib
import csv
import functools
import io
import itertools
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from tf1rl.errors import Error
from tf1rl.run_folder.logs.numerals import decimal_marks, is_number, readings
from tf1rl.system.files import decoded, shown

_DELIMITERS = ",;\t|"
_LINES_ABOVE_HEADER = 50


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
        return self.delimiter in ",\t" and not any("," in "".join(row) for row in self.rows.values())

    @functools.cached_property
    def _decimal_marks(self) -> set[str]:
        return decimal_marks(cell for line, row in self.rows.items() if line not in self.appended_lines for cell in row)


def read_table(path: Path, keys: Collection[str]) -> Table:
    """The log whose header is the first line that names one of ``keys``. A missing or empty file has no rows."""
    text = read_log_text(path)
    table, lines = Table(path), io.StringIO(text)
    wanted = {key.casefold() for key in keys}
    for line in itertools.islice(lines, _LINES_ABOVE_HEADER):
        for delimiter in _DELIMITERS:
            names = [name.strip().strip('"').strip() for name in line.split(delimiter)]
            if any(name.casefold() in wanted for name in names) and not _is_comment(line):
                table.delimiter = delimiter
                table.header = [name.strip() for name in _quoted_cells(table, len(table.preamble) + 1, line)]
                _read_rows(table, lines, ends_a_line=text.endswith("\n"))
                return table
        table.preamble.append(line)
        table.has_remarks |= bool(line.strip(f'{_DELIMITERS} \n"')) and not _is_comment(line)
    if table.has_remarks:
        raise NoHeader(f"{shown(path)} has no header line with the column {next(iter(keys))}.")
    return table


def read_log_text(path: Path) -> str:
    try:
        content = path.read_bytes()
    except FileNotFoundError:
        return ""
    except OSError as error:
        raise Error(f"Cannot read {shown(path)}: {error.strerror}.") from None
    # A power cut can leave zeros where the last rows were to go.
    return decoded(content).replace("\0", "").replace("\r\n", "\n").replace("\r", "\n")


def _is_comment(line: str) -> bool:
    return line.lstrip('" ').startswith("#") and "{" in line


def _read_rows(table: Table, lines: Iterable[str], ends_a_line: bool) -> None:
    width, line = len(table.header), len(table.preamble) + 1
    unfinished, is_last_a_row = "", False
    for text in lines:
        line += 1
        text, unfinished = unfinished + text, ""
        if '"' not in text:
            cells = text.split(table.delimiter)
        elif text.count('"') % 2 and len(text) < 10_000:  # a cell with a line break
            unfinished = text
            continue
        else:
            cells = _quoted_cells(table, line, text)
        if len(cells) == 1 and table.delimiter != "," and text.count(",") >= 2:
            cells = text.split(",")
            table.appended_lines.add(line)
        cells = [cell.strip() for cell in cells]
        is_last_a_row = any(map(is_number, cells)) and not cells[0].startswith("# ")
        if not is_last_a_row:
            table.has_remarks |= any(cells) and text.endswith("\n")
        elif any(cells[width:]):
            raise Error(
                f"{shown(table.path)}, line {line}: the row has {len(cells)} cells, but the header has {width}. "
                "If they are numbers with commas, save the file with semicolons between cells, or with decimal points."
            )
        else:
            table.rows[line] = cells[:width]
    if "\n" in unfinished:
        raise _open_quote(table, line, unfinished)
    if unfinished:
        table.half_written_line = line
    elif is_last_a_row:
        # Some spreadsheets drop the blanks that end a row, so a short row counts as cut only if no other is as short.
        *others, last = map(len, table.rows.values())
        if last < min(others, default=width):
            table.half_written_line = table.rows.popitem()[0]
        else:
            table.is_open_ended = not ends_a_line


def _quoted_cells(table: Table, line: int, text: str) -> list[str]:
    if text.count('"') % 2 == 0:
        with contextlib.suppress(csv.Error):
            return next(csv.reader([text], delimiter=table.delimiter, skipinitialspace=True))
    raise _open_quote(table, line, text)


def _open_quote(table: Table, last_line: int, text: str) -> Error:
    first_line = last_line - text[:-1].count("\n")
    return Error(f"{shown(table.path)}, line {first_line}: a quote is never closed.")
