"""The on-policy loop: collect a rollout, estimate its advantages, and make a few passes over it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np
import tensorflow.compat.v1 as tf

from tf1rl.agents.agent import Agent
from tf1rl.envs.normalization import RunningMoments
from tf1rl.errors import InvalidValue
from tf1rl.nn.encoders import Observation
from tf1rl.ops.calls import Call, RawCall
from tf1rl.ops.subgraphs import Fetch
from tf1rl.replay.ring import Layout, row_bytes
from tf1rl.system.machine import require_memory
from tf1rl.system.settings import setting
from tf1rl.training.collector import Step
from tf1rl.training.datas import jumps, read_datas, read_passes
from tf1rl.training.returns import generalized_advantages, running_returns
from tf1rl.training.updater import require_finite

StopRule = Callable[[Mapping[str, float]], bool]

_ROLLOUT_LOGS = "tf1rl.rollout_logs"
_MOST_BYTES_AT_ONCE = 4_000_000  # a pass over a whole rollout of images would hold every activation of every one


class Experience(NamedTuple):
    """A minibatch. The old values are those of the weights before the rollout's first update."""

    observation: Observation
    action: tf.Tensor
    advantage: tf.Tensor
    value_target: tf.Tensor
    old_value: tf.Tensor
    old_log_prob: tf.Tensor


class OnPolicyAgent(Agent):
    """The parent of algorithms that learn from rollouts.

    Their hooks call ``_set_policy``, ``_set_critic`` and ``_set_update``.
    """

    @dataclass
    class Settings(Agent.Settings):
        rollout_steps: int = setting(2048, "steps of each environment in a rollout", least=1)
        epochs: int = setting(10, "passes over a rollout", least=1, most=10_000)
        gae_lambda: float = setting(0.95, "GAE's lambda", least=0, most=1)
        normalize_rewards: bool = setting(False, "scale rewards by the running deviation of the return")

    settings: Settings
    _rollout_log_names: ClassVar[tuple[str, ...]] = ()
    """The keys of what ``_before_passes`` returns."""

    def train(self, datas: Sequence[Any], training_epoches: int = 1, batch_size: int | None = None) -> dict[str, float]:
        """Learn from the arrays ``(s, a, r, done, truncated, next_s)``, and return what the last update logged.

        The rows are steps of the current policy, in their order. ``done`` marks terminations only.
        """
        self._run.require_usable()
        epochs, batch_size = read_passes(training_epoches, self._batch_size if batch_size is None else batch_size)
        names = "s", "a", "r", "done", "truncated", "next_s"
        columns = read_datas(datas, names, self._observation_codec, self._action_codec)
        rollout = Step(*(column[:, None] for column in columns))
        rollout = rollout._replace(truncated=rollout.truncated | jumps(columns[0], columns[-1])[:, None])
        if batch_size % self._window_size or len(columns[0]) < self._window_size:
            raise InvalidValue(f"datas needs at least {self._window_size} rows, and batch_size a multiple of that.")
        with self._run.between_steps():
            self._learn_from(rollout, self._states_along(rollout), np.zeros(1), epochs, batch_size)
        return self._update_logs()

    def _set_critic(self, value: tf.Tensor, log_prob: tf.Tensor) -> None:
        """Declare the value of ``self.observation``, and the log-probability of ``self.batch.action`` there."""
        self._critic = [tf.reshape(value, [-1]), tf.reshape(log_prob, [-1])]

    def _set_update(
        self, train_op: Fetch, logs: Mapping[str, tf.Tensor], stop: StopRule | None = None, window_size: int = 1
    ) -> None:
        """Declare one gradient step and the scalars to log. ``stop(logs)``, asked after each pass, ends the passes.

        A minibatch is made of windows, each ``window_size`` steps of one environment in their order.
        """
        if self.settings.rollout_steps % window_size or self._batch_size % window_size:
            raise InvalidValue(f"rollout_steps and batch_size must be multiples of window_size, {window_size}.")
        self._stop, self._window_size = stop, window_size
        minibatches, remainder = divmod(self.settings.rollout_steps * self.settings.n_envs, self._batch_size)
        usual_count = minibatches * (1 if stop or remainder else self.settings.epochs)
        shape = {"inputs": self._columns, "batch_size": self._batch_size, "usual_count": usual_count}
        self._declare_update(train_op, logs, None, **shape)

    def _batch_call(self, fetches: Sequence[Fetch], *feeds: tf.Tensor) -> RawCall:
        """A quick function that runs ``fetches`` on the columns of ``self.batch``, and then on values for ``feeds``."""
        call = self._deferred(fetches, lambda: Call(self.sess, fetches, [*self._columns, self.progress, *feeds]))
        return lambda columns, *values: call()(self.rng, *columns, np.array(self.fraction_done, np.float32), *values)

    def _before_passes(self, rollout: Sequence[np.ndarray]) -> Mapping[str, float]:
        """Learn from the columns of a whole rollout at once, and return the values to log."""
        return {}

    def _logs(self) -> Mapping[str, float]:
        values = self.state.get(_ROLLOUT_LOGS, {})
        return {f"train/{name}": values.get(name, 0.0) for name in self._rollout_log_names}

    @property
    def _columns(self) -> list[tf.Tensor]:
        return [*self._inputs, *self._state_inputs]

    @property
    def _state_inputs(self) -> list[tf.Tensor]:
        return [] if self._state_input is None else [self._state_input]

    def _build_batch(self) -> None:
        settings, codec = self.settings, self._action_codec
        self._batch_size = min(settings.batch_size, settings.rollout_steps * settings.n_envs)
        self._rollout_layout = self._checked_layout()
        self._rollout: list[Step] = []
        self._rollout_states: list[np.ndarray] = []
        self._open_returns = np.zeros(settings.n_envs)

        action = tf.placeholder(codec.dtype, [None, *codec.shape], "action")
        scalars = [tf.placeholder(tf.float32, [None], name) for name in Experience._fields[2:]]
        self._inputs = [self._stored_observation, action, *scalars]
        self.batch = Experience(self.observation, action, *scalars)
        self._observe = self._statistics_update()
        if settings.normalize_rewards:
            self._reward_feeds = [tf.placeholder(tf.float32, [None], name) for name in ("reward", "running_return")]
            moments = RunningMoments("return_statistics", [])
            with tf.control_dependencies([moments.update(self._reward_feeds[1])]):
                self._scaled_reward = moments.scale(self._reward_feeds[0])

    def _start_session(self, threads: int | None = None) -> None:
        self._require_declared(_critic="_set_critic")
        super()._start_session(threads)
        self._values = Call(self.sess, self._critic[:1], self._acting.inputs)
        self._values_and_log_probs = Call(self.sess, self._critic, [*self._inputs[:2], *self._state_inputs])
        if self._state_input is not None:
            self._next_states = Call(self.sess, [self._acting.next_state], self._acting.inputs)
        if self.settings.normalize_rewards:
            self._scale_rewards = Call(self.sess, [self._scaled_reward], self._reward_feeds)

    def _checked_layout(self) -> Layout:
        observation = self._observation_codec.shape, self._observation_codec.dtype
        layout: Layout = {
            "observation": observation,
            "action": (self._action_codec.shape, self._action_codec.dtype),
            "reward": ((), np.float32),
            "terminated": ((), bool),
            "truncated": ((), bool),
            "next_observation": observation,
        }
        rows = self.settings.rollout_steps * self.settings.n_envs
        size = 3 * rows * row_bytes(layout) // 2  # for a moment, the observations are in the steps and in the arrays
        require_memory(size, f"A rollout of {rows:,} steps", "Lower rollout_steps or n_envs.")
        return layout

    def _advance(self) -> None:
        settings = self.settings
        if self._state_input is not None:
            self._rollout_states.append(self._recurrent_state())
        self._rollout.append(self._step_environments(self._explore(self._group.observations)))
        if len(self._rollout) == settings.rollout_steps:
            rollout, states = self._rollout_arrays(), self._rollout_states
            self._rollout, self._rollout_states = [], []
            self._open_returns = self._learn_from(
                rollout, states, self._open_returns, settings.epochs, self._batch_size
            )

    def _states_along(self, rollout: Step) -> list[np.ndarray]:
        """The recurrent states with which the policy would have met given steps."""
        states, state = [], self._acting.zero_state(1)
        for step in map(Step._make, zip(*rollout, strict=True)) if self._state_input is not None else ():
            states.append(state)
            state = self._next_states(self.rng, step.observation, state)[0] * ~(step.terminated | step.truncated)
        return states

    def _rollout_arrays(self) -> Step:
        size = len(self._rollout), self.settings.n_envs
        columns = [
            np.array([step[place] for step in self._rollout], dtype).reshape(*size, *shape)
            for place, (shape, dtype) in enumerate(self._rollout_layout.values())
        ]
        return Step(*columns)

    def _learn_from(
        self, rollout: Step, states: list[np.ndarray], open_returns: np.ndarray, epochs: int, batch_size: int
    ) -> np.ndarray:
        """Update on arrays of the shape ``[steps, envs, ...]``, and return the running returns to carry on from."""
        settings, size = self.settings, rollout.reward.shape
        observations, actions = (column.reshape(-1, *column.shape[2:]) for column in rollout[:2])
        rewards, state_column = rollout.reward, [np.concatenate(states)] if states else []
        # The statistics move only here, so the old policy and the one being trained see the same inputs.
        if settings.normalize_observations:
            self._observe(observations)
        if settings.normalize_rewards:
            ended = rollout.terminated | rollout.truncated
            returns, open_returns = running_returns(rewards, ended, settings.gamma, open_returns)
            (scaled,) = self._scale_rewards(self.rng, rewards.ravel(), returns.astype(np.float32).ravel())
            rewards = scaled.reshape(size)

        values, log_probs = self._in_pieces(self._values_and_log_probs, observations, actions, *state_column)
        next_values = np.roll(values.reshape(size), -1, axis=0)
        leads_elsewhere = rollout.truncated.copy()
        leads_elsewhere[-1] = True
        reached, rows = [rollout.next_observation[leads_elsewhere]], leads_elsewhere.ravel()
        if states:
            reached += self._in_pieces(self._next_states, observations[rows], state_column[0][rows])
        (next_values[leads_elsewhere],) = self._in_pieces(self._values, *reached)
        endings = rollout.terminated, rollout.truncated
        advantages = generalized_advantages(
            rewards, values.reshape(size), next_values, *endings, settings.gamma, settings.gae_lambda
        ).ravel()
        columns = [observations, actions, advantages, advantages + values, values, log_probs, *state_column]
        if logs := self._before_passes(columns):
            require_finite(logs)
            self.state[_ROLLOUT_LOGS] = dict(logs)
        self._make_passes(columns, _windows(size[0], size[1], self._window_size), epochs, batch_size)
        return open_returns

    def _make_passes(self, columns: Sequence[np.ndarray], windows: np.ndarray, epochs: int, batch_size: int) -> None:
        length = windows.size
        # Passes that nothing has to come between go into one call.
        joined = 1 if self._stop or length % batch_size else epochs
        for _ in range(epochs // joined):
            order = np.concatenate([windows[self.rng.permutation(len(windows))].ravel() for _ in range(joined)])
            counts = [*self._updater.split(len(order) // batch_size), *([1] if length % batch_size else [])]
            pieces = np.split(order, np.cumsum(counts[:-1], dtype=int) * batch_size)
            total = np.zeros(len(self._updater.log_names))
            for count, rows in zip(counts, pieces, strict=True):
                total += len(rows) * self._update([column.take(rows, axis=0) for column in columns], count)
            self._updater.logs = (total / len(order)).astype(np.float32)
            if self._stop and self._stop(self._update_logs()):
                break

    def _in_pieces(self, call: Call, *columns: np.ndarray) -> list[np.ndarray]:
        rows = max(1, _MOST_BYTES_AT_ONCE // columns[0][0].nbytes)
        starts = range(0, len(columns[0]), rows)
        pieces = [call(self.rng, *(column[start : start + rows] for column in columns)) for start in starts]
        return [np.concatenate(parts) for parts in zip(*pieces, strict=True)]

    def _end_episode(self, env: int) -> None:
        if self._rollout:
            self._rollout[-1].truncated[env] = True
        else:
            self._open_returns[env] = 0

    def _get_loop_state(self) -> dict[str, Any]:
        states = np.array(self._rollout_states, np.float32)
        return {"rollout": list(self._rollout_arrays()), "states": states, "open_returns": self._open_returns}

    def _set_loop_state(self, state: Mapping[str, Any]) -> None:
        self._rollout = [Step(*step) for step in zip(*state["rollout"], strict=True)]
        self._rollout_states, self._open_returns = list(state.get("states", ())), state["open_returns"]


def _windows(steps: int, envs: int, size: int) -> np.ndarray:
    """The rows of each window in a flat rollout. Where the steps leave a rest, the last window overlaps."""
    firsts = np.minimum(np.arange(0, steps, size), steps - size)
    return ((firsts[:, None, None] + np.arange(size)) * envs + np.arange(envs)[:, None]).reshape(-1, size)
