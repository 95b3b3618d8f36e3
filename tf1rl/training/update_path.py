"""Choosing what computes an update: XLA, oneDNN's kernels, or the plain graph."""

import functools
import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import tensorflow.compat.v1 as tf

from tf1rl.errors import notify
from tf1rl.ops import bfloat16, onednn, parallel
from tf1rl.ops.arithmetic import computed_elements, multiplications
from tf1rl.ops.calls import CompiledCall, Prepare, raw_call
from tf1rl.ops.compiled import CompiledStep
from tf1rl.ops.subgraphs import extract, has_convolutions, stateful_random_ops, upstream

_LARGEST_STACK_BYTES = 16_000_000
# Work is the variables' elements times the batch size. Below these, a call into XLA or a second thread costs more
# than it saves.
_LEAST_WORK_FOR_XLA, _MOST_WORK_FOR_ONE_THREAD = 2_000_000, 40_000_000
# XLA's gradients of convolutions unroll every patch of the image. Past this, they take up to four times as long as
# TensorFlow's own.
_MOST_PATCH_BYTES_FOR_XLA = 100_000_000
# XLA fuses the ops between the products, so it is the quicker unless those are large and nearly all of the work.
_LEAST_MULTIPLICATIONS_IN_PARALLEL, _LEAST_MULTIPLICATIONS_PER_ELEMENT = 100_000_000, 40


class Minibatches(NamedTuple):
    """What a loop feeds: a placeholder for each column, the usual number of rows, and how many come in a row."""

    placeholders: Mapping[str, tf.Tensor]
    size: int
    usual_count: int
    are_replayed: bool = False
    """If not, large passes over a whole rollout come between the updates."""


class Kernels(NamedTuple):
    """The settings that choose what computes an update."""

    xla: bool
    onednn: bool
    bfloat16: bool
    threads: int | None


class UpdatePath:
    """The quickest calls that ``kernels`` allow, for a train op and its results on minibatches of the usual size."""

    def __init__(
        self,
        train_op: tf.Operation,
        results: Sequence[tf.Tensor],
        inputs: Sequence[tf.Tensor],
        minibatches: Minibatches,
        kernels: Kernels,
    ) -> None:
        _, batch_size, usual_count, are_replayed = minibatches
        self._op, self._fetches, self._inputs, self._batch_size = train_op, [train_op, *results], inputs, batch_size

        graph_def = extract(self._fetches)
        is_convolutional = has_convolutions(graph_def)
        work = batch_size * sum(_elements(node) for node in graph_def.node if node.op == "VarHandleOp")
        self.threads = 2 if is_convolutional or work > _MOST_WORK_FOR_ONE_THREAD else 1
        """Chosen by the network and not by the machine, since the count changes the bits."""
        batch_bytes = sum(_bytes(tensor, batch_size) for tensor in self._inputs)
        # Convolutions are many times slower inside XLA's loops, and a loop returns only its first result.
        is_stackable = not is_convolutional and len(results) == 1
        self.stack_size = max(1, min(usual_count, _LARGEST_STACK_BYTES // batch_bytes)) if is_stackable else 1

        self.calls: dict[int, CompiledCall] = {}
        """By the number of minibatches that each takes. Any other number runs on the plain graph."""
        suits_xla = batch_size * sum(map(_patch_bytes, upstream([train_op]))) <= _MOST_PATCH_BYTES_FOR_XLA
        may_copy = kernels.xla and not stateful_random_ops(graph_def)  # a copy would ignore their seeds
        may_use_onednn = may_copy and kernels.onednn and onednn.is_available()
        self.uses_onednn = False
        self.is_parallel = False
        """Whether the session's threads take whole ops. Its other calls then have only one thread."""
        if kernels.bfloat16 and self._lowers_precision(may_copy):
            self.stack_size, self.threads = 1, 2 if is_convolutional else 1
        elif may_use_onednn and is_convolutional:
            self._run_with_onednn(self._copy_for_onednn()[0])
        elif may_use_onednn and are_replayed and kernels.threads != 1 and self._runs_in_parallel():
            self.is_parallel, self.threads = True, 2
        elif may_copy and suits_xla:
            step = CompiledStep(self._fetches, self._inputs)
            is_tiny = work < _LEAST_WORK_FOR_XLA and not is_convolutional
            one = functools.partial(step.fixed, batch_size) if is_tiny else step.once
            self.calls[1] = CompiledCall("update", lambda: (self._inputs, one()))
            if self.stack_size > 1 and not self.calls[1].is_refused:
                self.calls[self.stack_size] = CompiledCall("update", lambda: step.repeated(self.stack_size))

    def _lowers_precision(self, may_copy: bool) -> bool:
        if not bfloat16.is_available():
            reason = "this processor has none"
        elif not may_copy:
            reason = "it needs xla, and a network without random ops of its own"
        else:
            step, large_products = self._copy_for_onednn()
            if large_products:
                bfloat16.lower(step.graph_def, self._op.graph, large_products)
                self._run_with_onednn(step)
                return True
            reason = "this network is too small to gain from it"
        notify(f"updates run in float32 and not in bfloat16, since {reason}.")
        return False

    def _runs_in_parallel(self) -> bool:
        ops, size = upstream([self._op]), self._batch_size
        products, elements = (sum(count(op, size) for op in ops) for count in (multiplications, computed_elements))
        if products < max(_LEAST_MULTIPLICATIONS_IN_PARALLEL, _LEAST_MULTIPLICATIONS_PER_ELEMENT * elements):
            return False
        step, _ = self._copy_for_onednn()
        if not parallel.can_reorder(step.graph_def):
            return False
        parallel.reorder(step.graph_def, self._op.name)
        self._run_with_onednn(step, functools.partial(raw_call, parallel=True))
        return True

    def _copy_for_onednn(self) -> tuple[CompiledStep, set[str]]:
        step = CompiledStep(self._fetches, self._inputs)
        return step, onednn.choose_kernels(step.graph_def, self._op.graph, self._batch_size)

    def _run_with_onednn(self, step: CompiledStep, prepare: Prepare = onednn.call_on_own_thread) -> None:
        build = lambda: (self._inputs, step.fixed(self._batch_size))  # noqa: E731
        self.calls[1] = CompiledCall("update", build, "oneDNN", prepare)
        self.uses_onednn = True


def _elements(variable: tf.NodeDef) -> int:
    return math.prod(dimension.size for dimension in variable.attr["shape"].shape.dim)


def _patch_bytes(op: tf.Operation) -> int:
    """The size of all the patches that a convolution reads from one image."""
    if op.type != "Conv2D":
        return 0
    places, patch = op.outputs[0].shape[1:3], op.inputs[1].shape[:3]
    return int(op.outputs[0].dtype.size * (places.num_elements() or 0) * (patch.num_elements() or 0))


def _bytes(placeholder: tf.Tensor, batch_size: int) -> int:
    return int(math.prod(size or batch_size for size in placeholder.shape.as_list()) * placeholder.dtype.size)
