"""Soft actor-critic (Haarnoja et al., arXiv 1801.01290), with the learned temperature of arXiv 1812.05905.

As in that first paper and in stable-baselines, a value network has the one target. Log-probabilities and the target
entropy are those of actions in [-1, 1], so no setting depends on the environment's bounds.
"""

import math
from dataclasses import dataclass
from pathlib import Path

import tensorflow.compat.v1 as tf

from algos.bounded import BoundedActor
from tf1rl import Network, distributions, ops, setting

LOG_STD_RANGE = -20.0, 2.0


class SAC(BoundedActor):
    """Soft actor-critic, for Box actions with finite bounds."""

    @dataclass
    class Settings(BoundedActor.Settings):
        temperature: float = setting(1.0, "weight of the entropy; if it is learned, at the start", above=0)
        learn_temperature: bool = setting(True, "move it so that the policy keeps target_entropy")
        target_entropy: float | None = setting(None, "of actions scaled to [-1, 1]; none: minus their number")
        learning_rate: float = 3e-4

    settings: Settings
    presets = Path(__file__).parent / "presets" / "sac.yml"

    def _build_network(self) -> None:
        self._read_bounds()
        self.actor, self.critic = Network("actor", self._actor), Network("critic", self._twin_q_values)
        self.value, self.target_value = Network("value", self._value), Network("target_value", self._value)

        gaussian = self.actor(self.observation, training=False)
        action, sample = tf.tanh(gaussian.mean), tf.tanh(gaussian.fed_sample())
        outputs = {"actions_unit": action, "mean": gaussian.mean, "log_std": gaussian.logstd}
        outputs |= self.critic(self.observation, action, training=False)
        outputs["values"] = self.value(self.observation, training=False)
        self._set_policy(self._in_bounds(action), self._in_bounds(sample), **outputs)

    def _build_algorithm(self) -> None:
        batch, settings = self.batch, self.settings
        next_value = self.target_value(batch.next_observation, training=True)
        q_target = ops.td_target(batch.reward, batch.discount, next_value)
        q_values = self.critic(batch.observation, self._in_unit_range(batch.action), training=True)
        errors = tf.stack(list(q_values.values())) - q_target
        critic_loss = 0.5 * tf.reduce_mean(batch.weight * tf.reduce_sum(tf.square(errors), axis=0))

        log_temperature = Network("temperature", self._log_temperature)
        temperature = tf.stop_gradient(tf.exp(log_temperature()))
        gaussian = self.actor(batch.observation, training=True)
        action, log_prob = squashed(gaussian, gaussian.fed_sample())
        with tf.control_dependencies([critic_loss, *self.critic.update_ops]):  # both passes move batch-norm statistics
            own = self.critic(batch.observation, action, training=True)
        actor_loss = tf.reduce_mean(temperature * log_prob - own["q1"])

        soft_value = tf.minimum(own["q1"], own["q2"]) - temperature * log_prob
        value = self.value(batch.observation, training=True)
        value_loss = 0.5 * tf.reduce_mean(batch.weight * ops.value_loss(value, soft_value))

        # The actor's gradient passes through a critic, so the others wait for it.
        steps = [self._minimize(actor_loss, self.actor, settings.actor_learning_rate)]
        with tf.control_dependencies([*steps, value_loss]):
            steps += [self._minimize(critic_loss, self.critic), self._minimize(value_loss, self.value)]
            if settings.learn_temperature:
                wanted = -self._action_size if settings.target_entropy is None else settings.target_entropy
                surplus = tf.stop_gradient(-tf.reduce_mean(log_prob) - wanted)
                steps.append(self._minimize(log_temperature() * surplus, log_temperature))
        with tf.control_dependencies(steps):
            target_step = ops.soft_update(self.target_value, self.value, settings.tau)

        logs = {"critic_loss": critic_loss, "value_loss": value_loss, "actor_loss": actor_loss, "ent_coef": temperature}
        self._set_update(target_step, logs, errors=errors[0])
        self._on_fresh_start(ops.hard_update(self.target_value, self.value))

    def _actor(self, observation: tf.Tensor, training: bool) -> distributions.Normal:
        features, size = self._hidden_layers(self._encode(observation, training)), self._action_size
        mean, log_std = self._output_layer(features, size), self._output_layer(features, size, "log_std")
        return distributions.Normal(mean, logstd=tf.clip_by_value(log_std, *LOG_STD_RANGE), group_ndims=1)

    def _value(self, observation: tf.Tensor, training: bool) -> tf.Tensor:
        features = self._hidden_layers(self._encode(observation, training))
        return tf.squeeze(self._output_layer(features, 1), axis=1)

    def _log_temperature(self) -> tf.Tensor:
        start = tf.constant_initializer(math.log(self.settings.temperature))
        return tf.get_variable("log", [], initializer=start).read_value()

    def _tf1rl_roles(self) -> dict[str, str]:
        actor = {"policy": self.actor.scope, "log_std": f"{self.actor.scope}/log_std"}
        return {**actor, **self._twin_roles(self.critic), "value": self.value.scope}


def squashed(gaussian: distributions.Normal, sample: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """The tanh of a sample, and its log-probability."""
    log_slope = 2 * (math.log(2) - sample - tf.nn.softplus(-2 * sample))  # log(1 - tanh²), finite where tanh is ±1
    return tf.tanh(sample), gaussian.log_prob(sample) - tf.reduce_sum(log_slope, axis=1)
