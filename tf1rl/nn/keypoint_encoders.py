"""PermaKey's encoders (Gopalakrishnan et al., ICLR 2021), which turn keypoints into an agent's input.

In training their batch norms use the batch's statistics, and put the moving averages' updates in ``UPDATE_OPS``.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import tensorflow.compat.v1 as tf

from tf1rl.checkpoints import restoring
from tf1rl.errors import InvalidValue
from tf1rl.nn import layers
from tf1rl.nn.normalization import batch_norm
from tf1rl.nn.part import Part, conv2d, dense


def conv_stack(
    x: tf.Tensor, sizes: Sequence[tuple[int, int]], training: bool | tf.Tensor, first: int = 1, update_bn: bool = True
) -> tf.Tensor:
    """For each ``(filters, stride)`` a 3x3 convolution, batch norm and ReLU.

    ``update_bn`` says whether this pass updates the batch norms' moving averages.
    """
    for number, (filters, stride) in enumerate(sizes, first):
        x = conv2d(x, filters, 3, stride, name=f"conv{number}")
        x = tf.nn.relu(batch_norm(x, training, trainable=update_bn, name=f"bn{number}"))
    return x


class KptConvEncoder(Part):
    """PermaKey's convolutional encoder, from ``[batch, height, width, channels]`` to ``[batch, agent_size]``."""

    def __init__(self, feature_dim: int = 32, agent_size: int = 128, name: str | None = None) -> None:
        super().__init__(name)
        self.feature_dim, self.agent_size = feature_dim, agent_size

    def __call__(self, inputs: Any, training: bool | tf.Tensor = False) -> tf.Tensor:
        """Encode a batch. ``training`` sets the mode of the batch norms."""
        with self.in_scope():
            sizes = [(self.feature_dim, stride) for stride in (1, 1, 2, 1)]
            grid = conv_stack(tf.convert_to_tensor(inputs, tf.float32), sizes, training)
            return dense(layers.flatten(grid), self.agent_size, tf.nn.relu, name="dense")

    def _from_original(self, values: restoring.Arrays) -> restoring.Arrays:
        return restoring.renamed(values, {"dense1": "dense"})


class PositionalEncoder(Part):
    """PermaKey's encoder of keypoint centres, from ``[batch, keypoints, 2]`` to ``[batch, keypoints, d_model]``."""

    def __init__(self, d_model: int = 32, name: str | None = None) -> None:
        super().__init__(name)
        self.d_model = d_model

    def __call__(self, inputs: Any, training: bool | tf.Tensor = False) -> tf.Tensor:
        """Encode a batch. ``training`` sets the mode of the batch norms."""
        with self.in_scope():
            x = dense(tf.convert_to_tensor(inputs, tf.float32), 64, name="dense1")
            return dense(tf.nn.relu(batch_norm(x, training, name="bn1")), self.d_model, name="dense2")


class NodeEncoder(Part):
    """PermaKey's encoder of the graph's nodes, from ``[batch, features]`` to ``[batch, output_dim]``."""

    def __init__(self, output_dim: int = 128, name: str | None = None) -> None:
        super().__init__(name)
        self.output_dim = output_dim

    def __call__(self, inputs: Any, training: bool | tf.Tensor = False) -> tf.Tensor:
        """Encode a batch. ``training`` sets the mode of the batch norms."""
        x = tf.convert_to_tensor(inputs, tf.float32)
        with self.in_scope():
            for number in (1, 2):
                x = dense(x, self.output_dim, name=f"dense{number}")
                x = tf.nn.relu(batch_norm(x, training, name=f"bn{number}"))
        return x


class Graph(NamedTuple):
    nodes: tf.Tensor
    """``[batch, keypoints, features]``"""
    edges: tf.Tensor
    """``[batch, receivers, senders, features]``"""


class KptGnnEncoder(Part):
    """PermaKey's graph network, on the complete graph of each sample's keypoints, self-edges included."""

    def __init__(
        self, latent_size: int = 32, num_layers: int = 2, decoder_size: int = 64, name: str | None = None
    ) -> None:
        super().__init__(name)
        if num_layers < 1:
            raise InvalidValue(f"num_layers must be at least 1, but got {num_layers}.")
        self.latent_size, self.num_layers, self.decoder_size = latent_size, num_layers, decoder_size

    def __call__(self, inputs: Any, num_processing_steps: int = 1, training: bool | tf.Tensor = False) -> tf.Tensor:
        """``[batch, keypoints, features]`` to the nodes ``[batch, keypoints, decoder_size]``."""
        return self.graph(inputs, num_processing_steps, training).nodes

    def graph(self, inputs: Any, num_processing_steps: int = 1, training: bool | tf.Tensor = False) -> Graph:
        """The decoded nodes and edges. Of several rounds of processing, only the first updates moving averages."""
        x = tf.convert_to_tensor(inputs, tf.float32)
        if x.shape.rank != 3 or None in x.shape.as_list()[1:]:
            raise InvalidValue(f"The graph encoder takes [batch, keypoints, features], but got {x.shape}.")
        count, size = x.shape.as_list()[1], self.latent_size
        with self.in_scope():
            # Every edge starts from zeros, so one is encoded and then broadcast.
            edge = self._mlp(tf.zeros([1, size]), "encoder/edge", size, training)
            nodes = self._mlp(x, "encoder/node", size, training)
            edges = tf.zeros_like(tf.tile(nodes[:, None], [1, count, 1, 1])) + edge
            # Without a round, the core still gets its variables, so that any checkpoint and any later call fit.
            for step in range(max(num_processing_steps, 1)):
                with tf.variable_scope("core", reuse=step > 0 or None):
                    passed = self._pass_messages(nodes, edges, training if num_processing_steps else False, not step)
                nodes, edges = passed if num_processing_steps else (nodes, edges)
            edges = self._mlp(edges, "decoder/edge", self.decoder_size, training)
            return Graph(self._mlp(nodes, "decoder/node", self.decoder_size, training), edges)

    def _pass_messages(self, nodes: tf.Tensor, edges: tf.Tensor, training: bool | tf.Tensor, update_bn: bool) -> Graph:
        senders = tf.tile(nodes[:, None], [1, nodes.shape[1], 1, 1])
        receivers = tf.transpose(senders, [0, 2, 1, 3])
        edges = self._mlp(tf.concat([edges, receivers, senders], 3), "edge", self.latent_size, training, update_bn)
        incoming = tf.reduce_sum(edges, axis=2)
        return Graph(self._mlp(tf.concat([incoming, nodes], 2), "node", self.latent_size, training, update_bn), edges)

    def _mlp(
        self, x: tf.Tensor, name: str, width: int, training: bool | tf.Tensor, update_bn: bool = True
    ) -> tf.Tensor:
        rows = tf.reshape(x, [-1, layers.channels(x)])
        with tf.variable_scope(name):
            for number in range(1, self.num_layers + 1):
                initializer = tf.truncated_normal_initializer(stddev=layers.channels(rows) ** -0.5)
                rows = layers.dense(rows, width, kernel_initializer=initializer, name=f"dense{number}")
                sonnet: dict[str, Any] = {"momentum": 0.999, "epsilon": 1e-5, "debias": True}
                rows = tf.nn.relu(batch_norm(rows, training, **sonnet, trainable=update_bn, name=f"bn{number}"))
        return tf.reshape(rows, [-1, *x.shape.as_list()[1:-1], width])
