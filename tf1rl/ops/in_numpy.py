"""Running a small policy's own graph in NumPy, where entering TensorFlow would take longer than its arithmetic."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import tensorflow.compat.v1 as tf

from tf1rl.ops.subgraphs import upstream

Kernel = Callable[..., np.ndarray]

_MOST_WORK = 100_000  # multiplications in a call, which also keeps BLAS to one thread
_ZERO = np.zeros((), np.float32)
_KERNELS: dict[str, Kernel] = {
    "AddV2": np.add,
    "BiasAdd": np.add,
    "Maximum": np.maximum,
    "Minimum": np.minimum,
    "Mul": np.multiply,
    "Relu": lambda x: np.maximum(x, _ZERO),
    "Sub": np.subtract,
    "Tanh": np.tanh,
}


class NumpyProgram:
    """The ops between ``inputs`` and ``fetches``. All else that they need, such as the weights, is in ``weights``."""

    def __init__(self, fetches: Sequence[tf.Tensor], inputs: Sequence[tf.Tensor], kernel_version: int) -> None:
        needed, varying = upstream(fetches), {tensor.op for tensor in inputs}
        self._ops = []
        for op in fetches[0].graph.get_operations():  # the order of creation is a topological order
            if op in needed and any(tensor.op in varying for tensor in op.inputs):
                varying.add(op)
                self._ops.append(op)
        used = dict.fromkeys([*(tensor for op in self._ops for tensor in _operands(op)), *fetches])
        self.weights = [tensor for tensor in used if tensor.op not in varying]
        made = [*self.weights, *inputs, *(tensor for op in self._ops for tensor in op.outputs)]
        index = {tensor.name: number for number, tensor in enumerate(made)}
        self._steps: list[Any] = [  # each is a kernel and the indices of its one or two operands
            (_kernel(op, kernel_version), *(index[x.name] for x in _operands(op)), None)[:3] for op in self._ops
        ]
        self._results = [index[tensor.name] for tensor in fetches]
        self._is_pure = all(fetch.op in self._ops for fetch in fetches) and not any(op.control_inputs for op in needed)

    def suits(self, batch_size: int) -> bool:
        """Whether NumPy has every op, and would be the quicker."""
        work = sum(op.inputs[1].shape.num_elements() or _MOST_WORK for op in self._ops if op.type == "MatMul")
        return self._is_pure and all(kernel for kernel, *_ in self._steps) and batch_size * work < _MOST_WORK

    def __call__(self, weights: Sequence[np.ndarray], arrays: Sequence[np.ndarray]) -> list[np.ndarray]:
        values = [*weights, *arrays]
        for kernel, first, second in self._steps:
            values.append(kernel(values[first]) if second is None else kernel(values[first], values[second]))
        return [values[index] for index in self._results]


def as_rows(weights: Sequence[np.ndarray]) -> list[np.ndarray]:
    """Vectors as matrices of one row, since NumPy takes far longer to add arrays of different ranks."""
    return [weight[None] if weight.ndim == 1 else weight for weight in weights]


def _operands(op: tf.Operation) -> Sequence[tf.Tensor]:
    return op.inputs[:1] if op.type == "ArgMax" else op.inputs


def _kernel(op: tf.Operation, version: int) -> Kernel | None:
    # Version 1 needs the matrix to come first, and so leaves out a Gaussian's deviation times its noise.
    ranks = [tensor.shape.rank for tensor in op.inputs[: 1 if version == 1 else 2]]
    if 2 not in ranks or not set(ranks) <= {0, 1, 2} or op.inputs[0].dtype != tf.float32:
        return None
    if op.type == "MatMul" and not (op.get_attr("transpose_a") or op.get_attr("transpose_b")):
        return np.ndarray.dot
    if op.type == "ArgMax" and tf.get_static_value(op.inputs[1]) in (1, -1):
        dtype = op.outputs[0].dtype.as_numpy_dtype
        return lambda x: np.array((x.argmax(),), dtype) if len(x) == 1 else x.argmax(1).astype(dtype)
    return _KERNELS.get(op.type)
