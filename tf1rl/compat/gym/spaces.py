"""Gymnasium's spaces, with gym's plain ints, lenient ``contains`` and random numbers."""

import warnings
from collections import OrderedDict
from types import SimpleNamespace
from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.spaces import flatdim as _new_flatdim

from tf1rl.compat.gym.utils.seeding import np_random

__all__ = [
    "Box",
    "Dict",
    "Discrete",
    "MultiBinary",
    "MultiDiscrete",
    "Space",
    "Tuple",
    "flatdim",
    "flatten",
    "flatten_space",
    "unflatten",
]


class _SharedRandom:
    """``gym.spaces.prng``. Once a script has used it, it serves the spaces that have no seed, as before gym 0.11."""

    __all__ = ("np_random", "seed")

    def __init__(self) -> None:
        self.generator: Any = None

    @property
    def np_random(self) -> Any:
        if self.generator is None:
            self.generator = np_random()[0]
            self.generator.seed(0)
        return self.generator

    def seed(self, seed: int | None = None) -> None:
        self.np_random.seed(seed)


prng = _SharedRandom()


class Space(spaces.Space[Any]):
    """Scripts assign to ``shape`` and ``np_random``, and their subclasses need not call ``__init__``."""

    _shape: Any = None
    _np_random: Any = None
    dtype: Any = None

    @property
    def shape(self) -> Any:
        return self._shape

    @shape.setter
    def shape(self, shape: Any) -> None:
        self._shape = tuple(shape) if np.iterable(shape) else shape

    @property
    def np_random(self) -> Any:
        if self._np_random is None and prng.generator is None:
            self._np_random, _ = np_random()
        return self._np_random or prng.generator

    @np_random.setter
    def np_random(self, generator: Any) -> None:
        self._np_random = generator

    def seed(self, seed: Any = None) -> Any:
        self._np_random, seed = np_random(seed)
        return [seed]


top_level = SimpleNamespace(Space=Space)


class Discrete(Space, spaces.Discrete):
    def __init__(self, n: int) -> None:
        assert n >= 0, f"A Discrete space cannot have {n} values."
        super().__init__(max(int(n), 1))  # gym allowed an empty one
        self.n: Any = int(n)

    def sample(self, *_: Any) -> Any:
        return int(self.np_random.randint(self.n))

    def contains(self, x: Any) -> bool:
        return np.ndim(x) == 0 and np.asarray(x).dtype.kind in "biu" and bool(0 <= x < self.n)


class Box(Space, spaces.Box):
    def __init__(self, low: Any, high: Any, shape: Any = None, dtype: Any = np.float32) -> None:
        if shape is None:
            shape = np.broadcast_shapes(np.shape(low), np.shape(high))
        shape = tuple(map(int, np.atleast_1d(shape)))
        if dtype is None:  # gym 0.10 guessed it
            dtype = np.uint8 if np.all(np.equal(high, 255)) else np.float32
        spaces.Space.__init__(self, shape, dtype)  # Gymnasium's Box refuses bounds that gym took
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # a bound such as 1e40 or inf is cast as it was then
            self.low, self.high = (np.broadcast_to(bound, shape).astype(dtype) for bound in (low, high))
        self.bounded_below, self.bounded_above = self.low > -np.inf, self.high < np.inf

    def sample(self, *_: Any) -> Any:
        if self.dtype.kind == "f":
            return super().sample()
        return np.floor(self.np_random.uniform(self.low, self.high + 1.0, self.shape)).astype(self.dtype)

    def contains(self, x: Any) -> bool:
        return np.shape(x) == self.shape and bool(np.all(x >= self.low) and np.all(x <= self.high))

    def from_jsonable(self, sample_n: Any) -> list[Any]:
        return list(map(np.asarray, sample_n))

    def __repr__(self) -> str:
        return f"Box{self.shape}"

    def __eq__(self, other: object) -> bool:
        is_alike = isinstance(other, spaces.Box) and self.shape == other.shape
        return is_alike and all(np.allclose(getattr(self, bound), getattr(other, bound)) for bound in ("low", "high"))


class MultiDiscrete(Space, spaces.MultiDiscrete):
    """Before gym 0.9.6 it took ``[lowest, highest]`` pairs. A value below 1, which no count can be, tells them."""

    def __init__(self, nvec: Any, dtype: Any = np.int64) -> None:
        nvec = np.asarray(nvec)
        if nvec.ndim == 2 and nvec.shape[1] == 2 and nvec.min() < 1:
            super().__init__(nvec[:, 1] - nvec[:, 0] + 1, dtype, start=nvec[:, 0])
            self.low, self.high, self.num_discrete_space = nvec[:, 0], nvec[:, 1], len(nvec)
        else:
            super().__init__(nvec, dtype)

    def contains(self, x: Any) -> bool:
        return np.shape(x) == self.shape and bool(np.all((self.start <= x) & (x < self.start + self.nvec)))


class MultiBinary(Space, spaces.MultiBinary):
    def sample(self, *_: Any) -> Any:
        return self.np_random.randint(0, 2, self.n, self.dtype)


def _checked(parts: Any) -> Any:
    """gym asserted this, and so callers catch AssertionError."""
    assert all(isinstance(part, spaces.Space) for part in parts), f"Not all of {list(parts)} are spaces."
    return parts


class Tuple(Space, spaces.Tuple):  # type: ignore[type-arg, unused-ignore]
    def __init__(self, spaces: Any) -> None:
        super().__init__(_checked(tuple(spaces)))

    def seed(self, seed: Any = None) -> Any:
        return [part.seed(seed) for part in self.spaces]


class Dict(Space, spaces.Dict):
    def __init__(self, spaces: Any = None, **named: Any) -> None:
        assert spaces is None or not named, "Give a Dict its spaces as one argument or as keywords, but not both."
        parts = named if spaces is None else spaces
        is_unordered = isinstance(parts, dict) and not isinstance(parts, OrderedDict)
        parts = OrderedDict(sorted(parts.items()) if is_unordered else parts)
        _checked(parts.values())
        super().__init__(parts)
        self.spaces = parts

    def seed(self, seed: Any = None) -> Any:
        return [part.seed(seed) for part in self.spaces.values()]

    def sample(self, *_: Any) -> Any:
        return OrderedDict((key, part.sample()) for key, part in self.spaces.items())

    def __repr__(self) -> str:
        return f"Dict({', '.join(f'{key}:{part}' for key, part in self.spaces.items())})"


def flatdim(space: Any) -> int:
    if (parts := _parts(space)) is not None:
        return sum(map(flatdim, parts.values()))
    return int(space.nvec.size if isinstance(space, spaces.MultiDiscrete) else _new_flatdim(space))


def flatten(space: Any, x: Any) -> np.ndarray:
    """As in gym 0.15, a Box becomes float32, and a MultiDiscrete is not made one-hot."""
    if (parts := _parts(space)) is not None:
        return np.concatenate([flatten(part, x[key]) for key, part in parts.items()])
    if isinstance(space, spaces.MultiDiscrete | spaces.MultiBinary):
        return np.array(x).ravel()
    return np.array(x if isinstance(space, spaces.Box) else spaces.flatten(space, x), np.float32).ravel()


def unflatten(space: Any, x: Any) -> Any:
    if (parts := _parts(space)) is not None:
        pieces = np.split(np.asarray(x), np.cumsum([flatdim(part) for part in parts.values()])[:-1])
        values = map(unflatten, parts.values(), pieces)
        return tuple(values) if isinstance(space, spaces.Tuple) else OrderedDict(zip(parts, values, strict=True))
    if isinstance(space, spaces.Discrete):
        return int(np.flatnonzero(x)[0])
    return np.asarray(x, np.float32 if isinstance(space, spaces.Box) else None).reshape(space.shape)


def flatten_space(space: Any) -> Box:
    if (parts := _parts(space)) is not None:
        boxes = [flatten_space(part) for part in parts.values()]
        return Box(np.concatenate([box.low for box in boxes]), np.concatenate([box.high for box in boxes]))
    if isinstance(space, spaces.Box):
        return Box(space.low.ravel(), space.high.ravel())
    return Box(0, space.nvec.ravel() if isinstance(space, spaces.MultiDiscrete) else 1, (flatdim(space),))


def _parts(space: Any) -> Any:
    if isinstance(space, spaces.Tuple):
        return dict(enumerate(space.spaces))
    return space.spaces if isinstance(space, spaces.Dict) else None


def old_space(space: Any) -> Any:
    if isinstance(space, spaces.Box):
        return Box(space.low, space.high, dtype=space.dtype)
    if isinstance(space, spaces.Discrete):
        return Discrete(int(space.n))
    if isinstance(space, spaces.Tuple):
        return Tuple([old_space(part) for part in space.spaces])
    if isinstance(space, spaces.Dict):
        return Dict(OrderedDict((key, old_space(part)) for key, part in space.spaces.items()))
    if isinstance(space, spaces.MultiDiscrete):
        return MultiDiscrete(space.nvec)
    return MultiBinary(space.n) if isinstance(space, spaces.MultiBinary) else space
