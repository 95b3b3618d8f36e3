"""Cheap calls into a session. ``sess.run`` spends far longer on its arguments than a small network takes."""

import functools
from collections.abc import Callable, Sequence

import numpy as np
import tensorflow.compat.v1 as tf

from tf1rl.errors import Error, notify
from tf1rl.ops.noise import noise_needed
from tf1rl.ops.subgraphs import Fetch, upstream

RawCall = Callable[..., Sequence[np.ndarray]]


def make_session(graph: tf.Graph, threads: int | None = None) -> tf.Session:
    """A session. Given ``threads``, it runs one op at a time on the caller's thread, which is quick and repeatable."""
    config = tf.ConfigProto(allow_soft_placement=True)
    config.gpu_options.allow_growth = True
    if threads is not None:
        config.intra_op_parallelism_threads = threads
        config.inter_op_parallelism_threads = -1
    return tf.Session(graph=graph, config=config)


class Call:
    """Runs ``fetches`` on arrays for ``feeds``, draws the noise that they need, and returns the fetched tensors."""

    def __init__(self, sess: tf.Session, fetches: Sequence[Fetch], feeds: Sequence[tf.Tensor]) -> None:
        self._noises = noise_needed(fetches)
        self._run = raw_call(sess, fetches, [*feeds, *(noise.placeholder for noise in self._noises)])

    def __call__(self, rng: np.random.Generator, *arrays: np.ndarray) -> Sequence[np.ndarray]:
        if not self._noises:
            return self._run(*arrays)
        batch_size = len(arrays[0]) if arrays else 1
        return self._run(*arrays, *[noise.draw(rng, batch_size) for noise in self._noises])


def raw_call(sess: tf.Session, fetches: Sequence[Fetch], feeds: Sequence[tf.Tensor]) -> RawCall:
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
        return _prepared_call(sess, tensors, targets, feeds)
    except (AttributeError, ImportError, TypeError):
        _say_fallback()
        run = sess.make_callable([tensors, targets], list(feeds))
        return lambda *arrays: run(*arrays)[0]


def _prepared_call(
    sess: tf.Session, tensors: Sequence[tf.Tensor], targets: Sequence[tf.Operation], feeds: Sequence[tf.Tensor]
) -> RawCall:
    """The one use of TensorFlow's private entry point for callables."""
    from tensorflow.core.protobuf.config_pb2 import CallableOptions

    options = CallableOptions(
        feed=[feed.name for feed in feeds],
        fetch=[tensor.name for tensor in tensors],
        target=[op.name for op in targets],
    )
    call: RawCall = sess._make_callable_from_options(options)
    return call


@functools.cache
def _say_fallback() -> None:
    notify("this TensorFlow has no prepared callables, so tf1rl uses the slower sess.run.")
