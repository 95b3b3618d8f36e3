"""Proximal policy optimisation (Schulman et al., arXiv 1707.06347), with the details of baselines' ``ppo2``."""

import functools
import math
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import tensorflow.compat.v1 as tf
from gymnasium import spaces

from tf1rl import Network, OnPolicyAgent, distributions, nn, ops, setting


class PPO(OnPolicyAgent):
    """Proximal policy optimisation, for Discrete, MultiDiscrete, MultiBinary and Box actions."""

    @dataclass
    class Settings(OnPolicyAgent.Settings):
        clip_range: float = setting(0.2, "how far the probability ratio may move from 1", above=0)
        final_clip_range: float | None = setting(None, "that range at the horizon; none: constant", least=0)
        value_clip_range: float | None = setting(None, "how far a value may move from its old one", above=0)
        target_kl: float | None = setting(None, "end a rollout's passes once the KL exceeds 1.5 times this", above=0)
        entropy_coef: float = setting(0.0, "weight of the entropy bonus", least=0)
        value_coef: float = setting(0.5, "weight of the value loss", least=0)
        normalize_advantages: bool = setting(True, "standardise advantages within each minibatch")
        initial_log_std: float = setting(0.0, "log of the deviation of Box actions at the start", least=-20, most=20)
        share_network: bool | None = setting(None, "one network for policy and value; none: the bundled CNNs")
        recurrent: bool = setting(False, "an LSTM after the network, which policy and value share")
        lstm_units: int = setting(64, "its size", least=1, most=4096)
        window_size: int = setting(16, "steps through which its gradient flows", least=1, most=256)
        value_hidden: tuple[int, ...] | None = setting(
            None, "widths of the value's own layers; none: as hidden", least=1, most=16_384
        )
        activation: str = "tanh"
        learning_rate: float = 3e-4
        adam_epsilon: float = 1e-5
        max_grad_norm: float | None = 0.5

    settings: Settings
    presets = Path(__file__).parent / "presets" / "ppo.yml"
    _kind = "stochastic"

    def _build_network(self) -> None:
        self.model = Network("model", self._policy_and_value)
        self.memory: tf.Tensor = self._keep_state(2 * self.settings.lstm_units) if self.settings.recurrent else None
        policy, value, next_state = self.model(self.observation, training=False)
        if isinstance(policy, distributions.Normal):
            outputs = {"mean": policy.mean, "log_std": tf.broadcast_to(policy.logstd, tf.shape(policy.mean))}
        else:
            outputs = {"logits": policy.logits}
        self._set_policy(policy.mode(), policy.fed_sample(), next_state=next_state, values=value, **outputs)
        self._set_critic(value, policy.log_prob(self.batch.action))

    def _build_algorithm(self) -> None:
        batch, settings = self.batch, self.settings
        policy, value, _ = self.model(batch.observation, training=True)
        log_prob = policy.log_prob(batch.action)

        advantage = batch.advantage
        if settings.normalize_advantages:
            mean, variance = tf.nn.moments(advantage, [0])
            is_alone = tf.equal(tf.size(advantage), 1)  # a single sample would become 0, and teach nothing
            advantage = tf.where_v2(is_alone, advantage, (advantage - mean) / (tf.sqrt(variance) + 1e-8))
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

    def _policy_and_value(
        self, observation: tf.Tensor, training: bool
    ) -> tuple[distributions.Distribution, tf.Tensor, tf.Tensor | None]:
        settings, initializer, next_state = self.settings, tf.orthogonal_initializer(math.sqrt(2)), None
        dense = functools.partial(nn.dense, kernel_initializer=initializer)
        is_bundled_cnn = settings.network.startswith(("nature_cnn", "impala", "procgen", "atari"))
        shares = (
            is_bundled_cnn and ":" not in settings.network if settings.share_network is None else settings.share_network
        )
        with tf.variable_scope("policy"):
            encoded = self._encode(observation, training, initializer)
            if settings.recurrent:
                encoded, next_state = self._remember(encoded, settings.window_size if training else 1)
            features = self._hidden_layers(encoded, dense)
            policy = self._distribution(features)
        with tf.variable_scope("value"):
            if not shares:  # but a trunk and an LSTM are shared in any case
                if not (settings.trunk or settings.recurrent):
                    encoded = self._encode(observation, training, initializer)
                features = self._hidden_layers(encoded, dense, settings.value_hidden)
            value = nn.dense(features, 1, kernel_initializer=tf.orthogonal_initializer(1.0), name="output")
        return policy, tf.squeeze(value, axis=1), next_state

    def _remember(self, features: tf.Tensor, length: int) -> tuple[tf.Tensor, tf.Tensor]:
        """The LSTM over windows of rows, each from the state that the policy had there when it acted."""
        inputs, states = (tf.reshape(x, [-1, length, x.shape[1]]) for x in (features, self.memory))
        episode_starts = tf.reduce_all(tf.equal(states, 0), axis=2) if length > 1 else None
        outputs, next_state = nn.lstm(inputs, tf.split(states[:, 0], 2, axis=1), episode_starts)
        return tf.reshape(outputs, [-1, self.settings.lstm_units]), tf.concat(next_state, axis=1)

    def _distribution(self, features: tf.Tensor) -> distributions.Distribution:
        space = self.action_space
        # Small weights make every action about equally likely at the start.
        initializer = tf.orthogonal_initializer(0.01)
        output = nn.dense(features, spaces.flatdim(space), kernel_initializer=initializer, name="output")
        if not isinstance(space, spaces.Box):
            return distributions.for_actions(space, output)
        start = tf.constant_initializer(self.settings.initial_log_std)
        logstd = tf.get_variable("logstd", [spaces.flatdim(space)], initializer=start)
        return distributions.for_actions(space, output, logstd)
