"""``baselines.common.tf_util``."""

import math
import os
import weakref
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from tf1rl import nn, ops
from tf1rl.checkpoints import restoring
from tf1rl.compat.graph_mode import tf
from tf1rl.readers import opening
from tf1rl.system.files import absolute, replacing
from tf1rl.system.machine import usable_cores

_initialised: "weakref.WeakKeyDictionary[Any, set[str]]" = weakref.WeakKeyDictionary()
_entered: list[Any] = []  # a default session that nobody holds would be closed


def make_session(config: Any = None, num_cpu: int | None = None, make_default: bool = False, graph: Any = None) -> Any:
    if config is None:
        # Ops run on the caller's thread, since dispatching one to a pool takes longer than running a small one.
        config = tf.ConfigProto(inter_op_parallelism_threads=-1, intra_op_parallelism_threads=num_cpu or usable_cores())
        config.allow_soft_placement = config.gpu_options.allow_growth = True
    if not make_default:
        return tf.Session(config=config, graph=graph)
    _entered.append(tf.InteractiveSession(config=config, graph=graph))
    return _entered[-1]


def single_threaded_session() -> Any:
    return make_session(num_cpu=1)


def get_session(config: Any = None) -> Any:
    return tf.get_default_session() or make_session(config, make_default=True)


def initialize() -> None:
    """Initialise the variables that this function has not initialised before."""
    sess = get_session()
    known = _initialised.setdefault(sess, set())
    sess.run([variable.initializer for variable in tf.global_variables() if variable.name not in known])
    known.update(variable.name for variable in tf.global_variables())


def function(inputs: Sequence[Any], outputs: Any, updates: Any = None, givens: Any = None) -> Callable[..., Any]:
    """Run ``outputs`` and ``updates`` in the default session, on values for ``inputs`` in their order or by name."""
    by_name = {entry.name.rpartition("/")[2].partition(":")[0]: entry for entry in inputs}
    fetches = [outputs, tf.group(*updates or [])]

    def run(*values: Any, **named: Any) -> Any:
        if len(values) + len(named) > len(inputs):
            raise TypeError(f"This function takes at most {len(inputs)} arguments.")
        feeds: dict[Any, Any] = {}
        for entry, value in [
            *(givens or {}).items(),
            *zip(inputs, values, strict=False),
            *((by_name[key], named[key]) for key in named),
        ]:
            feeds.update(
                entry.make_feed_dict(value) if hasattr(entry, "make_feed_dict") else {entry: adjust_shape(entry, value)}
            )
        return get_session().run(fetches, feeds)[0]

    return run


def adjust_shape(placeholder: Any, data: Any) -> Any:
    """Add or drop axes of length 1, so that the data fits."""
    if not isinstance(data, np.ndarray | list) or placeholder.shape.rank is None:
        return data
    data, shape = np.asarray(data), placeholder.shape.as_list()
    return data if data.ndim == len(shape) else data.reshape([-1 if size is None else size for size in shape])


def save_variables(save_path: Any, variables: Any = None, sess: Any = None) -> None:
    """In baselines' own format, a joblib dict, so that the script's other tools can read it."""
    import joblib

    values = (sess or get_session()).run({variable.name: variable for variable in variables or tf.global_variables()})
    absolute(save_path).parent.mkdir(parents=True, exist_ok=True)
    with replacing(absolute(save_path)) as file:
        joblib.dump(values, file)


def load_variables(load_path: Any, variables: Any = None, sess: Any = None) -> None:
    """From any checkpoint that tf1rl reads. Nothing in the file gets to run."""
    variables, contents = variables or tf.global_variables(), opening.open_checkpoint(absolute(load_path))
    values = contents.variables
    if contents.format.endswith("list") and len(values) == len(variables):
        values = {variable.op.name: value for variable, value in zip(variables, values.values(), strict=True)}
    restoring.assign(sess or get_session(), variables, values, Path(load_path))


def save_state(fname: Any, sess: Any = None) -> None:
    absolute(fname).parent.mkdir(parents=True, exist_ok=True)
    tf.train.Saver().save(sess or get_session(), os.fspath(fname))


def load_state(fname: Any, sess: Any = None) -> None:
    load_variables(fname, sess=sess)


def normc_initializer(std: float = 1.0, axis: int = 0) -> Callable[..., Any]:
    """Normal weights, with each column scaled to the length ``std``."""

    def initial(shape: Any, dtype: Any = tf.float32, partition_info: Any = None) -> Any:
        weights = np.random.randn(*shape)
        return tf.constant(weights * std / np.linalg.norm(weights, axis=axis, keepdims=True), dtype)

    return initial


def huber_loss(x: Any, delta: float = 1.0) -> Any:
    return ops.huber(x, delta)


def lrelu(x: Any, leak: float = 0.2) -> Any:
    return tf.nn.leaky_relu(x, leak)


def get_placeholder(name: str, dtype: Any, shape: Any) -> Any:
    """One placeholder for each name in a graph."""
    if not tf.get_collection(key := f"placeholder/{name}"):
        tf.add_to_collection(key, tf.placeholder(dtype, shape, name))
    return get_placeholder_cached(name)


def get_placeholder_cached(name: str) -> Any:
    return tf.get_collection(f"placeholder/{name}")[0]


def var_shape(x: Any) -> list[int]:
    return x.get_shape().as_list()


def intprod(x: Any) -> int:
    return int(math.prod(x))


def numel(x: Any) -> int:
    return intprod(var_shape(x))


def flattenallbut0(x: Any) -> Any:
    return nn.flatten(x)


def flatgrad(loss: Any, var_list: Sequence[Any], clip_norm: float | None = None) -> Any:
    gradients = tf.gradients(loss, var_list, unconnected_gradients="zero")
    return _flat([gradient if clip_norm is None else tf.clip_by_norm(gradient, clip_norm) for gradient in gradients])


def GetFlat(var_list: Sequence[Any]) -> Callable[[], np.ndarray]:
    return function([], _flat(var_list))


def SetFromFlat(var_list: Sequence[Any], dtype: Any = tf.float32) -> Callable[[np.ndarray], Any]:
    pieces = tf.split(flat := tf.placeholder(dtype, [sum(map(numel, var_list))]), [*map(numel, var_list)])
    pairs = zip(var_list, pieces, strict=True)
    return function([flat], [], [variable.assign(tf.reshape(piece, variable.shape)) for variable, piece in pairs])


def _flat(tensors: Sequence[Any]) -> Any:
    return tf.concat([tf.reshape(tensor, [-1]) for tensor in tensors], axis=0)
