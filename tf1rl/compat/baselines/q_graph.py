"""deepq's graph: ``build_graph``, ``models`` and ``utils``, with their variable names."""

from collections.abc import Callable, Sequence
from typing import Any

import tf_slim as slim

from tf1rl import nn, ops
from tf1rl.compat.baselines import models, names, tf_util
from tf1rl.compat.graph_mode import tf

_Function = Callable[..., Any]


class PlaceholderTfInput:
    def __init__(self, placeholder: Any) -> None:
        self.name, self._placeholder = placeholder.name, placeholder

    def get(self) -> Any:
        return self._placeholder

    def make_feed_dict(self, data: Any) -> dict[Any, Any]:
        return {self._placeholder: tf_util.adjust_shape(self._placeholder, data)}


class ObservationInput(PlaceholderTfInput):
    def __init__(self, observation_space: Any, name: str | None = None) -> None:
        placeholder, self.processed_inpt = models.observation_input(observation_space, name=name or "Ob")
        super().__init__(placeholder)

    def get(self) -> Any:
        return self.processed_inpt


def build_q_func(
    network: Any, hiddens: Sequence[int] = (256,), dueling: bool = True, layer_norm: bool = False, **network_kwargs: Any
) -> _Function:
    trunk = models.get_network_builder(network)(**network_kwargs) if isinstance(network, str) else network

    def stream(x: Any, name: str, size: int) -> Any:
        with tf.variable_scope(name):
            for width in hiddens:
                x = slim.fully_connected(x, width, None)
                x = tf.nn.relu(nn.layer_norm(x) if layer_norm else x)
            return slim.fully_connected(x, int(size), None)

    def q_func(input_placeholder: Any, num_actions: int, scope: str, reuse: bool = False) -> Any:
        with tf.variable_scope(scope, reuse=reuse):
            features = trunk(input_placeholder)
            features = nn.flatten(features[0] if isinstance(features, tuple) else features)
            scores = stream(features, "action_value", num_actions)
            if not dueling:
                return scores
            return stream(features, "state_value", 1) + (scores - tf.reduce_mean(scores, axis=1, keepdims=True))

    return q_func


def build_act(
    make_obs_ph: _Function, q_func: _Function, num_actions: int, scope: str = "deepq", reuse: Any = None
) -> _Function:
    with tf.variable_scope(scope, reuse=reuse):
        observation = make_obs_ph("observation")
        epsilon = tf.get_variable("eps", (), initializer=tf.zeros_initializer())
        greedy = tf.argmax(q_func(observation.get(), num_actions, scope="q_func"), axis=1)
        new_epsilon = tf.placeholder(tf.float32, (), "update_eps")
        current_epsilon = epsilon.assign(tf.where(new_epsilon >= 0, new_epsilon, epsilon))
        explores = tf.placeholder(tf.bool, (), "stochastic")
        is_random = explores & (tf.random_uniform(tf.shape(greedy)) < current_epsilon)
        action = tf.where(is_random, tf.random_uniform(tf.shape(greedy), 0, num_actions, tf.int64), greedy)
        run = tf_util.function([observation, explores, new_epsilon], action)

    def act(ob: Any, stochastic: bool = True, update_eps: float = -1) -> Any:
        return run(ob, stochastic, update_eps)

    return act


def build_train(
    make_obs_ph: _Function,
    q_func: _Function,
    num_actions: int,
    optimizer: Any,
    grad_norm_clipping: float | None = None,
    gamma: float = 1.0,
    double_q: bool = True,
    scope: str = "deepq",
    reuse: Any = None,
    param_noise: bool = False,
    param_noise_filter_func: Any = None,
) -> tuple[_Function, _Function, _Function, dict[str, _Function]]:
    """``act``, ``train``, ``update_target``, and a dict with ``q_values``."""
    if param_noise:
        raise NotImplementedError(names.lacking("deepq's param_noise"))
    act = build_act(make_obs_ph, q_func, num_actions, scope, reuse)
    with tf.variable_scope(scope, reuse=reuse) as outer:
        observation, next_observation = make_obs_ph("obs_t"), make_obs_ph("obs_tp1")
        action = tf.placeholder(tf.int32, [None], "action")
        reward, done, weight = (tf.placeholder(tf.float32, [None], name) for name in ("reward", "done", "weight"))

        q_values = q_func(observation.get(), num_actions, scope="q_func", reuse=True)
        next_target_q = next_q = q_func(next_observation.get(), num_actions, scope="target_q_func")
        if double_q:
            next_q = q_func(next_observation.get(), num_actions, scope="q_func", reuse=True)
        target = ops.td_target(reward, gamma * (1 - done), ops.select(next_target_q, tf.argmax(next_q, axis=1)))
        error = ops.select(q_values, action) - target

        online = f"{outer.name}/q_func/"
        copy = ops.hard_update(f"{outer.name}/target_q_func", online)
        gradients = optimizer.compute_gradients(
            tf.reduce_mean(weight * ops.huber(error)), tf.trainable_variables(online)
        )
        if grad_norm_clipping is not None:  # each by itself, and not by their global norm
            gradients = [
                (tf.clip_by_norm(g, grad_norm_clipping), variable) for g, variable in gradients if g is not None
            ]
        with tf.control_dependencies([error]):
            step = optimizer.apply_gradients(gradients)
    train = tf_util.function([observation, action, reward, next_observation, done, weight], error, [step])
    return act, train, tf_util.function([], [], [copy]), {"q_values": tf_util.function([observation], q_values)}
