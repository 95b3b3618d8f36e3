"""Deep deterministic policy gradient (Lillicrap et al., arXiv 1509.02971).

The networks and the noise work on actions in [-1, 1], whatever the environment's bounds are.
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import tensorflow.compat.v1 as tf
from gymnasium import spaces

from tf1rl import Error, Network, OffPolicyAgent, nn, ops, setting

# Parameter noise, as in Plappert et al. (arXiv 1706.01905).
ADAPT_EVERY, ADAPT_FACTOR = 50, 1.01


class DDPG(OffPolicyAgent):
    """Deep deterministic policy gradient, for Box actions with finite bounds."""

    @dataclass
    class Settings(OffPolicyAgent.Settings):
        noise: str = setting("gaussian", "how to explore", choices=("gaussian", "ou", "parameter"))
        noise_std: float = setting(0.1, "deviation of each draw, as a share of half the action range", least=0)
        ou_theta: float = setting(0.15, "share by which Ornstein-Uhlenbeck noise decays in a step", above=0, most=1)
        tau: float = setting(0.005, "share by which the targets move in an update", above=0, most=1)
        actor_learning_rate: float | None = setting(None, "the actor's rate; none: the critic's", above=0)
        action_layer: int = setting(0, "the critic's hidden layers before it takes in the action", least=0)
        hidden: tuple[int, ...] = (256, 256)
        batch_size: int = 128

    settings: Settings
    action_space: spaces.Box
    action_spaces = (spaces.Box,)
    default_env = "Pendulum-v1"
    presets = Path(__file__).parent / "presets" / "ddpg.yml"
    _kind = "squashed"

    def _build_network(self) -> None:
        if not self.action_space.is_bounded():
            raise Error("DDPG needs finite action bounds, and this environment's are infinite. PPO needs none.")
        low, high = (bound.ravel().astype(np.float64) for bound in (self.action_space.low, self.action_space.high))
        self._center, self._half_range = ((high + low) / 2).astype(np.float32), ((high - low) / 2).astype(np.float32)

        self.actor, self.target_actor = Network("actor", self._actor), Network("target_actor", self._actor)
        self.critic, self.target_critic = Network("critic", self._critic), Network("target_critic", self._critic)

        action = self.actor(self.observation, training=False)
        noisy_action = action + self.settings.noise_std * ops.fed_noise(action.shape)
        q_value = self.critic(self.observation, action, training=False)
        self._set_policy(self._in_bounds(action), self._in_bounds(noisy_action), actions_unit=action, q=q_value)
        behaviour = self._build_parameter_noise(action) if self.settings.noise == "parameter" else action
        self._act = self._call([behaviour], observed=True)
        self.state["action_noise"] = np.zeros((self.settings.n_envs, len(low)))

    def _build_algorithm(self) -> None:
        batch, settings = self.batch, self.settings
        # Every pass here uses batch statistics. Bootstrapping would magnify any gap to the moving ones.
        next_action = self.target_actor(batch.next_observation, training=True)
        next_value = self.target_critic(batch.next_observation, next_action, training=True)
        action = tf.div_no_nan(batch.action - self._center, self._half_range)
        target = ops.td_target(batch.reward, batch.discount, next_value)
        error = self.critic(batch.observation, action, training=True) - target
        critic_loss = tf.reduce_mean(batch.weight * tf.square(error))
        critic_step = self._minimize(critic_loss, self.critic)

        # Each stage reads what the one before it wrote.
        with tf.control_dependencies([critic_step]):
            own_action = self.actor(batch.observation, training=True)
            actor_loss = -tf.reduce_mean(self.critic(batch.observation, own_action, training=True))
            actor_step = self._minimize(actor_loss, self.actor, settings.actor_learning_rate)
        pairs = (self.target_actor, self.actor), (self.target_critic, self.critic)
        with tf.control_dependencies([actor_step]):
            target_step = tf.group([ops.soft_update(*pair, settings.tau) for pair in pairs])

        self._set_update(target_step, {"critic_loss": critic_loss, "actor_loss": actor_loss}, errors=error)
        self._on_fresh_start(tf.group([ops.hard_update(*pair) for pair in pairs]))

    def _actor(self, observation: tf.Tensor, training: bool) -> tf.Tensor:
        features = self._hidden_layers(self._encode(observation, training))
        return tf.tanh(self._output_layer(features, len(self._center)))

    def _critic(self, observation: tf.Tensor, action: tf.Tensor, training: bool) -> tf.Tensor:
        # Without a layer after the join, the value would be linear in the action.
        widths, split = self.settings.hidden or (256,), self.settings.action_layer
        features = self._hidden_layers(self._encode(observation, training), widths=widths[:split])
        features = self._hidden_layers(tf.concat([features, action], axis=1), widths=widths[split:])
        return tf.squeeze(self._output_layer(features, 1), axis=1)

    def _output_layer(self, features: tf.Tensor, size: int) -> tf.Tensor:
        return nn.dense(features, size, kernel_initializer=tf.random_uniform_initializer(-3e-3, 3e-3), name="output")

    def _in_bounds(self, action: tf.Tensor) -> tf.Tensor:
        return self._center + self._half_range * tf.clip_by_value(action, -1.0, 1.0)

    def _build_parameter_noise(self, action: tf.Tensor) -> tf.Tensor:
        """A perturbed actor's action. The perturbation adapts until it moves actions by ``noise_std``."""
        start = tf.constant_initializer(self.settings.noise_std)
        scale = tf.get_variable("parameter_noise_scale", [], initializer=start, trainable=False)

        def perturbation(copy: Network) -> tf.Operation:
            with tf.control_dependencies([ops.hard_update(copy, self.actor)]):
                weights = copy.perturbable_variables
                return tf.group([weight.assign_add(scale * ops.fed_noise(weight.shape)) for weight in weights])

        # One copy acts, and keeps its perturbation for a whole episode. The other measures fresh ones.
        explorer, probe = Network("perturbed_actor", self._actor), Network("probe_actor", self._actor)
        perturbed_action = explorer(self.observation, training=False)
        probe(self.observation, training=False)
        self._perturb = self._call([perturb := perturbation(explorer)])
        self._on_fresh_start(perturb)
        with tf.control_dependencies([perturbation(probe)]):
            distance = tf.sqrt(tf.reduce_mean(tf.square(probe(self.observation, training=False) - action)))
            factor = tf.where_v2(distance > self.settings.noise_std, 1 / ADAPT_FACTOR, ADAPT_FACTOR)
            self._adapt = self._call([scale.assign(scale * factor, read_value=False)], observed=True)
        return perturbed_action

    def _explore(self, observations: np.ndarray) -> np.ndarray:
        settings, noise = self.settings, self.state["action_noise"]
        if settings.noise == "parameter":
            if self.steps % ADAPT_EVERY < settings.n_envs and len(self.replay):
                self._adapt(self.replay.sample(settings.batch_size, self.rng).observation)
            if self.episode_starts[0]:
                self._perturb()
        elif settings.noise == "ou":
            noise[self.episode_starts] = 0
            noise += settings.noise_std * self.rng.standard_normal(noise.shape) - settings.ou_theta * noise
        else:
            noise = settings.noise_std * self.rng.standard_normal(noise.shape)
        actions = (self._act(observations)[0] + noise).clip(-1, 1)
        return self._center + self._half_range * actions
