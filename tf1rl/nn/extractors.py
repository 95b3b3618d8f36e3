"""The feature extractors of Conscious-Planning (Zhao et al., NeurIPS 2021).

Each maps ``[batch, height, width, channels]`` to a grid of features, and none ends in an activation.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import tensorflow.compat.v1 as tf

from tf1rl.errors import InvalidValue
from tf1rl.nn.layers import channels, layer_scope
from tf1rl.nn.part import Part, conv2d


def residual_block(
    x: tf.Tensor, width: int | None = None, *, trainable: bool = True, name: str | None = None
) -> tf.Tensor:
    """``x + conv(relu(conv(relu(x))))``. The first convolution has ``width`` filters, by default as many as ``x``."""
    with layer_scope(name, "res", None):
        inner = conv2d(tf.nn.relu(x), width or channels(x), 3, trainable=trainable, name="conv1")
        return x + conv2d(tf.nn.relu(inner), channels(x), 3, trainable=trainable, name="conv2")


def impala_block(
    x: tf.Tensor, filters: int, width: int | None = None, *, trainable: bool = True, name: str | None = None
) -> tf.Tensor:
    """A convolution, a 3x3 max pool of stride 2 without padding, and two residual blocks."""
    with layer_scope(name, "block", None):
        x = tf.nn.max_pool2d(conv2d(x, filters, 3, trainable=trainable, name="conv"), 3, 2, "VALID")
        x = residual_block(x, width, trainable=trainable, name="res1")
        return residual_block(x, width, trainable=trainable, name="res2")


class Extractor(Part, ABC):
    """Its caller divides observations by ``divisor_feature``, unless None, and casts to ``dtype_converted_obs``."""

    divisor_feature: int | None = 255
    dtype_converted_obs: tf.DType = tf.float32
    _smallest_side = 1

    def __init__(self, shape_input: Sequence[int], len_output: int, learnable: bool, name: str | None) -> None:
        super().__init__(name)
        if len(shape_input) < 3 or len_output < 1:
            raise InvalidValue(
                f"An extractor needs a shape_input that ends in height, width and channels, and at least one output "
                f"channel, but got {tuple(shape_input)} and {len_output}."
            )
        self._shape = [int(size) for size in shape_input[-3:]]
        if min(self._shape[:2]) < (side := self._smallest_side):
            size = "x".join(map(str, self._shape[:2]))
            raise InvalidValue(f"{type(self).__name__} needs images of at least {side}x{side} pixels, but got {size}.")
        self.channels_out, self.features_learnable = len_output, learnable
        _, self.convh, self.convw, _ = self(tf.zeros([1, *self._shape], self.dtype_converted_obs)).shape.as_list()
        self.m = self.convh * self.convw

    def __call__(self, observations: Any) -> tf.Tensor:
        x = tf.convert_to_tensor(observations, dtype_hint=self.dtype_converted_obs)
        if not x.shape.is_compatible_with([None, *self._shape]):
            raise InvalidValue(f"This extractor was made for batches of {tuple(self._shape)}, but got {x.shape}.")
        with self.in_scope():
            grid = self._extract(tf.cast(tf.ensure_shape(x, [None, *self._shape]), self.dtype_converted_obs))
        return grid if self.features_learnable else tf.stop_gradient(grid)

    @abstractmethod
    def _extract(self, x: tf.Tensor) -> tf.Tensor: ...

    def _conv(self, x: tf.Tensor, name: str, *arguments: Any, **keywords: Any) -> tf.Tensor:
        return conv2d(x, *arguments, **keywords, trainable=self.features_learnable, name=name)


class ImpalaExtractor(Extractor):
    """IMPALA's residual network, with ``16 * scale`` filters in every block."""

    def __init__(
        self,
        shape_input: Sequence[int],
        len_output: int = 32,
        learnable: bool = True,
        num_blocks: int = 3,
        scale: float = 4,
        name: str | None = None,
    ) -> None:
        self._blocks, self._filters, self._width = num_blocks, int(16 * scale), int(32 * scale)
        self._smallest_side = 2 ** (num_blocks + 1) - 1
        super().__init__(shape_input, len_output, learnable, name)

    def _extract(self, x: tf.Tensor) -> tf.Tensor:
        for number in range(1, self._blocks + 1):
            x = impala_block(x, self._filters, self._width, trainable=self.features_learnable, name=f"block{number}")
        return x if self.channels_out == self._filters else self._conv(tf.nn.relu(x), "scaler", self.channels_out, 1)


class MuZeroExtractor(Extractor):
    """The start of MuZero's representation network, which shrinks each side to an eighth."""

    _smallest_side = 5

    def __init__(
        self, shape_input: Sequence[int], len_output: int = 64, learnable: bool = True, name: str | None = None
    ) -> None:
        super().__init__(shape_input, len_output, learnable, name)

    def _extract(self, x: tf.Tensor) -> tf.Tensor:
        for conv, filters, blocks in (("conv1", 64, ("res1", "res2")), ("conv2", 128, ("res3", "res4"))):
            x = self._conv(x, conv, filters, 3, 2)
            for block in blocks:
                x = residual_block(x, trainable=self.features_learnable, name=block)
        x = tf.nn.avg_pool2d(x, 2, 2, "VALID")
        return x if self.channels_out == 128 else self._conv(x, "trimmer", self.channels_out, 1)


class AtariExtractor(Extractor):
    """The Nature DQN's convolutions. ``full`` adds one more, for whole 210x160 screens."""

    def __init__(
        self,
        shape_input: Sequence[int],
        len_output: int = 64,
        learnable: bool = True,
        full: bool = False,
        name: str | None = None,
    ) -> None:
        self._layers = [(32, 8, 4), (64, 4, 2), *([(128, 4, 2)] if full else [])]
        self._smallest_side = 76 if full else 36
        super().__init__(shape_input, len_output, learnable, name)

    def _extract(self, x: tf.Tensor) -> tf.Tensor:
        for number, layer in enumerate(self._layers, 1):
            x = self._conv(x, f"conv{number}", *layer, "valid", tf.nn.relu)
        return self._conv(x, f"conv{len(self._layers) + 1}", self.channels_out, 3, 1, "valid")


class MiniGridExtractor(Extractor):
    """The cells' codes themselves, with channels of zeros up to ``len_output``."""

    divisor_feature = None

    def __init__(self, shape_input: Sequence[int], len_output: int = 64, name: str | None = None) -> None:
        super().__init__(shape_input, len_output, False, name)

    def _extract(self, x: tf.Tensor) -> tf.Tensor:
        if channels(x) > self.channels_out:
            raise InvalidValue(f"The {channels(x)} channels of the input do not fit in {self.channels_out} outputs.")
        return tf.pad(x, [[0, 0], [0, 0], [0, 0], [0, self.channels_out - channels(x)]])


class MiniGridBowExtractor(Extractor):
    """A bag of words: each cell is the sum of the embeddings of its object, its colour and its state."""

    divisor_feature = None
    dtype_converted_obs = tf.int32

    def __init__(
        self,
        shape_input: Sequence[int],
        len_output: int = 32,
        value_max: int = 31,
        learnable: bool = True,
        name: str | None = None,
    ) -> None:
        self._value_max = value_max
        super().__init__(shape_input, len_output, learnable, name)

    def _extract(self, x: tf.Tensor) -> tf.Tensor:
        if channels(x) != 3:
            raise InvalidValue(f"A bag of words takes one grid of 3 channels, not {channels(x)}. Do not stack frames.")
        words = 3 * (self._value_max + 1)
        embeddings = tf.get_variable(
            "embeddings", [words, self.channels_out], initializer=_unit_rows, trainable=self.features_learnable
        )
        message = f"A bag of words takes codes from 0 to {self._value_max}, and an observation holds others."
        is_in_range = tf.logical_and(tf.reduce_min(x) >= 0, tf.reduce_max(x) <= self._value_max)
        with tf.control_dependencies([tf.Assert(is_in_range, [message])]):
            counts = tf.reshape(tf.one_hot(x, self._value_max + 1), [-1, words])
        # A product, since the gradient of a lookup would be a scatter, which is slower.
        return tf.reshape(counts @ embeddings, [-1, *self._shape[:2], self.channels_out])


class MiniGridMlpExtractor(Extractor):
    """The same ``depth`` dense layers on each cell's codes."""

    divisor_feature = None

    def __init__(
        self,
        shape_input: Sequence[int],
        len_output: int = 64,
        depth: int = 1,
        width: int = 64,
        learnable: bool = True,
        name: str | None = None,
    ) -> None:
        self._layers = [(width, tf.nn.relu)] * (depth - 1) + [(len_output, None)]
        super().__init__(shape_input, len_output, learnable, name)

    def _extract(self, x: tf.Tensor) -> tf.Tensor:
        for number, (width, activation) in enumerate(self._layers, 1):
            initializer = tf.glorot_normal_initializer()
            x = self._conv(x, f"conv{number}", width, 1, activation=activation, kernel_initializer=initializer)
        return x


# The first type whose words all occur in a name wins.
TYPES: dict[str, Callable[..., Extractor]] = {
    "minigrid_bow": MiniGridBowExtractor,
    "minigrid_linear": MiniGridMlpExtractor,
    "minigrid_mlp": partial(MiniGridMlpExtractor, depth=2),
    "minigrid": lambda shape_input, len_output, learnable, name: MiniGridExtractor(shape_input, len_output, name),
    "procgen": ImpalaExtractor,
    "atari_muzero": MuZeroExtractor,
    "atari_full": partial(AtariExtractor, full=True),
    "atari": AtariExtractor,
}


class FeatureExtractor:
    """The extractor that ``type_extractor`` names, with all of its attributes, and ``type_env``.

    It picks ``ImpalaExtractor``, ``MuZeroExtractor``, ``AtariExtractor`` or one of the three for MiniGrid by the words
    in the name: ``procgen``, ``atari_muzero``, ``atari_full``, ``atari``, ``minigrid_bow``, ``minigrid_linear``,
    ``minigrid_mlp`` or ``minigrid``.
    """

    def __init__(
        self,
        shape_input: Sequence[int],
        channels_out: int = 64,
        type_extractor: str = "atari",
        features_learnable: bool = True,
        name: str | None = None,
    ) -> None:
        kind = next((kind for kind in TYPES if all(word in type_extractor.lower() for word in kind.split("_"))), None)
        if kind is None:
            raise InvalidValue(f"Unknown type_extractor {type_extractor!r}. Choose from: {', '.join(TYPES)}.")
        self.type_env = kind.partition("_")[0]
        self._extractor = TYPES[kind](shape_input, channels_out, learnable=features_learnable, name=name)

    def __call__(self, observations: Any) -> tf.Tensor:
        return self._extractor(observations)

    def __getattr__(self, name: str) -> Any:
        return getattr(super().__getattribute__("_extractor"), name)


def _unit_rows(shape: Sequence[int], dtype: tf.DType = tf.float32, partition_info: Any = None) -> tf.Tensor:
    return tf.nn.l2_normalize(tf.random_normal(shape, dtype=dtype), axis=1)
