"""Gymnasium's spaces, with gym's plain ints, lenient ``contains`` and random numbers."""

import warnings
from collections import OrderedDict
from types import SimpleNamespace
from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.spaces import Space, flatdim, flatten, unflatten

from tf1rl.compat.gym.utils import np_random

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
    "unflatten",
]

top_level = SimpleNamespace(Space=Space)


class _Old:
    """Scripts assign to ``shape``, and seed a space with ``seed`` or ``np_random.seed``."""

    _shape: Any
    _np_random: Any

    @property
    def shape(self) -> Any:
        return self._shape

    @shape.setter
    def shape(self, shape: Any) -> None:
        self._shape = tuple(shape)

    def seed(self, seed: Any = None) -> Any:
        self._np_random, seed = np_random(seed)
        return [seed]


class Discrete(_Old, spaces.Discrete[Any]):
    def __init__(self, n: int) -> None:
        super().__init__(int(n))
        self.n: Any = int(n)

    def sample(self, *_: Any) -> Any:
        return int(self.np_random.integers(self.n))


class Box(_Old, spaces.Box):
    def __init__(self, low: Any, high: Any, shape: Any = None, dtype: Any = np.float32) -> None:
        shape = np.shape(low) if shape is None else tuple(map(int, np.atleast_1d(shape)))
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # a bound such as 1e40 or inf is cast as it was then
            low, high = (np.broadcast_to(bound, shape).astype(dtype) for bound in (low, high))
        super().__init__(np.minimum(low, high), high, shape, dtype)
        self.low = low

    def contains(self, x: Any) -> bool:
        return np.shape(x) == self.shape and bool(np.all(x >= self.low) and np.all(x <= self.high))

    def __repr__(self) -> str:
        return f"Box{self.shape}"


class MultiDiscrete(_Old, spaces.MultiDiscrete):
    pass


class MultiBinary(_Old, spaces.MultiBinary):
    pass


Tuple, Dict = spaces.Tuple, spaces.Dict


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
