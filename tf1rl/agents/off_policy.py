"""The off-policy loop: act, remember, and update on samples of the replay."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, cast

import numpy as np
import tensorflow.compat.v1 as tf

from tf1rl.agents.agent import Agent
from tf1rl.envs.atari import Preprocessed
from tf1rl.envs.spaces import is_image
from tf1rl.errors import Error, InvalidValue
from tf1rl.nn.encoders import Observation
from tf1rl.ops.subgraphs import Fetch
from tf1rl.replay import PrioritizedReplay, UniformReplay
from tf1rl.system.settings import setting
from tf1rl.training.datas import read_datas, read_passes


class Transitions(NamedTuple):
    """A minibatch. ``discount`` is 0 after a termination, and ``weight`` corrects for prioritised sampling."""

    observation: Observation
    action: tf.Tensor
    reward: tf.Tensor
    discount: tf.Tensor
    next_observation: Observation
    weight: tf.Tensor


class OffPolicyAgent(Agent):
    """The parent of algorithms that learn from a replay. Their hooks call ``_set_policy`` and ``_set_update``."""

    @dataclass
    class Settings(Agent.Settings):
        buffer_size: int = setting(100_000, "transitions that the replay holds", least=1)
        learning_starts: int = setting(1000, "steps before the first update", least=0)
        random_steps: int | None = setting(None, "first steps with random actions; none: learning_starts", least=0)
        train_every: int = setting(1, "steps between rounds of updates", least=1)
        gradient_steps: int = setting(1, "updates in a round", least=1, most=1_000_000)
        n_step: int = setting(1, "rewards in a target before it bootstraps", least=1, most=1000)
        prioritized: bool = setting(False, "prioritised replay")
        priority_alpha: float = setting(0.6, "how strongly errors shape the sampling", least=0, most=1)
        priority_beta: float = setting(0.4, "importance correction; it rises to 1 at the horizon", least=0, most=1)

        def __post_init__(self) -> None:
            if self.buffer_size < self.n_envs:
                raise InvalidValue(f"buffer_size must be at least n_envs, {self.n_envs}, but got {self.buffer_size}.")

    settings: Settings
    replay: UniformReplay

    def train(self, datas: Sequence[Any], training_epoches: int = 1, batch_size: int | None = None) -> dict[str, float]:
        """Learn from the arrays ``(s, a, r, done, next_s)``, and return what the last update logged.

        ``done`` marks terminations only. Target copies keep the pace that they have in ``learn``.
        """
        settings = self.settings
        self._run.require_usable()
        epochs, batch_size = read_passes(training_epoches, settings.batch_size if batch_size is None else batch_size)
        names = "s", "a", "r", "done", "next_s"
        s, a, r, done, next_s = read_datas(datas, names, self._observation_codec, self._action_codec)
        columns_of = self._given_rows(s, a, r, done, next_s)
        with self._run.between_steps():
            if self._observe is not None:
                self._observe(s)
            for _ in range(epochs):
                for rows in np.split(self.rng.permutation(len(r)), range(batch_size, len(r), batch_size)):
                    rounds_before = self.updates // settings.gradient_steps
                    self._update(columns_of(rows), 1)
                    rounds = self.updates // settings.gradient_steps
                    self._run_periodic_ops(rounds_before * settings.train_every, rounds * settings.train_every)
        return self._update_logs()

    def _set_update(self, train_op: Fetch, logs: Mapping[str, tf.Tensor], errors: tf.Tensor | None = None) -> None:
        """Declare one gradient step, the scalars to log, and each sample's error for prioritised replay."""
        settings = self.settings
        if settings.prioritized and errors is None:
            raise Error(f"{type(self).__name__} gives _set_update no errors, so it cannot use prioritized.")
        usual_count = settings.gradient_steps * max(1, settings.n_envs // settings.train_every)
        shape = {"inputs": self._inputs, "batch_size": settings.batch_size, "usual_count": usual_count}
        self._declare_update(train_op, logs, errors if settings.prioritized else None, **shape)

    def _every(self, period: int, op: tf.Operation) -> None:
        """Run an op, such as a target copy, once in ``period`` environment steps, before that step's updates."""
        self._periodic_ops.append((period, self._call([op])))

    def _on_fresh_start(self, op: tf.Operation) -> None:
        """Run an op after the variables are initialised. A restored checkpoint then overrules what it did."""
        self._starting_ops.append(op)

    def _with_random_actions(self, actions: np.ndarray, epsilon: float) -> np.ndarray:
        """Replace each of these Discrete actions by a random one, with the chance ``epsilon``."""
        for env in range(len(actions)):
            if self.rng.random() < epsilon:
                actions[env] = self.rng.integers(cast(Any, self.action_space).n)
        return actions

    def _pretrain(self) -> bool:
        """Called once the replay has ``learning_starts`` steps. It is called again, with no step, while it is true."""
        return False

    def _build_batch(self) -> None:
        self.replay = self._make_replay()
        self._periodic_ops: list[tuple[int, Callable[[], object]]] = []
        self._starting_ops: list[tf.Operation] = []
        self._build_minibatch()
        self._observe = self._statistics_update() if self.settings.normalize_observations else None

    def _build_minibatch(self) -> None:
        codec = self._action_codec
        action = tf.placeholder(codec.dtype, [None, *codec.shape], "action")
        reward, discount, weight = (
            tf.placeholder(tf.float32, [None], name) for name in ("reward", "discount", "weight")
        )
        stored_next = self._preprocessor.placeholder("next_observation")
        self._inputs = [self._stored_observation, action, reward, discount, stored_next, weight]
        self.batch = Transitions(self.observation, action, reward, discount, self._preprocessor(stored_next), weight)

    def _given_rows(self, *datas: np.ndarray) -> Callable[[np.ndarray], Sequence[np.ndarray]]:
        """A function from rows of a user's data to a minibatch."""
        s, a, r, done, next_s = datas
        columns = s, a, r, np.float32(self.settings.gamma) * ~done, next_s, np.ones(len(r), np.float32)
        return lambda rows: [column[rows] for column in columns]

    def _weights_change_seldom(self) -> bool:
        return self.settings.train_every > self.settings.n_envs and not self.settings.normalize_observations

    def _start_fresh(self) -> None:
        for op in self._starting_ops:
            self._call([op])()

    def _make_replay(self) -> UniformReplay:
        if self.settings.prioritized:
            return PrioritizedReplay(alpha=self.settings.priority_alpha, **self._replay_keywords())
        return UniformReplay(**self._replay_keywords())

    def _replay_keywords(self) -> dict[str, Any]:
        settings, observations, actions = self.settings, self._observation_codec, self._action_codec
        stack = settings.frame_stack if isinstance(self._setup.first_env, Preprocessed) else 1
        return {
            "capacity": settings.buffer_size,
            "observation_shape": observations.shape,
            "action_shape": actions.shape,
            "observation_dtype": observations.dtype,
            "action_dtype": actions.dtype,
            "gamma": settings.gamma,
            "n_step": settings.n_step,
            "n_envs": settings.n_envs,
            "frame_stack": stack if is_image(self.observation_space) and np.prod(observations.shape) > 4096 else None,
        }

    def _advance(self) -> None:
        settings, before = self.settings, self.steps
        is_warm = self.replay.added >= max(settings.learning_starts, 1)
        if is_warm and self._pretrain():
            return
        if self._observe is not None:
            self._observe(self._group.observations)
        if before < self._random_steps():
            actions = self._action_codec.random(settings.n_envs, self.rng)
        else:
            actions = self._explore(self._group.observations)
        self.replay.add(*self._step_environments(actions))
        self._run_periodic_ops(before, self.steps)
        rounds = self.steps // settings.train_every - before // settings.train_every
        # Counting the replay's own additions also makes a run that has lost its replay refill it first.
        if rounds and (is_warm or (self.replay.added >= settings.learning_starts and not self._pretrain())):
            for count in self._updater.split(rounds * settings.gradient_steps):
                self._update_from_replay(count)

    def _random_steps(self) -> int:
        settings = self.settings
        if settings.random_steps is not None:
            return settings.random_steps
        return settings.learning_starts if settings.init_from is None else 0

    def _update_from_replay(self, count: int) -> None:
        settings, replay = self.settings, self.replay
        if isinstance(replay, PrioritizedReplay):
            beta = settings.priority_beta + (1 - settings.priority_beta) * self.fraction_done
            *columns, slots = replay.sample(settings.batch_size, self.rng, beta)
            replay.update_priorities(slots, self._update(columns, 1))
        else:
            self._update(replay.sample(count * settings.batch_size, self.rng)[:-1], count)

    def _run_periodic_ops(self, before: int, after: int) -> None:
        for period, run in self._periodic_ops:
            if after // period > before // period:
                run()

    def _end_episode(self, env: int) -> None:
        self.replay.end_episode(env)
