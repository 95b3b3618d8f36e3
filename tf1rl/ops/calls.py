"""Cheap calls into a session. ``sess.run`` spends far longer on its arguments than a small network takes."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import tensorflow.compat.v1 as tf

from tf1rl.errors import Error, notify
from tf1rl.ops.compiled import CompiledStep
from tf1rl.ops.in_numpy import NumpyProgram, as_rows
from tf1rl.ops.noise import KINDS, noise_needed
from tf1rl.ops.subgraphs import (
    NEED_SCHEDULING,
    Fetch,
    extract,
    has_convolutions,
    may_write,
    stateful_random_ops,
    upstream,
)
from tf1rl.system.devices import has_accelerator

RawCall = Callable[..., Sequence[np.ndarray]]
Prepare = Callable[[tf.Session, Sequence[Fetch], Sequence[tf.Tensor]], RawCall]

_CALLERS_THREAD, _PARALLEL_POOL = -1, 1  # values of inter_op_thread_pool


class Session(tf.Session):
    """Counts the calls that may have changed a variable, so that no copy of one is ever stale."""

    changes = 0

    @property
    def is_closed(self) -> bool:
        return bool(self._closed)

    def run(self, *arguments: Any, **keywords: Any) -> Any:
        self.changes += 1
        return super().run(*arguments, **keywords)

    def make_callable(self, *arguments: Any, **keywords: Any) -> Any:
        return self.counted(super().make_callable(*arguments, **keywords))

    def counted(self, call: Callable[..., Any]) -> Callable[..., Any]:
        def counting(*arguments: Any, **keywords: Any) -> Any:
            self.changes += 1
            return call(*arguments, **keywords)

        return counting


def make_session(graph: tf.Graph, threads: int | None = None, parallel: bool = False) -> tf.Session:
    """A session. Given ``threads``, it runs one op at a time on the caller's thread, which is quick and repeatable.

    With ``parallel``, the threads do not share an op. Each takes whole ones, in the calls that ask for that.
    """
    config = tf.ConfigProto(allow_soft_placement=True)
    config.gpu_options.allow_growth = True
    if parallel:
        config.intra_op_parallelism_threads = 1
        for count in (1, threads):  # sess.run uses the first pool
            config.session_inter_op_thread_pool.add(num_threads=count)
        rewrites = config.graph_options.rewrite_options
        rewrites.arithmetic_optimization = rewrites.OFF  # or it merges the sums that ops.parallel has put in order
    elif threads is not None:
        config.intra_op_parallelism_threads = threads
        config.inter_op_parallelism_threads = -1
        if _allows_single_threaded_executor(graph):
            config.experimental.executor_type = "SINGLE_THREADED_EXECUTOR"  # a third less for each small op
    return Session(graph=graph, config=config)


def _allows_single_threaded_executor(graph: tf.Graph) -> bool:
    return not has_accelerator() and not any(op.type in NEED_SCHEDULING for op in graph.get_operations())


class Call:
    """Runs ``fetches`` on arrays for ``feeds``, draws the noise that they need, and returns the fetched tensors.

    ``speed_up`` gives batches of one size a quicker way.
    """

    def __init__(self, sess: Session, fetches: Sequence[Fetch], feeds: Sequence[tf.Tensor]) -> None:
        self._sess, self._fetches, self._noises = sess, fetches, noise_needed(fetches)
        self._inputs = [*feeds, *(noise.placeholder for noise in self._noises)]
        self._plain = raw_call(sess, fetches, self._inputs)
        self._last_size = self._quick_size = -1

    def speed_up(self, batch_size: int, weights_change_seldom: bool, may_compile: bool, kernel_version: int) -> None:
        """Compile convolutions, and run a small network in NumPy, on weights that are fetched after each change."""
        sess, fetches, inputs = self._sess, self._fetches, self._inputs
        if not all(map(tf.is_tensor, fetches)) or stateful_random_ops(graph_def := extract(fetches)):
            return
        self._quick: Callable[[Sequence[np.ndarray]], Sequence[np.ndarray] | None]
        if has_convolutions(graph_def):
            if not may_compile:
                return
            compiled = CompiledCall("policy", lambda: (inputs, CompiledStep(fetches, inputs).once()))
            self._quick, self._quick_size = functools.partial(compiled, sess), batch_size
        elif weights_change_seldom and not may_write(fetches):
            program = NumpyProgram(fetches, inputs, kernel_version)
            if program.weights and program.suits(batch_size):
                fetch = raw_call(sess, program.weights, [])
                weights = functools.lru_cache(1)(lambda changes: as_rows(fetch()))
                self._quick, self._quick_size = lambda arrays: program(weights(sess.changes), arrays), batch_size

    def __call__(self, rng: np.random.Generator, *arrays: np.ndarray) -> Sequence[np.ndarray]:
        batch_size = len(arrays[0]) if arrays and arrays[0].ndim else 1
        if batch_size != self._last_size:  # it seldom changes, and this is the hot path of acting
            self._draws = [(KINDS[noise.kind], noise.shape_for(batch_size)) for noise in self._noises]
            self._last_size = batch_size
        for draw, shape in self._draws:
            arrays += (draw(rng, shape),)
        results = self._quick(arrays) if batch_size == self._quick_size else None
        return self._plain(*arrays) if results is None else results


class CompiledCall:
    """Runs the ``(feeds, fetches)`` that ``build`` compiles. If that fails, it gives a notice and returns None."""

    def __init__(
        self,
        what: str,
        build: Callable[[], tuple[Sequence[tf.Tensor], Sequence[tf.Tensor]]],
        compiler: str = "XLA",
        prepare: Prepare | None = None,
    ) -> None:
        self._what, self._compiler, self._prepare, self.is_refused = what, compiler, prepare or raw_call, False
        self._call: RawCall | None = None
        try:
            self._feeds, self._fetches = build()
        except Exception as error:  # a user's graph can make the copy fail with any type of exception
            self._refuse(error)

    def __call__(self, sess: tf.Session, arrays: Sequence[np.ndarray]) -> Sequence[np.ndarray] | None:
        if self._call is not None:
            return self._call(*arrays)
        if self.is_refused:
            return None
        # XLA compiles on the first call, and changes no variable if it cannot.
        try:
            call = self._prepare(sess, self._fetches, self._feeds)
            results = call(*arrays)
        except (tf.errors.OpError, Error) as error:
            self._refuse(error)
            return None
        self._call = call
        return results

    def _refuse(self, error: Exception) -> None:
        self.is_refused = True
        lines = str(getattr(error, "message", error)).splitlines()
        reason = next((line.strip() for line in lines if line.strip()), "")
        notify(
            f"{self._compiler} cannot compile this {self._what}, so it runs on the slower plain path. ({reason[:200]})"
        )


def raw_call(sess: tf.Session, fetches: Sequence[Fetch], feeds: Sequence[tf.Tensor], parallel: bool = False) -> RawCall:
    """A function from arrays, of exactly the feeds' types, to the fetched tensors. Ops run but return nothing."""
    placeholders = {op for op in upstream(fetches) if op.type == "Placeholder"}
    if unfed := sorted(op.name for op in placeholders - {feed.op for feed in feeds}):
        raise Error(
            f"Nothing feeds the placeholder {unfed[0]}. Build on self.observation, self.batch, self.progress "
            "and tf1rl.ops.fed_noise."
        )
    tensors = [fetch for fetch in fetches if not isinstance(fetch, tf.Operation)]
    targets = [fetch for fetch in fetches if isinstance(fetch, tf.Operation)]
    try:
        call = _prepared_call(sess, tensors, targets, feeds, _PARALLEL_POOL if parallel else _CALLERS_THREAD)
    except (AttributeError, ImportError, TypeError):
        _say_fallback()
        run = sess.make_callable([tensors, targets], list(feeds))
        return lambda *arrays: run(*arrays)[0]
    return sess.counted(call) if isinstance(sess, Session) and may_write(fetches) else call


def _prepared_call(
    sess: tf.Session,
    tensors: Sequence[tf.Tensor],
    targets: Sequence[tf.Operation],
    feeds: Sequence[tf.Tensor],
    pool: int,
) -> RawCall:
    """The one use of TensorFlow's private entry point for callables."""
    from tensorflow.core.protobuf.config_pb2 import CallableOptions

    options = CallableOptions(
        feed=[feed.name for feed in feeds],
        fetch=[tensor.name for tensor in tensors],
        target=[op.name for op in targets],
        run_options=tf.RunOptions(inter_op_thread_pool=pool),
    )
    call: RawCall = sess._make_callable_from_options(options)  # noqa: SLF001
    return call


@functools.cache
def _say_fallback() -> None:
    notify("this TensorFlow has no prepared callables, so tf1rl uses the slower sess.run.")
