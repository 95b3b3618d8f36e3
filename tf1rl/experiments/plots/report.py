"""Tables for the terminal, CSV and HTML, and a page that needs no other file. All text is escaped."""

import base64
import csv
import html
import io
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from rich.cells import cell_len

from tf1rl.errors import printable

_STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; color: #1c1c1c; background: #fff; max-width: 70rem; margin: 2rem auto;
       padding: 0 1rem; overflow-wrap: anywhere; }
h1 { font-size: 1.6rem; } h2 { font-size: 1.2rem; margin-top: 2rem; }
p, li { max-width: 50rem; }
img { max-width: 100%; }
.table { overflow-x: auto; }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; font-size: 0.92rem; }
th, td { padding: 0.3rem 0.7rem; text-align: left; vertical-align: top; border-bottom: 1px solid #ddd; }
th { border-bottom: 2px solid #888; white-space: nowrap; }
td:not(.number) { min-width: 7rem; }
.number { text-align: right; white-space: nowrap; }
"""


@dataclass(frozen=True)
class TextTable:
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    text_columns: int = 1
    """How many columns, from the left, hold names. The others hold numbers, and align to the right."""

    def as_text(self) -> str:
        lines = [[_one_line(cell) for cell in row] for row in (self.header, *self.rows)]
        widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]

        def padded(place: int, cell: str) -> str:
            padding = " " * (widths[place] - cell_len(cell))
            return cell + padding if place < self.text_columns else padding + cell

        return "\n".join("  ".join(padded(place, cell) for place, cell in enumerate(row)).rstrip() for row in lines)

    def as_html(self) -> str:
        def row(tag: str, cells: Sequence[str]) -> str:
            kinds = ["" if place < self.text_columns else ' class="number"' for place in range(len(cells))]
            return "".join(f"<{tag}{kind}>{_escaped(cell)}</{tag}>" for kind, cell in zip(kinds, cells, strict=True))

        body = "".join(f"<tr>{row('td', cells)}</tr>\n" for cells in self.rows)
        head = f"<thead><tr>{row('th', self.header)}</tr></thead>"
        return f'<div class="table"><table>{head}\n<tbody>\n{body}</tbody></table></div>'


def score_texts(*scores: float) -> list[str]:
    """Scores that belong together, all with the decimals that give the largest four digits. NaN is a dash."""
    largest = max((abs(score) for score in scores if math.isfinite(score)), default=0)
    if largest and not 1e-4 <= largest < 1e12:
        style = ".3e"
    else:
        style = f",.{max(0, 3 - math.floor(math.log10(largest or 1)))}f"
    return [format(score + 0.0, style) if math.isfinite(score) else "-" for score in scores]


def csv_bytes(rows: Iterable[Sequence[str | float]]) -> bytes:
    def safe(cell: str | float) -> str | float:
        if not isinstance(cell, str):
            return cell if math.isfinite(cell) else ""
        text = _one_line(cell)
        return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text  # or a spreadsheet would run it

    file = io.StringIO()
    csv.writer(file, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n").writerows(map(safe, row) for row in rows)
    text = file.getvalue()
    return text.encode("ascii" if text.isascii() else "utf-8-sig")  # Excel reads UTF-8 only after that mark


def heading(text: str) -> str:
    return f"<h2>{_escaped(text)}</h2>"


def paragraph(text: str) -> str:
    return f"<p>{_escaped(text)}</p>"


def bullets(items: Iterable[str]) -> str:
    return "<ul>\n" + "".join(f"<li>{_escaped(item)}</li>\n" for item in items) + "</ul>"


def image(svg: bytes, description: str) -> str:
    return f'<img alt="{_escaped(description)}" src="data:image/svg+xml;base64,{base64.b64encode(svg).decode()}">'


def page(title: str, blocks: Iterable[str]) -> bytes:
    """A whole HTML file, of blocks that this module made."""
    lines = [
        '<!DOCTYPE html>\n<html lang="en">\n<head>\n<meta charset="utf-8">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        """<meta http-equiv="Content-Security-Policy" """
        """content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">""",
        f"<title>{_escaped(title)}</title>\n<style>{_STYLE}</style>\n</head>\n<body>\n<h1>{_escaped(title)}</h1>",
        *blocks,
        "</body>\n</html>\n",
    ]
    return "\n".join(lines).encode()


def _one_line(text: str) -> str:
    return printable(text).replace("\n", "\\n")


def _escaped(text: str) -> str:
    return html.escape(printable(text))
