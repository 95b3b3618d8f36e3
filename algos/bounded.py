"""What DDPG, TD3 and SAC share. Their networks and noise work on actions in [-1, 1], whatever the bounds are."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import tensorflow.compat.v1 as tf
from gymnasium import spaces

from tf1rl import Error, Network, OffPolicyAgent, nn, setting
from tf1rl.envs.spaces import bounds_of


class BoundedActor(OffPolicyAgent):
    """An actor for a Box with finite bounds, and Q-networks that judge its actions."""

    @dataclass
    class Settings(OffPolicyAgent.Settings):
        tau: float = setting(0.005, "share by which the targets move in an update", above=0, most=1)
        actor_learning_rate: float | None = setting(None, "the actor's rate; none: the critic's", above=0)
        action_layer: int = setting(0, "the critic's hidden layers before it takes in the action", least=0)
        hidden: tuple[int, ...] = (256, 256)
        batch_size: int = 128

    settings: Settings
    action_space: spaces.Box
    action_spaces = (spaces.Box,)
    default_env = "Pendulum-v1"
    blueprint_kind = "squashed"

    def _read_bounds(self) -> None:
        low, high = bounds_of(self.action_space)
        if not np.isfinite(high - low).all():
            name, found = type(self).__name__, f"{self.action_space.low.min():g} to {self.action_space.high.max():g}"
            raise Error(f"{name} needs finite action bounds, and this environment's are {found}. PPO needs none.")
        self.__center, self.__half_range = ((high + low) / 2).astype(np.float32), ((high - low) / 2).astype(np.float32)

    @property
    def _action_size(self) -> int:
        return spaces.flatdim(self.action_space)

    def _in_bounds(self, action: tf.Tensor | np.ndarray) -> Any:
        clipped = action.clip(-1, 1) if isinstance(action, np.ndarray) else tf.clip_by_value(action, -1.0, 1.0)
        return self.__center + self.__half_range * clipped

    def _in_unit_range(self, action: tf.Tensor) -> tf.Tensor:
        return tf.div_no_nan(action - self.__center, self.__half_range)

    def _q_value(self, observation: tf.Tensor, action: tf.Tensor, training: bool) -> tf.Tensor:
        # Without a layer after the join, the value would be linear in the action.
        widths, split = self.settings.hidden or (256,), self.settings.action_layer
        features = self._hidden_layers(self._encode(observation, training), widths=widths[:split])
        features = self._hidden_layers(tf.concat([features, action], axis=1), widths=widths[split:])
        return tf.squeeze(self._output_layer(features, 1), axis=1)

    def _twin_q_values(self, observation: tf.Tensor, action: tf.Tensor, training: bool) -> dict[str, tf.Tensor]:
        q_values = {}
        for name in ("q1", "q2"):
            with tf.variable_scope(name):
                q_values[name] = self._q_value(observation, action, training)
        return q_values

    def _twin_roles(self, critic: Network) -> dict[str, str]:
        return {name: f"{critic.scope}/{name}" for name in ("q1", "q2")}

    def _output_layer(self, features: tf.Tensor, size: int, name: str = "output") -> tf.Tensor:
        return nn.dense(features, size, kernel_initializer=tf.random_uniform_initializer(-3e-3, 3e-3), name=name)
