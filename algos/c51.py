"""Categorical DQN (Bellemare et al., arXiv 1707.06887), which learns a distribution of returns for each action."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import tensorflow.compat.v1 as tf

from algos.dqn import DQN
from tf1rl import Error, setting


class C51(DQN):
    """Categorical DQN, for Discrete actions. All returns should lie between v_min and v_max."""

    @dataclass
    class Settings(DQN.Settings):
        atoms: int = setting(51, "returns that a distribution has probabilities for", least=2, most=1000)
        v_min: float = setting(-10.0, "the lowest of them")
        v_max: float = setting(10.0, "the highest of them")
        huber_delta: float | None = setting(None, "must be none, since the loss is a cross-entropy")

        def __post_init__(self) -> None:
            super().__post_init__()
            if self.v_min >= self.v_max:
                raise Error(f"v_min must be below v_max, but they are {self.v_min:g} and {self.v_max:g}.")
            if self.huber_delta is not None:
                raise Error("huber_delta has no meaning for a distribution of returns, whose loss is a cross-entropy.")

    settings: Settings
    presets = Path(__file__).parent / "presets" / "c51.yml"
    blueprint_kind = "categorical"

    @property
    def _support(self) -> np.ndarray:
        return np.linspace(self.settings.v_min, self.settings.v_max, self.settings.atoms, dtype=np.float32)

    def _output_layer(self, features: tf.Tensor, size: int, dense: Callable[..., tf.Tensor]) -> tf.Tensor:
        """Logits, ``[batch, actions, atoms]``."""
        return tf.reshape(dense(features, size * self.settings.atoms), [-1, size, self.settings.atoms])

    def _q_values(self, output: tf.Tensor) -> tf.Tensor:
        return tf.reduce_sum(tf.nn.softmax(output) * self._support, axis=-1)

    def _loss(self) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        batch = self.batch
        next_logits = self.target(batch.next_observation, training=False)
        next_probabilities = tf.nn.softmax(_of_action(next_logits, self._next_action(next_logits)))
        returns = batch.reward[:, None] + batch.discount[:, None] * self._support
        target = tf.stop_gradient(project(returns, next_probabilities, self._support))
        with tf.control_dependencies([target]):  # this pass moves batch-norm statistics that the target may read
            logits = _of_action(self.online(batch.observation, training=True), batch.action)
        cross_entropy = -tf.reduce_sum(target * tf.nn.log_softmax(logits), axis=1)
        return cross_entropy, cross_entropy, self._q_values(logits)


def project(returns: tf.Tensor, probabilities: tf.Tensor, support: np.ndarray) -> tf.Tensor:
    """Share each return's probability between the two atoms around it. One beyond the ends goes to the end."""
    spacing = (support[-1] - support[0]) / (len(support) - 1)
    places = tf.clip_by_value((returns - support[0]) / spacing, 0.0, len(support) - 1.0)
    shares = tf.nn.relu(1 - tf.abs(places[:, None, :] - np.arange(len(support), dtype=np.float32)[:, None]))
    return tf.reduce_sum(shares * probabilities[:, None, :], axis=2)


def _of_action(logits: tf.Tensor, action: tf.Tensor) -> tf.Tensor:
    return tf.reduce_sum(logits * tf.one_hot(action, logits.shape[1])[:, :, None], axis=1)
