"""An LSTM with Keras's weights, and PermaKey's recurrent Q-network on it."""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np
import tensorflow.compat.v1 as tf

from tf1rl.errors import InvalidValue
from tf1rl.nn.initializers import xavier_initializer
from tf1rl.nn.layers import Activation, channels, layer_scope
from tf1rl.nn.part import Part, dense

State: TypeAlias = tuple[tf.Tensor, tf.Tensor]


def lstm(
    x: tf.Tensor,
    state: State,
    resets: tf.Tensor | None = None,
    *,
    layer_norm: bool = False,
    hard_gates: bool = False,
    name: str | None = None,
    reuse: bool | None = None,
) -> tuple[tf.Tensor, State]:
    """An LSTM with Keras's weights.

    It runs over ``[batch, time, features]`` from the state ``(h, c)``, and returns every ``h`` and the last state.
    Where ``resets``, of the shape ``[batch, time]``, is true, that step starts from zeros.
    ``layer_norm`` normalises both products and the cell, as baselines' ``lnlstm`` does. ``hard_gates`` are
    piecewise linear, as in Keras before 2.3.
    """
    x, h, c = (tf.convert_to_tensor(tensor, tf.float32) for tensor in (x, *state))
    if x.shape.rank != 3 or x.shape.as_list()[1] is None:
        raise InvalidValue(f"An LSTM takes [batch, time, features] with a known length of time, but got {x.shape}.")
    units, length = channels(h), x.shape.as_list()[1]
    with layer_scope(name, "lstm", reuse):
        kernel = tf.get_variable("kernel", [channels(x), 4 * units], initializer=xavier_initializer(uniform=True))
        recurrent = tf.get_variable("recurrent_kernel", [units, 4 * units], initializer=tf.orthogonal_initializer())
        unit_forget_bias = tf.constant_initializer(np.repeat([0.0, 1.0, 0.0, 0.0], units))
        bias = tf.get_variable("bias", [4 * units], initializer=unit_forget_bias)
        sizes = {"input": 4 * units, "recurrent": 4 * units, "cell": units} if layer_norm else {}
        norms = [
            tf.get_variable(f"{part}_{role}", [size], initializer=tf.constant_initializer(start))
            for part, size in sizes.items()
            for role, start in (("beta", 0), ("gamma", 1))
        ]
        # The inputs of all steps are projected in one large product.
        projected = lstm_input(tf.reshape(x, [-1, channels(x)]), kernel, bias, norms)
        projected = tf.reshape(projected, [-1, length, 4 * units])
        outputs = []
        for time, step_input in enumerate(tf.unstack(projected, axis=1)):
            if resets is not None:
                h, c = (tf.where_v2(resets[:, time, None], 0.0, part) for part in (h, c))
            h, c = lstm_step(step_input, (h, c), recurrent, norms, hard_sigmoid if hard_gates else tf.sigmoid)
            outputs.append(h)
        return tf.stack(outputs, axis=1), (h, c)


def lstm_input(x: tf.Tensor, kernel: Any, bias: Any, norms: Sequence[Any]) -> tf.Tensor:
    """What the input adds to the gates. ``norms`` is empty, or beta and gamma for the input, ``h`` and the cell."""
    return _normalized(x @ kernel, norms[:2]) + bias


def lstm_step(
    projected: tf.Tensor,
    state: State,
    recurrent: Any,
    norms: Sequence[Any],
    gate: Activation,
    act: Activation = tf.tanh,
) -> State:
    h, c = state
    gates = projected + _normalized(h @ recurrent, norms[2:4])
    input_gate, forget_gate, candidate, output_gate = tf.split(gates, 4, axis=1)
    c = gate(forget_gate) * c + gate(input_gate) * act(candidate)
    return gate(output_gate) * act(_normalized(c, norms[4:])), c


def hard_sigmoid(x: tf.Tensor) -> tf.Tensor:
    return tf.clip_by_value(0.2 * x + 0.5, 0, 1)


def _normalized(x: tf.Tensor, beta_and_gamma: Sequence[Any]) -> tf.Tensor:
    if not beta_and_gamma:
        return x
    return tf.nn.batch_normalization(x, *tf.nn.moments(x, [1], keep_dims=True), *beta_and_gamma, 1e-5)


class RecurrentQNet(Part):
    """A Q-network of one ``lstm`` and a linear head. Its state is ``(h, c)``, and zero at the start of an episode."""

    def __init__(self, num_units: int, n_actions: int, name: str | None = None) -> None:
        super().__init__(name)
        self.num_units, self.n_actions = num_units, n_actions
        self.eps: float | tf.Tensor | None = None
        """What ``step`` was last given."""

    def zero_state(self, batch_size: int | tf.Tensor) -> State:
        """The state at the start of an episode."""
        return tf.zeros([batch_size, self.num_units]), tf.zeros([batch_size, self.num_units])

    def __call__(self, inputs: Any, state: State) -> tuple[tf.Tensor, State]:
        """The Q-values of one step, and the next state."""
        q_values, state = self.unroll(tf.expand_dims(inputs, 1), state)
        return tf.squeeze(q_values, 1), state

    def unroll(self, inputs: Any, state: State, resets: tf.Tensor | None = None) -> tuple[tf.Tensor, State]:
        """The Q-values of ``[batch, time, features]``, and the last state. ``resets`` is as in ``lstm``."""
        with self.in_scope():
            outputs, state = lstm(inputs, state, resets, name="lstm")
            q_values = dense(tf.reshape(outputs, [-1, self.num_units]), self.n_actions, name="q_head")
        return tf.reshape(q_values, [-1, outputs.shape[1], self.n_actions]), state

    def step(
        self, inputs: Any, state: State, eps: float | tf.Tensor, stochastic: bool | tf.Tensor = True
    ) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        """``(actions, h, c)``. Each row acts at random with probability ``eps``, from TensorFlow's generator."""
        self.eps = eps = _probability("eps", eps)
        q_values, (h, c) = self(inputs, state)
        greedy = tf.argmax(q_values, axis=1)
        explores = tf.logical_and(stochastic, tf.random_uniform(tf.shape(greedy)) < eps)
        return tf.where_v2(explores, tf.random_uniform(tf.shape(greedy), 0, self.n_actions, tf.int64), greedy), h, c


def exploration_policy(
    num_iters: int, exp_fraction: float, final_eps: float, initial_eps: float = 1.0
) -> Callable[[int], float]:
    """Epsilon by step: a straight line to ``final_eps`` over the first ``exp_fraction`` of ``num_iters``."""
    start, end = _probability("initial_eps", initial_eps), _probability("final_eps", final_eps)
    length = int(exp_fraction * num_iters)
    return lambda step: start + step / length * (end - start) if step < length else end


def _probability(name: str, value: Any) -> Any:
    if tf.is_tensor(value):
        with tf.control_dependencies([tf.Assert((value >= 0) & (value <= 1), [f"{name} must lie in [0, 1]."])]):
            return tf.identity(value)
    if not 0 <= value <= 1:
        raise InvalidValue(f"{name} must lie in [0, 1], but got {value}.")
    return value
