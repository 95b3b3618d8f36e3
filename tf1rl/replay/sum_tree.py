"""Sampling in proportion to weights that keep changing."""

import math

import numpy as np

# Each level costs a dozen NumPy calls, so a wide tree beats a binary one: a million leaves need two levels and a top.
_BRANCHES, _WIDEST_TOP = 32, 1024


class SumTree:
    """Each node is the sum of its children, computed afresh, so no rounding error builds up."""

    def __init__(self, size: int) -> None:
        self._levels: list[np.ndarray] = []  # from the leaves up; each row holds one parent's children
        while size > _WIDEST_TOP:
            size = -(-size // _BRANCHES)
            self._levels.append(np.zeros((size, _BRANCHES)))
        self._top = np.zeros(size)
        self.leaves, *self._parents = [*(level.reshape(-1) for level in self._levels), self._top]

    def set(self, indices: np.ndarray, values: np.ndarray | float) -> None:
        self.leaves[indices] = values
        for children, parents in zip(self._levels, self._parents, strict=True):
            indices = indices // _BRANCHES
            if len(indices) > len(children):
                indices = np.unique(indices)
            parents[indices] = np.add.reduce(children.take(indices, axis=0), axis=1)

    def find(self, fractions: np.ndarray) -> np.ndarray:
        """For each fraction in [0, 1) of the total, the leaf in which the running sum passes it."""
        sums = self._top.cumsum()
        # Rounding must never lead past the last node, or into one that has no weight.
        remaining = np.minimum(fractions * sums[-1], math.nextafter(sums[-1], 0))
        nodes = sums.searchsorted(remaining, side="right")
        remaining -= (sums - self._top).take(nodes)
        for level in reversed(self._levels):
            children = level.take(nodes, axis=0)
            sums = children.cumsum(axis=1)
            remaining = np.minimum(np.maximum(remaining, 0), np.nextafter(sums[:, -1], 0))
            chosen = (sums > remaining[:, None]).argmax(axis=1)
            remaining -= (sums - children).take(chosen + np.arange(0, sums.size, _BRANCHES))
            nodes = nodes * _BRANCHES + chosen
        return nodes
