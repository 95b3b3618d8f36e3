"""What NumPy 1.18 took and had, and today's does not. Only old code sees these."""

import functools
import math
import operator
import sys
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence, Sized
from types import SimpleNamespace
from typing import Any, cast

import numpy as np

warnings.filterwarnings("ignore", "Conversion of an array with ndim > 0 to a scalar")
# Scripts write lists of returns as text and read them back, which "np.float64(1.0)" would break.
if np.lib.NumpyVersion(np.__version__) >= "2.0.0":
    np.set_printoptions(legacy="1.25")

_KINDS = "buifcSUVO"  # from the lowest
_DEFAULT_TYPES: dict[type, type] = {
    **dict.fromkeys([np.integer, np.signedinteger], np.int64),
    **dict.fromkeys([np.floating, np.inexact, np.number], np.float64),
    np.unsignedinteger: np.uint64,
    np.complexfloating: np.complex128,
}


def _ragged(value: Any) -> Any:
    """The array of objects that a list of unequal things used to give. Anything else stays as it is."""
    if not isinstance(value, Sequence) or isinstance(value, str | bytes):
        return value
    try:
        np.asarray(value)
    except ValueError:
        return np.array(value, dtype=object)
    return value


class _Lenient:
    """Only a call that today's NumPy refuses is read the old way, so the others lose no time.

    A function would not do: it could not be pickled, and as an attribute of a class it would become a method.
    """

    def __init__(self, function: Callable[..., Any], takes_several: bool = False) -> None:
        functools.update_wrapper(self, function)
        self._function, self._takes_several = function, takes_several

    def __call__(self, /, *arguments: Any, **keywords: Any) -> Any:
        takes_several = self._takes_several and arguments
        if takes_several and isinstance(arguments[0], Iterator):  # a refused call may use it up
            arguments = (list(arguments[0]), *arguments[1:])
        elif takes_several and not isinstance(several := arguments[0], Iterable) and isinstance(several, Sized):
            # One's own buffer was read up to its length, and need not raise IndexError past that.
            arguments = ([cast(Any, several)[index] for index in range(len(several))], *arguments[1:])
        try:
            return self._function(*arguments, **keywords)
        except (TypeError, ValueError):
            pass  # if the old way does not help, the same error comes again
        if keywords.get("copy") is False:  # which meant "only if needed"
            keywords["copy"] = None
        if "newshape" in keywords:
            arguments += (keywords.pop("newshape"),)
        arguments = ([*map(_ragged, arguments[0])], *arguments[1:]) if takes_several else (*map(_ragged, arguments),)
        keywords = {name: _concrete(value) for name, value in keywords.items()}
        return self._function(*map(_concrete, arguments), **keywords)

    def __reduce__(self) -> tuple[Any, ...]:
        """As NumPy's own function, so that the pickle opens without tf1rl."""
        return operator.getitem, ((self._function,), 0)


def _concrete(value: Any) -> Any:
    """An abstract type such as ``np.integer`` stood for its default."""
    return _DEFAULT_TYPES.get(value, value) if isinstance(value, type) else value


def _fromstring(string: Any, dtype: Any = float, count: int = -1, sep: str = "") -> np.ndarray:
    if sep:
        return np.fromstring(string, dtype, count, sep=sep)
    return np.frombuffer(string.encode() if isinstance(string, str) else string, dtype, count).copy()


def _find_common_type(array_types: Sequence[Any], scalar_types: Sequence[Any]) -> np.dtype:
    """The scalars count only if they are of a higher kind than the arrays."""
    if array_types and scalar_types:
        of_arrays, of_scalars = np.result_type(*array_types), np.result_type(*scalar_types)
        if _KINDS.find(of_scalars.kind) <= _KINDS.find(of_arrays.kind):
            return of_arrays
    return np.result_type(*array_types, *scalar_types)


class _Casts:
    def __getitem__(self, dtype: Any) -> Callable[[Any], np.ndarray]:
        return lambda value: np.asarray(value).astype(dtype)


def _linspace(start: Any, stop: Any, num: float = 50, *arguments: Any, **keywords: Any) -> Any:
    return np.linspace(start, stop, int(num), *arguments, **keywords)


_lenient_asanyarray = _Lenient(np.asanyarray)


def _expand_dims(a: Any, axis: Any) -> np.ndarray:
    """Until version 1.18, an axis past the end meant the last."""
    array = _lenient_asanyarray(a)
    return np.expand_dims(array, min(axis, array.ndim) if isinstance(axis, int) else axis)


def _set_printoptions(precision: Any = None, threshold: Any = None, *arguments: Any, **keywords: Any) -> None:
    """No size exceeds NaN, which was the usual way to ask for whole arrays."""
    is_unlimited = isinstance(threshold, str) or (threshold is not None and math.isnan(threshold))
    np.set_printoptions(precision, sys.maxsize if is_unlimited else threshold, *arguments, **keywords)


_lenient_sum = _Lenient(np.sum)


def _sum(a: Any, *arguments: Any, **keywords: Any) -> Any:
    return sum(a) if isinstance(a, Iterator) else _lenient_sum(a, *arguments, **keywords)


_RENAMED: dict[str, Any] = {
    **{kind.__name__: kind for kind in (bool, complex, float, int, object, str)},
    **dict.fromkeys(["Inf", "Infinity", "PINF", "infty"], np.inf),
    **dict.fromkeys(["NAN", "NaN"], np.nan),
    "NINF": -np.inf,
    "NZERO": -0.0,
    "PZERO": 0.0,
    **{name: getattr(np.exceptions, name) for name in ("AxisError", "ComplexWarning", "VisibleDeprecationWarning")},
    "alen": lambda a: len(np.atleast_1d(a)),
    "alltrue": np.all,
    "asfarray": lambda a, dtype=np.float64: np.asarray(a, dtype),
    "asscalar": lambda a: a.item(),
    "bool8": np.bool_,
    "cast": _Casts(),
    "cfloat": np.complex128,
    "complex_": np.complex128,
    "cumproduct": np.cumprod,
    "find_common_type": _find_common_type,
    "float_": np.float64,
    "fromstring": _fromstring,
    "in1d": lambda *arguments, **keywords: np.isin(*arguments, **keywords).ravel(),
    "int0": np.intp,
    "issubsctype": lambda one, other: np.issubdtype(getattr(one, "dtype", one), other),
    "long": int,
    "longfloat": np.longdouble,
    "mat": np.asmatrix,
    "math": math,
    "msort": lambda a: np.sort(a, axis=0),
    "object0": np.object_,
    "product": np.prod,
    "round_": np.round,
    "row_stack": _Lenient(np.vstack, takes_several=True),
    "sometrue": np.any,
    "str0": np.str_,
    "string_": np.bytes_,
    "trapz": getattr(np, "trapezoid", None) or vars(np)["trapz"],
    "typeDict": np.sctypeDict,
    "uint0": np.uintp,
    "unicode": str,
    "unicode_": np.str_,
    "warnings": warnings,
}
_TAKE_ONE = "append array asanyarray asarray copy delete max mean min ravel reshape save shape size squeeze"
_TAKE_A_TYPE = "arange empty empty_like eye full full_like ones ones_like zeros zeros_like"
_TAKE_SEVERAL = "column_stack concatenate dstack hstack stack vstack"

names = SimpleNamespace(
    **_RENAMED,
    **{name: _Lenient(getattr(np, name)) for name in [*_TAKE_ONE.split(), *_TAKE_A_TYPE.split(), "transpose"]},
    **{name: _Lenient(getattr(np, name), takes_several=True) for name in _TAKE_SEVERAL.split()},
    expand_dims=_expand_dims,
    linspace=_linspace,
    set_printoptions=_set_printoptions,
    sum=_sum,
)
