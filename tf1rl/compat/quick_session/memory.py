"""Large tensors reuse their memory.

TensorFlow asks the C library for aligned blocks, and glibc before 2.38 seldom fits one into a block that was freed. So
a script that trains on images grows by megabytes with each update, and spends a quarter of its time on page faults.
"""

import os

import numpy as np

LARGE_BYTES = 100_000
_ALIGNMENT = 64  # Eigen's, without which TensorFlow copies a feed into a block of its own


def pool_tensor_memory() -> None:
    """TensorFlow reads both variables when the first session starts."""
    os.environ.setdefault("TF_CPU_ALLOCATOR_USE_BFC", "true")
    os.environ.setdefault("TF_CPU_BFC_MEM_LIMIT_IN_MB", str(2**30))  # or else the pool ends at 64 GB


def aligned(array: np.ndarray) -> np.ndarray:
    """A copy that TensorFlow takes as it is. Each is new, since a queue or a variable may keep it."""
    room = np.empty(array.nbytes + _ALIGNMENT, np.uint8)
    copy = np.ndarray(array.shape, array.dtype, room, -room.ctypes.data % _ALIGNMENT)
    copy[...] = array
    return copy
