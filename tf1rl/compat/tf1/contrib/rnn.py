"""The much used cells of ``tf.contrib.rnn``, with their old variable names."""

import functools
from collections.abc import Callable, Sequence
from types import SimpleNamespace
from typing import Any

import tensorflow.compat.v1 as tf
import tf_slim
from tf_keras.src.layers.rnn import legacy_cells as cells

State = Any


def _linear(
    args: Any, output_size: int, bias: bool, bias_initializer: Any = None, kernel_initializer: Any = None
) -> tf.Tensor:
    """One affine map of the inputs side by side, with variables in the current scope."""
    inputs = tf.concat(tf.nest.flatten(args), 1)
    kernel = tf.get_variable("kernel", [inputs.shape[1], output_size], inputs.dtype, kernel_initializer)
    if not bias:
        return inputs @ kernel
    initializer = tf.zeros_initializer() if bias_initializer is None else bias_initializer
    return inputs @ kernel + tf.get_variable("bias", [output_size], inputs.dtype, initializer)


def _built_linear(args: Any, output_size: int, build_bias: bool, *more: Any, **keywords: Any) -> Callable[[Any], Any]:
    scope = tf.get_variable_scope()
    _linear(args, output_size, build_bias, *more, **keywords)

    def apply(inputs: Any) -> tf.Tensor:
        with tf.variable_scope(scope, reuse=True):
            return _linear(inputs, output_size, build_bias)

    return apply


# Private names, but cells of one's own commonly imported them.
core = SimpleNamespace(_linear=_linear, _Linear=_built_linear)


class LSTMBlockCell(cells.LSTMCell):
    """The fused kernel computed what ``LSTMCell`` computes, from the same variables."""

    def __init__(
        self,
        num_units: int,
        forget_bias: float = 1.0,
        cell_clip: float | None = None,
        use_peephole: bool = False,
        dtype: Any = None,
        reuse: Any = None,
        name: str = "lstm_cell",
    ) -> None:
        clip = cell_clip if cell_clip is not None and cell_clip > 0 else None
        super().__init__(num_units, use_peephole, clip, forget_bias=forget_bias, reuse=reuse, name=name, dtype=dtype)


class LSTMBlockFusedCell(LSTMBlockCell):
    """An LSTM over a whole sequence, whose first axis is time."""

    def __init__(
        self,
        num_units: int,
        forget_bias: float = 1.0,
        cell_clip: float | None = None,
        use_peephole: bool = False,
        reuse: Any = None,
        dtype: Any = None,
        name: str = "lstm_fused_cell",
    ) -> None:
        super().__init__(num_units, forget_bias, cell_clip, use_peephole, dtype, reuse, name)
        self.num_units = num_units

    def __call__(
        self,
        inputs: Any,
        initial_state: State = None,
        dtype: Any = None,
        sequence_length: Any = None,
        scope: Any = None,
    ) -> tuple[Any, State]:
        step = _Step(functools.partial(super().__call__, scope=scope), self)
        state = None if initial_state is None else cells.LSTMStateTuple(*initial_state)
        sequence = tf.stack(inputs) if isinstance(inputs, list) else inputs
        outputs, state = tf.nn.dynamic_rnn(
            step, sequence, sequence_length, state, dtype, time_major=True, scope=tf.get_variable_scope()
        )
        return tf.unstack(outputs) if isinstance(inputs, list) else outputs, state


class _Step:
    """A cell with the sizes of another, which steps by calling a function."""

    def __init__(self, step: Callable[[Any, State], tuple[Any, State]], like: cells.RNNCell) -> None:
        self._step = step
        self.state_size, self.output_size, self.zero_state = like.state_size, like.output_size, like.zero_state

    def __call__(self, inputs: Any, state: State) -> tuple[Any, State]:
        return self._step(inputs, state)


class GRUBlockCellV2(cells.GRUCell):
    def __init__(
        self, num_units: int | None = None, cell_size: int | None = None, reuse: Any = None, name: str = "gru_cell"
    ) -> None:
        if (num_units is None) == (cell_size is None):
            raise ValueError("Give either num_units or cell_size")
        super().__init__(num_units or cell_size, reuse=reuse, name=name)


class GRUBlockCell(GRUBlockCellV2):
    def add_weight(self, name: str, *arguments: Any, **keywords: Any) -> tf.Variable:
        names = {"gates/kernel": "w_ru", "gates/bias": "b_ru", "candidate/kernel": "w_c", "candidate/bias": "b_c"}
        return super().add_weight(names[name], *arguments, **keywords)


class LayerNormBasicLSTMCell(cells.RNNCell):
    """An LSTM that normalises each gate and its memory, and drops out only what it adds to the memory."""

    def __init__(
        self,
        num_units: int,
        forget_bias: float = 1.0,
        input_size: int | None = None,
        activation: Callable[[tf.Tensor], tf.Tensor] = tf.tanh,
        layer_norm: bool = True,
        norm_gain: float = 1.0,
        norm_shift: float = 0.0,
        dropout_keep_prob: Any = 1.0,
        dropout_prob_seed: int | None = None,
        reuse: Any = None,
    ) -> None:
        super().__init__(_reuse=reuse)
        self._num_units, self._forget_bias, self._activation = num_units, forget_bias, activation
        self._layer_norm, self._norm_gain, self._norm_shift = layer_norm, norm_gain, norm_shift
        self._keep_prob, self._seed = dropout_keep_prob, dropout_prob_seed

    @property
    def state_size(self) -> State:
        return cells.LSTMStateTuple(self._num_units, self._num_units)

    @property
    def output_size(self) -> int:
        return self._num_units

    def call(self, inputs: tf.Tensor, state: State) -> tuple[tf.Tensor, State]:
        memory, hidden = state
        gates = _linear([inputs, hidden], 4 * self._num_units, bias=False)
        if not self._layer_norm:
            gates += tf.get_variable("bias", [4 * self._num_units], gates.dtype)
        parts = tf.split(gates, 4, 1)
        write, candidate, keep, read = map(self._normalized, parts, ["input", "transform", "forget", "output"])
        candidate = tf.nn.dropout(self._activation(candidate), rate=1 - self._keep_prob, seed=self._seed)
        memory = self._normalized(
            tf.sigmoid(keep + self._forget_bias) * memory + tf.sigmoid(write) * candidate, "state"
        )
        hidden = tf.sigmoid(read) * self._activation(memory)
        return hidden, cells.LSTMStateTuple(memory, hidden)

    def _normalized(self, values: tf.Tensor, scope: str) -> tf.Tensor:
        if not self._layer_norm:
            return values
        for name, start in (("gamma", self._norm_gain), ("beta", self._norm_shift)):
            tf.get_variable(f"{scope}/{name}", [self._num_units], values.dtype, tf.constant_initializer(start))
        return tf_slim.layer_norm(values, reuse=True, scope=scope)


class ConvLSTMCell(cells.RNNCell):
    def __init__(
        self,
        conv_ndims: int,
        input_shape: Sequence[int],
        output_channels: int,
        kernel_shape: Sequence[int],
        use_bias: bool = True,
        skip_connection: bool = False,
        forget_bias: float = 1.0,
        initializers: Any = None,  # version 1.15 did not read it either
        name: str = "conv_lstm_cell",
    ) -> None:
        super().__init__(name=name)
        *space, channels = input_shape
        if len(space) != conv_ndims:
            raise ValueError(f"input_shape {input_shape} needs {conv_ndims} axes of space, and then the channels")
        self._kernel_shape, self._output_channels = list(kernel_shape), output_channels
        self._use_bias, self._skip_connection, self._forget_bias = use_bias, skip_connection, forget_bias
        self._memory_shape = tf.TensorShape([*space, output_channels])
        self._output_shape = tf.TensorShape([*space, output_channels + (channels if skip_connection else 0)])

    @property
    def state_size(self) -> State:
        return cells.LSTMStateTuple(self._memory_shape, self._memory_shape)

    @property
    def output_size(self) -> tf.TensorShape:
        return self._output_shape

    def call(self, inputs: tf.Tensor, state: State) -> tuple[tf.Tensor, State]:
        memory, hidden = state
        both, size = tf.concat([inputs, hidden], -1), 4 * self._output_channels
        kernel = tf.get_variable("kernel", [*self._kernel_shape, both.shape[-1], size], both.dtype)
        gates = tf.nn.convolution(both, kernel, "SAME")
        if self._use_bias:
            gates += tf.get_variable("biases", [size], both.dtype, tf.zeros_initializer())
        write, candidate, keep, read = tf.split(gates, 4, -1)
        memory = tf.sigmoid(keep + self._forget_bias) * memory + tf.sigmoid(write) * tf.tanh(candidate)
        hidden = tf.sigmoid(read) * tf.tanh(memory)
        hidden = tf.concat([hidden, inputs], -1) if self._skip_connection else hidden
        return hidden, cells.LSTMStateTuple(memory, hidden)


class Conv1DLSTMCell(ConvLSTMCell):
    def __init__(self, name: str = "conv_1d_lstm_cell", **keywords: Any) -> None:
        super().__init__(1, name=name, **keywords)


class Conv2DLSTMCell(ConvLSTMCell):
    def __init__(self, name: str = "conv_2d_lstm_cell", **keywords: Any) -> None:
        super().__init__(2, name=name, **keywords)


class Conv3DLSTMCell(ConvLSTMCell):
    def __init__(self, name: str = "conv_3d_lstm_cell", **keywords: Any) -> None:
        super().__init__(3, name=name, **keywords)


class _Projection(cells.RNNCell):
    def __init__(self, cell: cells.RNNCell, size: int, activation: Any, reuse: Any) -> None:
        super().__init__(_reuse=reuse)
        self._cell, self._size, self._activation = cell, size, activation or tf.identity

    @property
    def state_size(self) -> State:
        return self._cell.state_size

    @property
    def output_size(self) -> Any:
        return self._cell.output_size

    def zero_state(self, batch_size: Any, dtype: Any) -> State:
        return self._cell.zero_state(batch_size, dtype)

    def _project(self, values: tf.Tensor) -> tf.Tensor:
        return self._activation(_linear(values, self._size, bias=True))


class InputProjectionWrapper(_Projection):
    def __init__(
        self, cell: cells.RNNCell, num_proj: int, activation: Any = None, input_size: Any = None, reuse: Any = None
    ) -> None:
        super().__init__(cell, num_proj, activation, reuse)

    def call(self, inputs: tf.Tensor, state: State) -> tuple[Any, State]:
        return self._cell(self._project(inputs), state)


class OutputProjectionWrapper(_Projection):
    def __init__(self, cell: cells.RNNCell, output_size: int, activation: Any = None, reuse: Any = None) -> None:
        super().__init__(cell, output_size, activation, reuse)

    @property
    def output_size(self) -> int:
        return self._size

    def call(self, inputs: Any, state: State) -> tuple[tf.Tensor, State]:
        output, state = self._cell(inputs, state)
        return self._project(output), state


def stack_bidirectional_rnn(
    cells_fw: Sequence[cells.RNNCell],
    cells_bw: Sequence[cells.RNNCell],
    inputs: Sequence[tf.Tensor],
    initial_states_fw: Sequence[State] | None = None,
    initial_states_bw: Sequence[State] | None = None,
    dtype: Any = None,
    sequence_length: Any = None,
    scope: Any = None,
) -> tuple[Any, State, State]:
    def layer(forward: Any, backward: Any, below: Any, *states: State) -> Any:
        here = tf.get_variable_scope()
        return tf.nn.static_bidirectional_rnn(forward, backward, below, *states, dtype, sequence_length, here)

    return _stacked(layer, cells_fw, cells_bw, inputs, initial_states_fw, initial_states_bw, scope)


def stack_bidirectional_dynamic_rnn(
    cells_fw: Sequence[cells.RNNCell],
    cells_bw: Sequence[cells.RNNCell],
    inputs: tf.Tensor,
    initial_states_fw: Sequence[State] | None = None,
    initial_states_bw: Sequence[State] | None = None,
    dtype: Any = None,
    sequence_length: Any = None,
    parallel_iterations: int | None = None,
    time_major: bool = False,
    scope: Any = None,
    swap_memory: bool = False,
) -> tuple[Any, State, State]:
    def layer(forward: Any, backward: Any, below: Any, *states: State) -> Any:
        outputs, last = tf.nn.bidirectional_dynamic_rnn(
            forward, backward, below, sequence_length, *states, dtype, parallel_iterations, swap_memory, time_major
        )
        return tf.concat(outputs, 2), *last

    return _stacked(layer, cells_fw, cells_bw, inputs, initial_states_fw, initial_states_bw, scope)


def _stacked(
    layer: Callable[..., Any], forward: Any, backward: Any, values: Any, first_fw: Any, first_bw: Any, scope: Any
) -> tuple[Any, State, State]:
    unset, last_states = [None] * len(forward), []
    layers = zip(forward, backward, first_fw or unset, first_bw or unset, strict=True)
    with tf.variable_scope(scope or "stack_bidirectional_rnn"):
        for depth, (cell_fw, cell_bw, *states) in enumerate(layers):
            with tf.variable_scope(f"cell_{depth}"):
                values, *last = layer(cell_fw, cell_bw, values, *states)
            last_states.append(last)
    last_fw, last_bw = zip(*last_states, strict=True)
    return values, last_fw, last_bw
