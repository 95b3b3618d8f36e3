"""A table that keeps its newest rows."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import numpy.typing as npt

Layout = Mapping[str, tuple[tuple[int, ...], npt.DTypeLike]]
"""The shape and type of one entry of each column."""


class Ring:
    """Rows are numbered in the order of their arrival, and row ``n`` lives in slot ``n % capacity``.

    A row never changes once it is written, so a save has to write only the rows that are new.
    """

    def __init__(self, capacity: int, layout: Layout) -> None:
        self.capacity = capacity
        self.columns = {name: np.zeros((capacity, *shape), dtype) for name, (shape, dtype) in layout.items()}
        self.end = 0

    @property
    def start(self) -> int:
        """The number of the oldest row that is still held."""
        return max(0, self.end - self.capacity)

    def append(self, columns: Mapping[str, Any], count: int) -> None:
        """Add ``count`` rows, given as one array for each column. There may be at most ``capacity`` of them."""
        if count == 1:  # an index is quicker than a slice, above all for a list
            slot = self.end % self.capacity
            for name, array in self.columns.items():
                array[slot] = columns[name][0]
        else:
            slots = self._slots(self.end, self.end + count)
            for name, array in self.columns.items():
                array[slots] = columns[name]
        self.end += count

    def retype(self, name: str, dtype: npt.DTypeLike) -> None:
        self.columns[name] = self.columns[name].astype(dtype)

    def read(self, start: int, end: int) -> dict[str, np.ndarray]:
        return {name: array[self._slots(start, end)] for name, array in self.columns.items()}

    def _slots(self, start: int, end: int) -> slice | np.ndarray:
        first = start % self.capacity
        if first + end - start <= self.capacity:
            return slice(first, first + end - start)
        return np.arange(start, end) % self.capacity


def row_bytes(layout: Layout) -> int:
    return sum(int(np.prod(shape)) * np.dtype(dtype).itemsize for shape, dtype in layout.values())
