"""Advantage actor-critic: the synchronous form of A3C (Mnih et al., arXiv 1602.01783), as in baselines."""

from dataclasses import dataclass
from pathlib import Path

import tensorflow.compat.v1 as tf

from algos.actor_critic import ActorCritic
from tf1rl import ops, setting


class A2C(ActorCritic):
    """Advantage actor-critic, for Discrete, MultiDiscrete, MultiBinary and Box actions."""

    @dataclass
    class Settings(ActorCritic.Settings):
        value_coef: float = setting(0.5, "weight of the value loss", least=0)
        # One update on all of a short rollout, with plain n-step returns.
        n_envs: int = 8
        rollout_steps: int = 5
        epochs: int = 1
        batch_size: int = 1_000_000
        gae_lambda: float = 1.0
        normalize_advantages: bool = False
        entropy_coef: float = 0.01
        optimizer: str = "rmsprop"
        learning_rate: float = 7e-4
        max_grad_norm: float | None = 0.5

    settings: Settings
    presets = Path(__file__).parent / "presets" / "a2c.yml"

    def _build_algorithm(self) -> None:
        batch, settings = self.batch, self.settings
        policy, value, _ = self.model(batch.observation, training=True)

        policy_loss = -tf.reduce_mean(self._advantage() * policy.log_prob(batch.action))
        value_loss = tf.reduce_mean(ops.value_loss(value, batch.value_target))
        entropy = tf.reduce_mean(policy.entropy())
        loss = policy_loss + settings.value_coef * value_loss - settings.entropy_coef * entropy

        logs = {"policy_loss": policy_loss, "value_loss": value_loss, "entropy_loss": -entropy}
        self._set_update(self._minimize(loss, self.model), logs)
