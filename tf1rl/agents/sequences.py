"""The off-policy loop on windows of consecutive steps."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import tensorflow.compat.v1 as tf

from tf1rl.agents.off_policy import OffPolicyAgent
from tf1rl.replay import SequenceReplay, Windows
from tf1rl.system.settings import setting
from tf1rl.training.datas import jumps


class SequenceAgent(OffPolicyAgent):
    """The parent of recurrent off-policy algorithms. Its ``batch`` is ``Windows``, and ``batch_size`` counts them.

    ``batch.observation`` has one row for each step of each window, so that a network takes it like any batch.
    """

    @dataclass
    class Settings(OffPolicyAgent.Settings):
        window_size: int = setting(8, "steps of a window that are trained", least=1, most=256)
        burn_in: int = setting(0, "steps before them, which only warm the state up", least=0, most=256)

    settings: Settings
    replay: SequenceReplay
    batch: Windows  # type: ignore[assignment]

    def _make_replay(self, **changes: int) -> SequenceReplay:
        window = {"window_size": self.settings.window_size, "burn_in": self.settings.burn_in}
        return SequenceReplay(**self._replay_keywords() | window | changes)

    def _build_minibatch(self) -> None:
        settings, observations, actions = self.settings, self._observation_codec, self._action_codec
        seen, trained = [None, settings.burn_in + settings.window_size + settings.n_step], [None, settings.window_size]
        stored = Windows(
            tf.placeholder(observations.dtype, [*seen, *observations.shape], "window"),
            tf.placeholder(tf.bool, seen, "resets"),
            tf.placeholder(actions.dtype, [*trained, *actions.shape], "action"),
            tf.placeholder(tf.float32, trained, "reward"),
            tf.placeholder(tf.float32, trained, "discount"),
            tf.placeholder(tf.int32, trained, "bootstrap"),
            tf.placeholder(tf.float32, trained, "mask"),
        )
        self._inputs = list(stored)
        rows = tf.reshape(stored.observation, [-1, *observations.shape])
        self.batch = stored._replace(observation=self._preprocessor(rows))

    def _given_rows(self, *datas: np.ndarray) -> Callable[[np.ndarray], Sequence[np.ndarray]]:
        s, a, r, done, next_s = datas
        replay = self._make_replay(capacity=len(r), n_envs=1, frame_stack=0)
        for step in zip(*(column[:, None] for column in (s, a, r, done, jumps(s, next_s), next_s)), strict=True):
            replay.add(*step)
        return replay._windows

    def _update_from_replay(self, count: int) -> None:
        self._update(self.replay.sample_windows(count * self.settings.batch_size, self.rng), count)
