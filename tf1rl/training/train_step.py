"""Running an algorithm's train op as fast as its graph allows."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import tensorflow.compat.v1 as tf

from tf1rl.ops.calls import raw_call
from tf1rl.ops.noise import noise_needed
from tf1rl.training.update_path import Kernels, Minibatches, UpdatePath

Columns = Mapping[str, np.ndarray]
"""Experience: for each name, one row for each sample."""


class TrainStep:
    """Minibatches of the usual size run compiled, ``path.stack_size`` of them in one call.

    Others take the plain op, because each new shape would be compiled anew.
    """

    def __init__(
        self,
        train_op: tf.Operation,
        logs: Mapping[str, tf.Tensor],
        errors: tf.Tensor | None,
        minibatches: Minibatches,
        progress: tf.Tensor,
        kernels: Kernels,
    ) -> None:
        placeholders = minibatches.placeholders
        self.op, self.log_names = train_op, list(logs)
        self._column_names, self._batch_size = list(placeholders), minibatches.size
        values = tf.stack([tf.reduce_mean(tf.cast(value, tf.float32)) for value in logs.values()])
        self._results = [values] if errors is None else [values, tf.identity(errors)]  # float32 in any precision
        self._noises = noise_needed([train_op, *self._results])
        self._inputs = [*placeholders.values(), progress, *(noise.placeholder for noise in self._noises)]
        self.path = UpdatePath(train_op, self._results, self._inputs, minibatches, kernels)

    def connect(self, sess: tf.Session) -> None:
        self._sess = sess
        self._plain = raw_call(sess, [*self._results, self.op], self._inputs)

    def split(self, count: int) -> Iterator[int]:
        """How many minibatches to hand to each call of ``run``, for ``count`` in all."""
        stacks, rest = divmod(count, self.path.stack_size)
        for call in range(stacks + rest):
            yield self.path.stack_size if call < stacks else 1

    def run(self, given: Columns, count: int, progress: float, rng: np.random.Generator) -> Sequence[np.ndarray]:
        """Step on ``count`` minibatches, laid end to end. Returns the mean of the logs, and then any errors."""
        columns = [given[name] for name in self._column_names]
        size = len(columns[0]) // count
        if count == 1:
            arrays = [*columns, np.array(progress, np.float32), *[noise.draw(rng, size) for noise in self._noises]]
        else:
            arrays = [column.reshape(count, size, *column.shape[1:]) for column in columns]
            arrays.append(np.full(count, progress, np.float32))
            arrays += [noise.draw(rng, size, (count,)) for noise in self._noises]
        return self._run_on(arrays, count, size)

    def _run_on(self, arrays: list[np.ndarray], count: int, size: int) -> Sequence[np.ndarray]:
        if count in self.path.calls and size == self._batch_size:
            if (results := self.path.calls[count](self._sess, arrays)) is not None:
                return results
            self.path.calls.clear()
        if count == 1:
            return self._plain(*arrays)
        logs = [self._run_on([stack[row, ...] for stack in arrays], 1, size)[0] for row in range(count)]
        return [np.mean(logs, axis=0)]
