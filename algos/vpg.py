"""The vanilla policy gradient with generalised advantages (Schulman et al., arXiv 1506.02438), as in Spinning Up."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import tensorflow.compat.v1 as tf

from algos.actor_critic import ActorCritic
from tf1rl import ops, setting


class VPG(ActorCritic):
    """The vanilla policy gradient, for Discrete, MultiDiscrete, MultiBinary and Box actions."""

    @dataclass
    class Settings(ActorCritic.Settings):
        actor_learning_rate: float = setting(3e-4, "the rate of the policy's one step on each rollout", above=0)
        # The passes, with their batch and their rate, are the value network's.
        rollout_steps: int = 4000
        batch_size: int = 4000
        epochs: int = 80
        gae_lambda: float = 0.97
        share_network: bool | None = False

    settings: Settings
    presets = Path(__file__).parent / "presets" / "vpg.yml"
    _value_trains_shared_layers = False  # or its many passes would outweigh the policy's one step
    _rollout_log_names = ("policy_loss", "entropy_loss")

    def _build_algorithm(self) -> None:
        batch, settings = self.batch, self.settings
        policy, value, _ = self.model(batch.observation, training=True)

        entropy = tf.reduce_mean(policy.entropy())
        policy_loss = -tf.reduce_mean(self._advantage() * policy.log_prob(batch.action))
        step = self._minimize(policy_loss - settings.entropy_coef * entropy, self.model, settings.actor_learning_rate)
        self.__policy_step = self._batch_call([policy_loss, entropy, step])

        value_loss = tf.reduce_mean(ops.value_loss(value, batch.value_target))
        self._set_update(self._minimize(value_loss, self.model), {"value_loss": value_loss})

    def _before_passes(self, rollout: Sequence[np.ndarray]) -> dict[str, float]:
        policy_loss, entropy = self.__policy_step(rollout)
        return {"policy_loss": float(policy_loss), "entropy_loss": -float(entropy)}
