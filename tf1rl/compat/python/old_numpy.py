"""What NumPy 1.18 took and had, and today's does not. Only a script's own code sees these."""

import functools
import math
import warnings
from collections.abc import Callable, Iterator, Sequence
from types import SimpleNamespace
from typing import Any

import numpy as np

warnings.filterwarnings("ignore", "Conversion of an array with ndim > 0 to a scalar")


def _ragged(value: Any) -> Any:
    """The array of objects that a list of unequal things used to give. Anything else stays as it is."""
    if not isinstance(value, Sequence) or isinstance(value, str | bytes):
        return value
    try:
        np.asarray(value)
    except ValueError:
        return np.array(value, dtype=object)
    return value


def _taking_ragged(function: Callable[..., Any], takes_several: bool = False) -> Callable[..., Any]:
    @functools.wraps(function)
    def lenient(*arguments: Any, **keywords: Any) -> Any:
        if takes_several and arguments and not hasattr(arguments[0], "__getitem__"):  # a generator, a map or a view
            arguments = (list(arguments[0]), *arguments[1:])
        if keywords.get("copy") is False:  # which meant "only if needed"
            keywords["copy"] = None
        if "newshape" in keywords:
            arguments += (keywords.pop("newshape"),)
        try:
            return function(*arguments, **keywords)
        except ValueError as error:
            if "inhomogeneous" not in str(error):
                raise
        if takes_several:
            return function([*map(_ragged, arguments[0])], *arguments[1:], **keywords)
        return function(*map(_ragged, arguments), **keywords)

    return lenient


def _linspace(start: Any, stop: Any, num: float = 50, *arguments: Any, **keywords: Any) -> Any:
    return np.linspace(start, stop, int(num), *arguments, **keywords)


def _sum(a: Any, *arguments: Any, **keywords: Any) -> Any:
    return sum(a) if isinstance(a, Iterator) else _taking_ragged(np.sum)(a, *arguments, **keywords)


_RENAMED: dict[str, Any] = {
    **{kind.__name__: kind for kind in (bool, complex, float, int, object, str)},
    **dict.fromkeys(["Inf", "Infinity", "PINF", "infty"], np.inf),
    **dict.fromkeys(["NAN", "NaN"], np.nan),
    "NINF": -np.inf,
    "alltrue": np.all,
    "asfarray": lambda a, dtype=np.float64: np.asarray(a, dtype),
    "asscalar": lambda a: a.item(),
    "bool8": np.bool_,
    "complex_": np.complex128,
    "cumproduct": np.cumprod,
    "float_": np.float64,
    "in1d": lambda *arguments, **keywords: np.isin(*arguments, **keywords).ravel(),
    "int0": np.intp,
    "long": int,
    "mat": np.asmatrix,
    "math": math,
    "product": np.prod,
    "round_": np.round,
    "row_stack": _taking_ragged(np.vstack, takes_several=True),
    "sometrue": np.any,
    "string_": np.bytes_,
    "trapz": getattr(np, "trapezoid", None) or vars(np)["trapz"],
    "unicode": str,
    "unicode_": np.str_,
    "VisibleDeprecationWarning": np.exceptions.VisibleDeprecationWarning,
    "warnings": warnings,
}
_TAKE_ONE = "append array asanyarray asarray copy delete expand_dims max mean min ravel reshape save shape size squeeze"
_TAKE_SEVERAL = "column_stack concatenate dstack hstack stack vstack"

names = SimpleNamespace(
    **_RENAMED,
    **{name: _taking_ragged(getattr(np, name)) for name in [*_TAKE_ONE.split(), "transpose"]},
    **{name: _taking_ragged(getattr(np, name), takes_several=True) for name in _TAKE_SEVERAL.split()},
    linspace=_linspace,
    sum=_sum,
)
