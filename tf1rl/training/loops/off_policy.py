"""The off-policy loop: act, remember, and update on samples of the replay."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import tensorflow.compat.v1 as tf

from tf1rl.envs.spaces import is_image
from tf1rl.errors import Error, InvalidValue
from tf1rl.nn.encoders import Observation
from tf1rl.ops.calls import RawCall
from tf1rl.ops.subgraphs import Fetch
from tf1rl.replay import PrioritizedReplay, Sample, UniformReplay
from tf1rl.replay.ring import Ring
from tf1rl.system.settings import option, setting
from tf1rl.training.collector import Step
from tf1rl.training.loops.base import SOME_OBSERVATIONS, Loop, LoopParts
from tf1rl.training.loops.datas import read_datas, read_passes
from tf1rl.training.loops.sources import Source
from tf1rl.training.loops.transforms import Transform
from tf1rl.training.settings import AgentSettings
from tf1rl.training.train_step import Columns
from tf1rl.training.update_path import Minibatches

_MOST_OBSERVED_AT_ONCE = 4096


class Transitions(NamedTuple):
    """A minibatch. ``discount`` is 0 after a termination, and ``weight`` corrects for prioritised sampling."""

    observation: Observation
    action: tf.Tensor
    reward: tf.Tensor
    discount: tf.Tensor
    next_observation: Observation
    weight: tf.Tensor


@dataclass
class OffPolicySettings(AgentSettings):
    dataset: str | None = option(None, "learn from these recorded steps alone; a step is then one update", is_file=True)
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


class OffPolicyLoop(Loop):
    _settings: OffPolicySettings
    replay: UniformReplay

    def __init__(self, parts: LoopParts, pretrain: Callable[[], bool]) -> None:
        super().__init__(parts)
        self._pretrain = pretrain
        self._periodic_ops: list[tuple[int, RawCall]] = []
        self._starting_ops: list[RawCall] = []
        self._needs_episodes = False
        self._source: Source | None = None
        self.replay = self._usual_replay = self._make_replay()
        self._placeholders, self.batch = self._build_batch()
        self._observe = self._statistics_update() if self._settings.normalize_observations else None

    @property
    def weights_change_seldom(self) -> bool:
        return self._settings.train_every > self._settings.n_envs and not self._settings.normalize_observations

    @property
    def is_offline(self) -> bool:
        return self._source is not None

    def set_update(self, train_op: Fetch, logs: Mapping[str, tf.Tensor], errors: tf.Tensor | None) -> None:
        settings = self._settings
        if settings.prioritized and errors is None:
            raise Error(f"{self._plan.algorithm} gives _set_update no errors, so it cannot use prioritized.")
        usual_count = settings.gradient_steps * max(1, settings.n_envs // settings.train_every)
        self._placeholders |= self._added.placeholders
        minibatches = Minibatches(self._placeholders, settings.batch_size, usual_count, are_replayed=True)
        self._plan.set_update(train_op, logs, errors if settings.prioritized else None, minibatches)

    def add_transform(self, transform: Transform, episodes: bool) -> None:
        super().add_transform(transform, episodes)
        self._needs_episodes |= episodes

    def set_source(self, source: Source) -> None:
        self._plan.declare("_set_source")
        if self._source is not None:
            raise Error(f"{self._plan.algorithm} learns from recorded steps of its own, so it takes no dataset.")
        self._source = source

    def finish_graph(self) -> None:
        steps = None if self._source is None else self.sources.read(self._source, self._added.layout)
        if steps is not None and self.replay is self._usual_replay:
            self.replay = self._usual_replay = self._replay_for(steps)
        for name, (shape, dtype) in self._added.layout.items():
            self.replay.add_column(name, shape, dtype)
        if self._needs_episodes:
            self.replay.record_episodes()
        if steps is not None:
            self._hold(steps._replace(reward=np.sign(steps.reward)) if self._collector.clips_rewards else steps)

    def every(self, period: int, op: tf.Operation) -> None:
        self._periodic_ops.append((period, self._calls.add([op])))

    def on_fresh_start(self, op: tf.Operation) -> None:
        self._starting_ops.append(self._calls.add([op]))

    def start_fresh(self) -> None:
        for run in self._starting_ops:
            run()

    def advance(self) -> None:
        if self._source is not None:
            self._advance_offline()
            return
        settings, collector, replay = self._settings, self._collector, self.replay
        before, is_warm = collector.steps, replay.added >= max(settings.learning_starts, 1)
        if is_warm and self._pretrain():
            return
        if self._observe is not None:
            self._observe(collector.observations)
        state = (self._calls.recurrent_state(),) if self._added.layout and self._plan.state_input is not None else ()
        if before < self._random_steps():
            actions = self._plan.random_actions(collector.observations, self.rng)
        else:
            actions = self._explore(collector.observations)
        if (
            step := collector.step(actions, self._added.of_acting(actions, *state) if self._added.layout else {})
        ) is None:
            return
        add_step(replay, step)
        self._run_periodic_ops(before, collector.steps)
        rounds = collector.steps // settings.train_every - before // settings.train_every
        # Counting the replay's own additions also makes a run that has lost its replay refill it first.
        if rounds and (is_warm or (replay.added >= settings.learning_starts and not self._pretrain())):
            for count in self._plan.train_step.split(rounds * settings.gradient_steps):
                self._update_from_replay(count, self._progress())

    def train(self, datas: Sequence[Any], training_epoches: int, batch_size: int | None) -> None:
        settings, updater = self._settings, self._updater
        epochs, batch_size = read_passes(training_epoches, settings.batch_size if batch_size is None else batch_size)
        steps = read_datas(datas, ("s", "a", "r", "done", "next_s"), self._plan, self._added.layout)
        if self._needs_episodes:
            raise Error(f"This {self._plan.algorithm} looks up episodes in its replay, so it can learn but not train.")
        minibatch_of, length = self._minibatches_of(steps), len(steps.reward)
        if self._observe is not None:
            self._observe(steps.observation)
        for _ in range(epochs):
            for rows in np.split(self.rng.permutation(length), range(batch_size, length, batch_size)):
                rounds_before = updater.updates // settings.gradient_steps
                updater.update(self._transformed(minibatch_of(rows)), 1, self._progress())
                rounds = updater.updates // settings.gradient_steps
                self._run_periodic_ops(rounds_before * settings.train_every, rounds * settings.train_every)

    def end_episode(self, env: int) -> None:
        self.replay.end_episode(env)

    def some_observations(self) -> np.ndarray | None:
        held = len(self.replay)
        if not held or not self._updater.updates:
            return None
        return self.replay.observations(np.linspace(0, held - 1, min(held, SOME_OBSERVATIONS)).astype(np.int64))

    def get_state(self) -> dict[str, Any]:
        """``RunCheckpoints`` saves the rows, and only those that are new. Offline, the source holds them."""
        of_replay = self.replay.get_state() if self.is_offline else {}
        return {"loop": {key: value for key, value in of_replay.items() if not isinstance(value, Ring)}}

    def set_state(self, state: Mapping[str, Any]) -> None:
        if self.is_offline:
            self.replay.set_state({**self.replay.get_state(), **state["loop"]})

    def _replay_for(self, steps: Step) -> UniformReplay:
        return self._make_replay(capacity=len(steps.reward), n_envs=1, frame_stack=0)

    def _hold(self, steps: Step) -> None:
        if self.replay is self._usual_replay:
            self.replay.fill(steps.columns)
            return
        for step in steps.of_one_environment().split():  # an algorithm's own replay may do more in add
            add_step(self.replay, step)
        if len(self.replay) < len(steps.reward):
            raise Error(
                f"{self._plan.algorithm}'s own replay holds {len(self.replay):,} of {len(steps.reward):,} steps."
            )

    def _advance_offline(self) -> None:
        collector, replay = self._collector, self.replay
        if self._pretrain():
            return
        if self._observe is not None and not collector.steps:
            for places in np.array_split(np.arange(len(replay)), -(-len(replay) // _MOST_OBSERVED_AT_ONCE)):
                self._observe(replay.observations(places))
        collector.steps += 1
        self._run_periodic_ops(collector.steps - 1, collector.steps)
        self._update_from_replay(1, self._progress())

    def _make_replay(self, **changes: Any) -> UniformReplay:
        if self._settings.prioritized:
            return PrioritizedReplay(alpha=self._settings.priority_alpha, **self._replay_keywords() | changes)
        return UniformReplay(**self._replay_keywords() | changes)

    def _replay_keywords(self) -> dict[str, Any]:
        settings, observations, actions = self._settings, self._plan.observation_codec, self._plan.action_codec
        is_large_image = is_image(observations.space) and np.prod(observations.shape) > 4096
        return {
            "capacity": settings.buffer_size,
            "observation_shape": observations.shape,
            "action_shape": actions.shape,
            "observation_dtype": observations.dtype,
            "action_dtype": actions.dtype,
            "gamma": settings.gamma,
            "n_step": settings.n_step,
            "n_envs": settings.n_envs,
            "frame_stack": self._collector.stacked_frames if is_large_image else None,
        }

    def _build_batch(self) -> tuple[dict[str, tf.Tensor], Any]:
        """The placeholders, under the names of a replay's ``Sample``, and the same as the networks see them."""
        plan, actions = self._plan, self._plan.action_codec
        fed = {
            "observation": plan.stored_observation,
            "action": tf.placeholder(actions.dtype, [None, *actions.shape], "action"),
            **{name: tf.placeholder(tf.float32, [None], name) for name in ("reward", "discount", "weight")},
            "next_observation": plan.preprocessor.placeholder("next_observation"),
        }
        seen = {"observation": plan.observation, "next_observation": plan.preprocessor(fed["next_observation"])}
        return fed, Transitions(**fed | seen)

    def _minibatches_of(self, steps: Step) -> Callable[[np.ndarray], Columns]:
        """A function from rows of a user's data to a minibatch."""
        columns = steps.columns | {
            "discount": np.float32(self._settings.gamma) * ~steps.terminated,
            "weight": np.ones(len(steps.reward), np.float32),
        }
        return lambda rows: {name: columns[name][rows] for name in self._placeholders}

    def _random_steps(self) -> int:
        settings = self._settings
        if settings.random_steps is not None:
            return settings.random_steps
        return settings.learning_starts if settings.init_from is None else 0

    def _update_from_replay(self, count: int, progress: float) -> None:
        settings, replay = self._settings, self.replay
        if isinstance(replay, PrioritizedReplay):
            beta = settings.priority_beta + (1 - settings.priority_beta) * progress
            sample = replay.sample(settings.batch_size, self.rng, beta)
            replay.update_priorities(sample.slot, self._updater.update(self._columns_of(sample), 1, progress))
        else:
            sample = replay.sample(count * settings.batch_size, self.rng)
            self._updater.update(self._columns_of(sample), count, progress)

    def _columns_of(self, sample: Sample) -> Columns:
        columns = sample._asdict()
        for name in self._added.layout:
            columns[name] = self.replay.column(name, sample.slot)
        return self._transformed(columns)

    def _transformed(self, columns: Columns) -> Columns:
        return self.transforms(columns) if self.transforms.functions else columns

    def _run_periodic_ops(self, before: int, after: int) -> None:
        for period, run in self._periodic_ops:
            if after // period > before // period:
                run()


def add_step(replay: UniformReplay, step: Step) -> None:
    replay.add(*step[:-1], **step.added)
