"""Proximal policy optimisation (Schulman et al., arXiv 1707.06347), with the details of baselines' ``ppo2``."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import tensorflow.compat.v1 as tf

from algos.actor_critic import ActorCritic
from tf1rl import nn, ops, setting


class PPO(ActorCritic):
    """Proximal policy optimisation, for Discrete, MultiDiscrete, MultiBinary and Box actions."""

    @dataclass
    class Settings(ActorCritic.Settings):
        clip_range: float = setting(0.2, "how far the probability ratio may move from 1", above=0)
        final_clip_range: float | None = setting(None, "that range at the horizon; none: constant", least=0)
        value_clip_range: float | None = setting(None, "how far a value may move from its old one", above=0)
        target_kl: float | None = setting(None, "end a rollout's passes once the KL exceeds 1.5 times this", above=0)
        value_coef: float = setting(0.5, "weight of the value loss", least=0)
        recurrent: bool = setting(False, "an LSTM after the network, which policy and value share")
        lstm_units: int = setting(64, "its size", least=1, most=4096)
        lstm_layer_norm: bool = setting(False, "layer norm within it")
        lstm_hard_gates: bool = setting(False, "its gates are piecewise linear, as in Keras before 2.3")
        window_size: int = setting(16, "steps through which its gradient flows", least=1, most=256)
        learning_rate: float = 3e-4
        adam_epsilon: float = 1e-5
        max_grad_norm: float | None = 0.5

    settings: Settings
    presets = Path(__file__).parent / "presets" / "ppo.yml"

    def _build_network(self) -> None:
        self.memory: tf.Tensor = self._keep_state(2 * self.settings.lstm_units) if self.settings.recurrent else None
        super()._build_network()

    def _build_algorithm(self) -> None:
        batch, settings = self.batch, self.settings
        policy, value, _ = self.model(batch.observation, training=True)
        log_prob, advantage = policy.log_prob(batch.action), self._advantage()

        clip_range = self._schedule(settings.clip_range, settings.final_clip_range)
        policy_loss = tf.reduce_mean(ops.clipped_surrogate(log_prob, batch.old_log_prob, advantage, clip_range))
        value_loss = tf.reduce_mean(
            ops.value_loss(value, batch.value_target, batch.old_value, settings.value_clip_range)
        )
        entropy = tf.reduce_mean(policy.entropy())
        loss = policy_loss + settings.value_coef * value_loss - settings.entropy_coef * entropy

        log_ratio = log_prob - batch.old_log_prob
        logs = {
            "loss": loss,
            "policy_gradient_loss": policy_loss,
            "value_loss": value_loss,
            "entropy_loss": -entropy,
            "approx_kl": tf.expm1(log_ratio) - log_ratio,
            "clip_fraction": tf.abs(tf.expm1(log_ratio)) > clip_range,
            "clip_range": clip_range,
        }
        stop = self._has_moved_enough if settings.target_kl else None
        self._set_update(
            self._minimize(loss, self.model), logs, stop, settings.window_size if settings.recurrent else 1
        )

    def _has_moved_enough(self, logs: Mapping[str, float]) -> bool:
        return self.settings.target_kl is not None and logs["approx_kl"] > 1.5 * self.settings.target_kl

    def _remember(self, features: tf.Tensor, training: bool) -> tuple[tf.Tensor, tf.Tensor | None]:
        """The LSTM over windows of rows, each from the state that the policy had there when it acted."""
        if not self.settings.recurrent:
            return features, None
        length = self.settings.window_size if training else 1
        inputs, states = (tf.reshape(x, [-1, length, x.shape[1]]) for x in (features, self.memory))
        episode_starts = tf.reduce_all(tf.equal(states, 0), axis=2) if length > 1 else None
        first, is_normed, is_hard = states[:, 0], self.settings.lstm_layer_norm, self.settings.lstm_hard_gates
        outputs, next_state = nn.lstm(
            inputs, tf.split(first, 2, axis=1), episode_starts, layer_norm=is_normed, hard_gates=is_hard
        )
        return tf.reshape(outputs, [-1, self.settings.lstm_units]), tf.concat(next_state, axis=1)
