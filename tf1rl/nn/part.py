"""Part: a network that owns its variables, and can take them from a checkpoint of its own."""

import contextlib
import functools
import re
from collections.abc import Iterator

import numpy as np
import tensorflow.compat.v1 as tf

from tf1rl.checkpoints import restoring, saving
from tf1rl.errors import Error
from tf1rl.nn import layers
from tf1rl.nn.initializers import xavier_initializer
from tf1rl.ops.scopes import name_of, require_graph_mode, trainable_among, variables_under
from tf1rl.system.files import PathLike, absolute

# The originals of these networks are Keras models, whose kernels start Glorot-uniform.
conv2d = functools.partial(layers.conv2d, kernel_initializer=xavier_initializer(uniform=True))
dense = functools.partial(layers.dense, kernel_initializer=xavier_initializer(uniform=True))

_OBJECT_KEY = re.compile(r"model/(.+)/\.ATTRIBUTES/VARIABLE_VALUE")
# From the attribute paths of PermaKey's Keras and Sonnet modules to the scopes here.
_RENAMES = {
    r"^_(encoder|decoder)/_network/_(edge|node)_model/_model": r"\1/\2",
    r"^_interaction_core/_(edge|node)_block/_\w+_model": r"core/\1",
    r"\b(conv|dense|bn)_(\d)": r"\1\2",
    r"^w_p/": "dense2/",
    r"^q_value_head/": "q_head/",
    r"/w$": "/kernel",
    r"/b$": "/bias",
    r"/scale$": "/gamma",
    r"/offset$": "/beta",
    r"/average$": "",
    r"/moving_mean/_counter$": "/updates",
}


class Part:
    """Its first call makes its variables under ``name``, and later calls share them.

    Without a name it uses that of its class, as in ``node_encoder`` and then ``node_encoder_1``.
    """

    def __init__(self, name: str | None = None) -> None:
        require_graph_mode(f"A {type(self).__name__}")
        default_name = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", type(self).__name__).lower()
        with tf.variable_scope(name, default_name, auxiliary_name_scope=False) as self._variable_scope:
            self.scope: str = self._variable_scope.name
        self._graph, self._is_built = tf.get_default_graph(), False

    @property
    def global_variables(self) -> list[tf.Variable]:
        """Its variables so far, without any optimiser's."""
        variables = variables_under(self._graph, self.scope)
        names = {name_of(variable) for variable in variables}
        return [variable for variable in variables if name_of(variable).rpartition("/")[0] not in names]

    @property
    def trainable_variables(self) -> list[tf.Variable]:
        return trainable_among(self.global_variables)

    def restore(self, sess: tf.Session, path: PathLike) -> None:
        """Take every variable from one of PermaKey's checkpoints, such as ``ckpt_agent_net-12``, or change nothing."""
        if not self.global_variables:
            raise Error(f"Call this {type(self).__name__} first, so that it has variables to restore.")
        prefix = saving.find_checkpoints(absolute(path))[0]
        values = self._from_original(restoring.renamed(restoring.read_variables(prefix), _variable_name))
        restoring.assign(sess, self.global_variables, restoring.renamed(values, {"": self.scope}), prefix)

    def _from_original(self, values: restoring.Arrays) -> restoring.Arrays:
        for name in [name for name in values if name.endswith("/updates")]:  # Sonnet's batch norm
            mean, variance = (name.replace("updates", f"moving_{moment}") for moment in ("mean", "variance"))
            values[mean] = values[mean].ravel()
            # Before its first update the original's variance is 0, which makes outputs of about 1e19.
            values[variance] = values[variance].ravel() if values[name] else np.ones_like(values[mean])
        return values

    @contextlib.contextmanager
    def in_scope(self) -> Iterator[None]:
        """Enter its variable scope, with reuse from the second time on."""
        with tf.variable_scope(self._variable_scope, reuse=self._is_built or None):
            yield
        self._is_built = True


def _variable_name(key: str) -> str | None:
    if (match := _OBJECT_KEY.fullmatch(key)) is None or ".OPTIMIZER_SLOT" in key:
        return None
    name = match[1]
    for pattern, replacement in _RENAMES.items():
        name = re.sub(pattern, replacement, name)
    return name
