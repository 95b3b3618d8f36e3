"""The on-policy loop: collect a rollout, estimate its advantages, and make a few passes over it."""

import copy
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import tensorflow.compat.v1 as tf

from tf1rl.envs.normalization import RunningMoments
from tf1rl.errors import InvalidValue
from tf1rl.nn.encoders import Observation
from tf1rl.ops.calls import RawCall
from tf1rl.ops.subgraphs import Fetch
from tf1rl.replay.ring import Layout, row_bytes
from tf1rl.system.machine import require_memory
from tf1rl.system.settings import setting
from tf1rl.training.collector import Step
from tf1rl.training.loops.base import SOME_OBSERVATIONS, Loop, LoopParts
from tf1rl.training.loops.datas import WITH_TRUNCATIONS, read_datas, read_passes
from tf1rl.training.returns import generalized_advantages, running_returns
from tf1rl.training.settings import AgentSettings
from tf1rl.training.train_step import Columns
from tf1rl.training.update_path import Minibatches
from tf1rl.training.updater import require_finite

StopRule = Callable[[Mapping[str, float]], bool]

_ROLLOUT_LOGS = "tf1rl.rollout_logs"
_SAVED_COLUMNS = "observation", "action", "reward", "terminated", "truncated", "next_observation"  # format 1's order
_MOST_BYTES_AT_ONCE = 4_000_000  # a pass over a whole rollout of images would hold every activation of every one


class Experience(NamedTuple):
    """A minibatch. The old values are those of the weights before the rollout's first update."""

    observation: Observation
    action: tf.Tensor
    advantage: tf.Tensor
    value_target: tf.Tensor
    old_value: tf.Tensor
    old_log_prob: tf.Tensor


@dataclass
class OnPolicySettings(AgentSettings):
    rollout_steps: int = setting(2048, "steps of each environment in a rollout", least=1)
    epochs: int = setting(10, "passes over a rollout", least=1, most=10_000)
    gae_lambda: float = setting(0.95, "GAE's lambda", least=0, most=1)
    normalize_rewards: bool = setting(False, "scale rewards by the running deviation of the return")


class OnPolicyLoop(Loop):
    _settings: OnPolicySettings
    required_hooks = (*Loop.required_hooks, "_set_critic")

    def __init__(self, parts: LoopParts, before_passes: Callable[[list[np.ndarray]], Mapping[str, float]]) -> None:
        super().__init__(parts)
        settings, actions = self._settings, self._plan.action_codec
        self._before_passes = before_passes
        self.rollout_logs: dict[str, float] = {}
        """What that hook last returned."""
        self._batch_size = min(settings.batch_size, settings.rollout_steps * settings.n_envs)
        self._layout = self._checked_layout()
        self._steps: list[Step] = []
        self._open_returns = np.zeros(settings.n_envs)
        self._some_observations: np.ndarray | None = None

        scalars = "advantage", "value_target", "old_value", "old_log_prob"
        self.batch = Experience(
            observation=self._plan.observation,
            action=tf.placeholder(actions.dtype, [None, *actions.shape], "action"),
            **{name: tf.placeholder(tf.float32, [None], name) for name in scalars},
        )
        self._observe = self._statistics_update()
        if settings.normalize_rewards:
            reward, running_return = (tf.placeholder(tf.float32, [None], name) for name in ("reward", "running_return"))
            moments = RunningMoments("return_statistics", [])
            with tf.control_dependencies([moments.update(running_return)]):
                self._scale_rewards = self._calls.add([moments.scale(reward)], [reward, running_return])

    def set_critic(self, value: tf.Tensor, log_prob: tf.Tensor) -> None:
        self._plan.declare("_set_critic")
        self._value, self._log_prob = tf.reshape(value, [-1]), tf.reshape(log_prob, [-1])

    def set_update(
        self, train_op: Fetch, logs: Mapping[str, tf.Tensor], stop: StopRule | None, window_size: int
    ) -> None:
        settings = self._settings
        if settings.rollout_steps % window_size or self._batch_size % window_size:
            raise InvalidValue(f"rollout_steps and batch_size must be multiples of window_size, {window_size}.")
        self._stop, self._window_size = stop, window_size
        in_a_pass, remainder = divmod(settings.rollout_steps * settings.n_envs, self._batch_size)
        usual_count = in_a_pass * (1 if stop or remainder else settings.epochs)
        self._plan.set_update(train_op, logs, None, Minibatches(self._placeholders, self._batch_size, usual_count))

    def batch_call(self, fetches: Sequence[Fetch], feeds: Sequence[tf.Tensor]) -> RawCall:
        call = self._calls.add_later(fetches, lambda: [*self._placeholders.values(), self._plan.progress, *feeds])
        return lambda columns, *values: call(*columns, np.array(self._progress(), np.float32), *values)

    def finish_graph(self) -> None:
        acting, calls = self._plan.acting, self._calls
        self._values = calls.add([self._value], acting.inputs)
        self._values_and_log_probs = calls.add([self._value, self._log_prob], [*acting.inputs, self.batch.action])
        if acting.next_state is not None:
            self._next_states = calls.add([acting.next_state], acting.inputs)

    def advance(self) -> None:
        settings, collector = self._settings, self._collector
        added = {} if self._plan.state_input is None else {"state": self._calls.recurrent_state()}
        actions = self._explore(collector.observations)
        if self._added.layout:
            added |= self._added.of_acting(actions, *added.values())
        if (step := collector.step(actions, added)) is not None:
            self._steps.append(step)
        if len(self._steps) == settings.rollout_steps:
            rollout, self._steps = self.open_rollout(), []
            collector.drop_steps_ahead()
            met = _flat(rollout.observation)
            self._some_observations = met[:: -(-len(met) // SOME_OBSERVATIONS)].copy()
            self._open_returns = self._learn_from(rollout, self._open_returns, settings.epochs, self._batch_size)

    def train(self, datas: Sequence[Any], training_epoches: int, batch_size: int | None) -> None:
        epochs, batch_size = read_passes(training_epoches, self._batch_size if batch_size is None else batch_size)
        rollout = read_datas(datas, WITH_TRUNCATIONS, self._plan, self._added.layout).of_one_environment()
        if batch_size % self._window_size or len(rollout.reward) < self._window_size:
            raise InvalidValue(f"datas needs at least {self._window_size} rows, and batch_size a multiple of that.")
        if self._plan.state_input is not None:
            rollout = rollout._replace(added={**rollout.added, "state": self._states_along(rollout)})
        if self.transforms.functions:
            rollout = copy.deepcopy(rollout)  # the arrays are the user's
        self._learn_from(rollout, np.zeros(1), epochs, batch_size)

    def open_rollout(self) -> Step:
        """The steps since the last update, as arrays of the shape ``[steps, envs, ...]``."""
        size = len(self._steps), self._settings.n_envs
        layout = {**self._layout, **self._added.layout}
        if self._plan.state_input is not None:
            layout["state"] = (self._plan.state_input.shape[1],), np.float32
        values = {name: [getattr(step, name) for step in self._steps] for name in self._layout}
        values |= {name: [step.added[name] for step in self._steps] for name in layout.keys() - values.keys()}
        return Step.of_columns(
            {name: np.array(values[name], dtype).reshape(*size, *shape) for name, (shape, dtype) in layout.items()}
        )

    def end_episode(self, env: int) -> None:
        if self._steps:
            self._steps[-1].truncated[env] = True
        else:
            self._open_returns[env] = 0

    def some_observations(self) -> np.ndarray | None:
        return self._some_observations

    def get_state(self) -> dict[str, Any]:
        rollout = self.open_rollout()
        added = dict(rollout.added)
        states = added.pop("state", ())
        loop = {
            "rollout": [getattr(rollout, name) for name in _SAVED_COLUMNS],
            "states": np.array(list(states), np.float32),
            "open_returns": self._open_returns,
            **({"added": added} if added else {}),
        }
        return {"loop": loop, _ROLLOUT_LOGS: self.rollout_logs} if self.rollout_logs else {"loop": loop}

    def set_state(self, state: Mapping[str, Any]) -> None:
        loop, self.rollout_logs = state["loop"], state.get(_ROLLOUT_LOGS, {})
        added = loop.get("added", {}) | ({} if self._plan.state_input is None else {"state": loop["states"]})
        self._steps = Step.of_columns(dict(zip(_SAVED_COLUMNS, loop["rollout"], strict=True)) | added).split()
        self._open_returns = loop["open_returns"]

    @property
    def _placeholders(self) -> dict[str, tf.Tensor]:
        """In the order of ``batch``, which is also that of the list that ``before_passes`` gets."""
        state = {} if self._plan.state_input is None else {"state": self._plan.state_input}
        return {
            **self.batch._asdict(),
            "observation": self._plan.stored_observation,
            **state,
            **self._added.placeholders,
        }

    def _checked_layout(self) -> Layout:
        observations, actions = self._plan.observation_codec, self._plan.action_codec
        layout: Layout = {
            "observation": (observations.shape, observations.dtype),
            "action": (actions.shape, actions.dtype),
            "reward": ((), np.float32),
            "terminated": ((), bool),
            "truncated": ((), bool),
            "next_observation": (observations.shape, observations.dtype),
        }
        rows = self._settings.rollout_steps * self._settings.n_envs
        size = 3 * rows * row_bytes(layout) // 2  # for a moment, the observations are in the steps and in the arrays
        require_memory(size, f"A rollout of {rows:,} steps", "Lower rollout_steps or n_envs.")
        return layout

    def _states_along(self, rollout: Step) -> np.ndarray:
        """The recurrent states with which the policy would have met given steps."""
        states, state = [], self._plan.acting.zero_state(1)
        for step in rollout.split():
            states.append(state)
            state = self._next_states(step.observation, state)[0] * ~(step.terminated | step.truncated)
        return np.array(states)

    def _learn_from(self, rollout: Step, open_returns: np.ndarray, epochs: int, batch_size: int) -> np.ndarray:
        """Update on arrays of the shape ``[steps, envs, ...]``, and return the running returns to carry on from."""
        settings, size = self._settings, rollout.reward.shape
        # The statistics move only here, so the old policy and the one being trained see the same inputs.
        if settings.normalize_observations:
            self._observe(_flat(rollout.observation))
        if self.transforms.functions:
            edited = self.transforms({name: _flat(column) for name, column in rollout.columns.items()})
            rollout = Step.of_columns({name: rows.reshape(*size, *rows.shape[1:]) for name, rows in edited.items()})
        if settings.normalize_rewards:
            ended = rollout.terminated | rollout.truncated
            returns, open_returns = running_returns(rollout.reward, ended, settings.gamma, open_returns)
            (scaled,) = self._scale_rewards(rollout.reward.ravel(), returns.astype(np.float32).ravel())
            rollout = rollout._replace(reward=scaled.reshape(size))
        columns = self._with_advantages(rollout)
        if logs := self._before_passes([columns[name] for name in self._placeholders]):
            require_finite(logs)
            self.rollout_logs = dict(logs)
        self._make_passes(columns, window_rows(size[0], size[1], self._window_size), epochs, batch_size)
        return open_returns

    def _with_advantages(self, rollout: Step) -> Columns:
        """A flat column for each placeholder."""
        settings, size = self._settings, rollout.reward.shape
        added = {name: _flat(column) for name, column in rollout.added.items()}
        recurrent = {"state": added["state"]} if "state" in added else {}
        observations, actions = _flat(rollout.observation), _flat(rollout.action)
        values, log_probs = _in_pieces(self._values_and_log_probs, observations, *recurrent.values(), actions)
        next_values = np.roll(values.reshape(size), -1, axis=0)
        leads_elsewhere = rollout.truncated.copy()
        leads_elsewhere[-1] = True
        reached, rows = [rollout.next_observation[leads_elsewhere]], leads_elsewhere.ravel()
        if recurrent:
            reached += _in_pieces(self._next_states, observations[rows], recurrent["state"][rows])
        (next_values[leads_elsewhere],) = _in_pieces(self._values, *reached)
        endings = rollout.terminated, rollout.truncated
        advantages = generalized_advantages(
            rollout.reward, values.reshape(size), next_values, *endings, settings.gamma, settings.gae_lambda
        ).ravel()
        return {
            "observation": observations,
            "action": actions,
            "advantage": advantages,
            "value_target": advantages + values,
            "old_value": values,
            "old_log_prob": log_probs,
            **added,
        }

    def _make_passes(self, columns: Columns, windows: np.ndarray, epochs: int, batch_size: int) -> None:
        length, train_step, updater = windows.size, self._plan.train_step, self._updater
        # Passes that nothing has to come between go into one call.
        joined = 1 if self._stop or length % batch_size else epochs
        for _ in range(epochs // joined):
            order = np.concatenate([windows[self.rng.permutation(len(windows))].ravel() for _ in range(joined)])
            counts = [*train_step.split(len(order) // batch_size), *([1] if length % batch_size else [])]
            pieces = np.split(order, np.cumsum(counts[:-1], dtype=int) * batch_size)
            total = np.zeros(len(train_step.log_names))
            for count, rows in zip(counts, pieces, strict=True):
                minibatches = {name: column.take(rows, axis=0) for name, column in columns.items()}
                total += len(rows) * updater.update(minibatches, count, self._progress())
            updater.log_values = (total / len(order)).astype(np.float32)
            if self._stop and self._stop(updater.logs):
                break


def window_rows(steps: int, envs: int, size: int) -> np.ndarray:
    """The rows of each window in a flat rollout. Where the steps leave a rest, the last window overlaps."""
    firsts = np.minimum(np.arange(0, steps, size), steps - size)
    return ((firsts[:, None, None] + np.arange(size)) * envs + np.arange(envs)[:, None]).reshape(-1, size)


def _flat(column: np.ndarray) -> np.ndarray:
    return column.reshape(-1, *column.shape[2:])


def _in_pieces(call: RawCall, *columns: np.ndarray) -> list[np.ndarray]:
    rows = max(1, _MOST_BYTES_AT_ONCE // columns[0][0].nbytes)
    pieces = [call(*(column[start : start + rows] for column in columns)) for start in range(0, len(columns[0]), rows)]
    return [np.concatenate(parts) for parts in zip(*pieces, strict=True)]
