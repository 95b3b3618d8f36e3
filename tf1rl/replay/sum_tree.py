"""Sampling in proportion to weights that keep changing."""

import numpy as np

# Each level costs a few NumPy calls, so a wide tree beats a binary one: a million leaves take four levels.
_BRANCHES = 32


class SumTree:
    """Each node is the sum of its children, computed afresh, so no rounding error builds up."""

    def __init__(self, size: int) -> None:
        self._levels: list[np.ndarray] = []  # from the leaves up; each row holds one parent's children
        while not self._levels or size > 1:
            size = -(-size // _BRANCHES)
            self._levels.append(np.zeros((size, _BRANCHES)))
        self.leaves = self._levels[0].reshape(-1)

    def set(self, indices: np.ndarray, values: np.ndarray | float) -> None:
        self.leaves[indices] = values
        for children, parents in zip(self._levels, self._levels[1:], strict=False):
            indices = indices // _BRANCHES
            if len(indices) > len(children):
                indices = np.unique(indices)
            parents.reshape(-1)[indices] = children.take(indices, axis=0).sum(axis=1)

    def find(self, fractions: np.ndarray) -> np.ndarray:
        """For each fraction in [0, 1) of the total, the leaf in which the running sum passes it."""
        rows = np.arange(len(fractions))
        nodes = np.zeros(len(fractions), np.int64)
        remaining = fractions * self._levels[-1].sum()
        for level in reversed(self._levels):
            children = level.take(nodes, axis=0)
            sums = children.cumsum(axis=1)
            # Rounding must never lead past the last child, or into one that has no weight.
            remaining = np.minimum(remaining, np.nextafter(sums[:, -1], 0))
            chosen = (sums > remaining[:, None]).argmax(axis=1)
            remaining = np.maximum(remaining - (sums[rows, chosen] - children[rows, chosen]), 0)
            nodes = nodes * _BRANCHES + chosen
        return nodes
