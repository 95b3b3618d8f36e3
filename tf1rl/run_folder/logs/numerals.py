"""Numbers as spreadsheets write them: with decimal commas, and with marks between thousands."""

import contextlib
import functools
import re
from collections.abc import Iterable

from babel.numbers import parse_decimal

_MISSING = {"", "-", "--", "\N{EN DASH}", "\N{EM DASH}", "na", "n/a", "#n/a", "none", "null"}
_SPACING = re.compile(r"(?<=\d)[\s'\N{RIGHT SINGLE QUOTATION MARK}](?=\d{3}(?!\d))")
_LONGEST_NUMERAL = 400
_DIGITS_AS_ONES = str.maketrans("023456789", "1" * 9)


def readings(cell: str) -> dict[str, str]:
    """The cell as Python spells it, for each decimal mark under which it is a number or a blank."""
    if len(cell) > _LONGEST_NUMERAL:
        return {}
    text = _SPACING.sub("", cell.strip().removeprefix("'")).replace("\N{MINUS SIGN}", "-")
    if text.lower() in _MISSING:
        return dict.fromkeys(".,", "")
    marks = _fitting_marks(text[:2] + text[2:].translate(_DIGITS_AS_ONES))  # Babel is slow, and shapes repeat
    return {mark: text.replace("," if mark == "." else ".", "").replace(",", ".") for mark in marks}


@functools.lru_cache(10_000)
def _fitting_marks(numeral: str) -> str:
    marks = ""
    for mark, locale in {".": "en", ",": "de"}.items():
        with contextlib.suppress(ValueError, ArithmeticError):
            float(parse_decimal(numeral.removeprefix("+"), locale, strict=True))
            marks += mark
    return marks


def is_number(cell: str) -> bool:
    return cell.replace(".", "", 1).isdecimal() or any(readings(cell).values())


def decimal_marks(cells: Iterable[str]) -> set[str]:
    """The marks that some cell proves to be decimal, as ``0,5`` does and ``1,234`` does not."""
    return {mark for cell in set(cells) if len(found := readings(cell)) == 1 for mark in found}
