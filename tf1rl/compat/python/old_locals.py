"""``locals()`` as before Python 3.13, where a function got the same dict from every call, with what it had added."""

import builtins
import inspect
import sys
from typing import Any

from tf1rl.compat.libraries import is_old

_KEPT = "<the dict of locals()>"


def keep_old_locals() -> None:
    if sys.version_info >= (3, 13):
        builtins.locals = _locals


def _locals() -> dict[str, Any]:
    frame = sys._getframe(1)  # noqa: SLF001
    if not frame.f_code.co_flags & inspect.CO_OPTIMIZED:  # a module or a class, for which nothing has changed
        return frame.f_locals
    values = dict(frame.f_locals)
    if not is_old(str(frame.f_globals.get("__name__")), frame.f_globals.get("__file__")):
        return values
    # A frame keeps names that its code does not have, for as long as it lives.
    kept = frame.f_locals[_KEPT] = values.pop(_KEPT, {})
    for unbound in set(frame.f_code.co_varnames) - values.keys():
        kept.pop(unbound, None)
    kept.update(values)
    return kept
