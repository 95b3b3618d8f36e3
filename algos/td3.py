"""Twin delayed DDPG (Fujimoto et al., arXiv 1802.09477): DDPG with three changes."""

from dataclasses import dataclass
from pathlib import Path

import tensorflow.compat.v1 as tf

from algos.ddpg import DDPG
from tf1rl import ops, setting


class TD3(DDPG):
    """Twin delayed DDPG, for Box actions with finite bounds."""

    @dataclass
    class Settings(DDPG.Settings):
        target_noise_std: float = setting(0.2, "noise on the target's action, as a share of half the range", least=0)
        target_noise_clip: float = setting(0.5, "limit on that noise", least=0)
        policy_delay: int = setting(2, "updates of the critics for each of the actor and the targets", least=1)

    settings: Settings
    presets = Path(__file__).parent / "presets" / "td3.yml"

    def _critics(self, observation: tf.Tensor, action: tf.Tensor, training: bool) -> dict[str, tf.Tensor]:
        """Two critics, so that the target can take the lower of their values."""
        return self._twin_q_values(observation, action, training)

    def _next_action(self) -> tf.Tensor:
        """Noise keeps the actor from exploiting a narrow peak in a critic."""
        action, limit = super()._next_action(), self.settings.target_noise_clip
        noise = tf.clip_by_value(self.settings.target_noise_std * ops.fed_noise(action.shape), -limit, limit)
        return tf.clip_by_value(action + noise, -1.0, 1.0)

    def _improve_actor(self) -> tf.Tensor:
        """The actor and the targets wait for the critics to settle. Between their updates, the last loss is logged."""
        improve, zeros = super()._improve_actor, tf.zeros_initializer()
        with tf.control_dependencies(None):
            updates = tf.get_variable("critic_updates", [], tf.int64, zeros, trainable=False)
            last_loss = tf.get_variable("last_actor_loss", [], tf.float32, zeros, trainable=False)
        is_due = tf.equal((updates.assign_add(1) - 1) % self.settings.policy_delay, 0)
        return last_loss.assign(tf.cond(is_due, improve, last_loss.read_value))
