"""Numbers as spreadsheets write them: with decimal commas, and with marks between thousands."""

import re
from collections.abc import Iterable

_MISSING = {"", "-", "--", "\N{EN DASH}", "\N{EM DASH}", "na", "n/a", "#n/a", "none", "null"}
_SPACING = re.compile(r"(?<=\d)[\s'\N{RIGHT SINGLE QUOTATION MARK}](?=\d{3}(?!\d))")
_NUMERALS = {
    mark: re.compile(rf"[-+]?((\d+|[1-9]\d{{0,2}}([{other}]\d{{3}})+)([{mark}]\d*)?|[{mark}]\d+)([eE][-+]?\d+)?")
    for mark, other in (".,", ",.")
}


def readings(cell: str) -> dict[str, str]:
    """The cell as Python spells it, for each decimal mark under which it is a number or a blank."""
    text = _SPACING.sub("", cell.strip().removeprefix("'")).replace("\N{MINUS SIGN}", "-")
    if text.lower() in _MISSING:
        return dict.fromkeys(_NUMERALS, "")
    if text.lower().lstrip("+-") in ("nan", "inf", "infinity"):
        return dict.fromkeys(_NUMERALS, text)
    return {
        mark: text.replace("," if mark == "." else ".", "").replace(",", ".")
        for mark, numeral in _NUMERALS.items()
        if numeral.fullmatch(text)
    }


def is_number(cell: str) -> bool:
    return bool(_NUMERALS["."].fullmatch(cell)) or any(readings(cell).values())


def decimal_marks(cells: Iterable[str]) -> set[str]:
    """The marks that some cell proves to be decimal, as ``0,5`` does and ``1,234`` does not."""
    return {mark for cell in set(cells) if len(found := readings(cell)) == 1 for mark in found}
