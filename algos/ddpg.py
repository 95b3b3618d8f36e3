"""Deep deterministic policy gradient (Lillicrap et al., arXiv 1509.02971)."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import tensorflow.compat.v1 as tf

from algos.bounded import BoundedActor
from tf1rl import Network, ops, setting

# Parameter noise, as in Plappert et al. (arXiv 1706.01905).
ADAPT_EVERY, ADAPT_FACTOR = 50, 1.01
SATURATION = 3.0  # where tanh is 0.995, and its slope 0.01


class DDPG(BoundedActor):
    """Deep deterministic policy gradient, for Box actions with finite bounds."""

    @dataclass
    class Settings(BoundedActor.Settings):
        noise: str = setting("gaussian", "how to explore", choices=("gaussian", "ou", "parameter"))
        noise_std: float = setting(0.1, "deviation of each draw, as a share of half the action range", least=0)
        ou_theta: float = setting(0.15, "share by which Ornstein-Uhlenbeck noise decays in a step", above=0, most=1)
        saturation_penalty: float = setting(
            0.01, "weight of the loss that keeps the actor's tanh from going flat", least=0, may_change=True
        )

    settings: Settings
    presets = Path(__file__).parent / "presets" / "ddpg.yml"
    _tf1rl_earlier_settings: ClassVar[Mapping[str, Any]] = {"saturation_penalty": 0.0}

    def _build_network(self) -> None:
        self._read_bounds()
        self.actor, self.target_actor = Network("actor", self._actor), Network("target_actor", self._actor)
        self.critic, self.target_critic = Network("critic", self._critics), Network("target_critic", self._critics)

        action = self.actor(self.observation, training=False)
        noisy_action = action + self.settings.noise_std * ops.fed_noise(action.shape)
        q_values = self.critic(self.observation, action, training=False)
        self._set_policy(self._in_bounds(action), self._in_bounds(noisy_action), actions_unit=action, **q_values)
        behaviour = self._build_parameter_noise(action) if self.settings.noise == "parameter" else action
        self.__act = self._call([behaviour], observed=True)
        self.state["action_noise"] = np.zeros((self.settings.n_envs, self._action_size))

    def _build_algorithm(self) -> None:
        batch = self.batch
        # Every pass here uses batch statistics. Bootstrapping would magnify any gap to the moving ones.
        next_values = self.target_critic(batch.next_observation, self._next_action(), training=True)
        target = ops.td_target(batch.reward, batch.discount, functools.reduce(tf.minimum, next_values.values()))
        q_values = self.critic(batch.observation, self._in_unit_range(batch.action), training=True)
        errors = [q_value - target for q_value in q_values.values()]
        critic_loss = tf.add_n([tf.reduce_mean(batch.weight * tf.square(error)) for error in errors])
        with tf.control_dependencies([self._minimize(critic_loss, self.critic)]):
            actor_loss = self._improve_actor()

        self._set_update(actor_loss, {"critic_loss": critic_loss, "actor_loss": actor_loss}, errors=errors[0])
        self._on_fresh_start(self._move_targets(tau=1))

    def _next_action(self) -> tf.Tensor:
        return self.target_actor(self.batch.next_observation, training=True)

    def _improve_actor(self) -> tf.Tensor:
        """The actor's loss, once the actor and then the targets have moved. Each reads what the last one wrote."""
        observation, settings, earlier = self.batch.observation, self.settings, len(self.critic.update_ops)
        action = self.actor(observation, training=True)
        q_value, *_ = self.critic(observation, action, training=True).values()
        loss = -tf.reduce_mean(q_value)
        step = self._minimize(self._with_saturation_penalty(loss, action), self.actor, settings.actor_learning_rate)
        # In a tf.cond, XLA runs this pass's batch-norm updates even unasked, so the plain path has to run them too.
        with tf.control_dependencies([step, *self.critic.update_ops[earlier:]]):
            target_step = self._move_targets(settings.tau)
        with tf.control_dependencies([target_step]):
            return tf.identity(loss)

    def _with_saturation_penalty(self, loss: tf.Tensor, action: tf.Tensor) -> tf.Tensor:
        """Far out, tanh passes no gradient back, so an actor that an early critic drove there would never return."""
        if not self.settings.saturation_penalty or action.op.type != "Tanh":  # a subclass's actor may end otherwise
            return loss
        excess = tf.nn.relu(tf.abs(action.op.inputs[0]) - SATURATION)
        return loss + self.settings.saturation_penalty * tf.reduce_mean(tf.reduce_sum(tf.square(excess), axis=1))

    def _move_targets(self, tau: float) -> tf.Operation:
        pairs = (self.target_actor, self.actor), (self.target_critic, self.critic)
        return tf.group([ops.soft_update(*pair, tau) for pair in pairs])

    def _actor(self, observation: tf.Tensor, training: bool) -> tf.Tensor:
        features = self._hidden_layers(self._encode(observation, training))
        return tf.tanh(self._output_layer(features, self._action_size))

    def _critics(self, observation: tf.Tensor, action: tf.Tensor, training: bool) -> dict[str, tf.Tensor]:
        return {"q": self._q_value(observation, action, training)}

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
        self.__perturb = self._call([perturb := perturbation(explorer)])
        self._on_fresh_start(perturb)
        with tf.control_dependencies([perturbation(probe)]):
            distance = tf.sqrt(tf.reduce_mean(tf.square(probe(self.observation, training=False) - action)))
            factor = tf.where_v2(distance > self.settings.noise_std, 1 / ADAPT_FACTOR, ADAPT_FACTOR)
            self.__adapt = self._call([scale.assign(scale * factor, read_value=False)], observed=True)
        return perturbed_action

    def _explore(self, observations: np.ndarray) -> np.ndarray:
        settings, noise = self.settings, self.state["action_noise"]
        if settings.noise == "parameter":
            if self.steps % ADAPT_EVERY < settings.n_envs and len(self.replay):
                self.__adapt(self.replay.sample(settings.batch_size, self.rng).observation)
            if self.episode_starts[0]:
                self.__perturb()
        elif settings.noise == "ou":
            noise[self.episode_starts] = 0
            noise += settings.noise_std * self.rng.standard_normal(noise.shape) - settings.ou_theta * noise
        else:
            noise = settings.noise_std * self.rng.standard_normal(noise.shape)
        return self._in_bounds(self.__act(observations)[0] + noise)

    def _tf1rl_roles(self) -> dict[str, str]:
        return {"policy": self.actor.scope, "q": self.critic.scope, **self._twin_roles(self.critic)}
