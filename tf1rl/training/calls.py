"""The quick calls into the session that an algorithm makes while it trains."""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import tensorflow.compat.v1 as tf

from tf1rl.errors import Error
from tf1rl.ops.calls import Call, RawCall, Session
from tf1rl.ops.subgraphs import Fetch, upstream
from tf1rl.system.settings import option_value
from tf1rl.training.collector import Collector
from tf1rl.training.plan import GraphPlan
from tf1rl.training.settings import AgentSettings

_RECURRENT_STATE = "tf1rl.recurrent_state"


class SessionCalls:
    """The hooks run before there is a session, so their calls are prepared once it has started.

    A call of a recurrent policy is one step of every environment, so each one's recurrent state is kept here.
    """

    def __init__(
        self,
        settings: AgentSettings,
        rng: np.random.Generator,
        plan: GraphPlan,
        collector: Collector,
        progress: Callable[[], float],
    ) -> None:
        self._progress = progress
        self._settings, self.rng, self._plan, self._collector = settings, rng, plan, collector
        self.fetches: list[Fetch] = []
        """All that the calls run."""
        self._unprepared: list[Callable[[], object]] = []

    def add(self, fetches: Sequence[Fetch], feeds: Sequence[tf.Tensor] = ()) -> RawCall:
        """A function from values for ``feeds`` to those of ``fetches``, which feeds the noise that they need."""
        return self.add_later(fetches, lambda: feeds)

    def add_later(self, fetches: Sequence[Fetch], feeds: Callable[[], Sequence[tf.Tensor]]) -> RawCall:
        """The same, for feeds that are known only once the graph is finished."""
        return self._deferred(fetches, lambda: Call(self._sess, fetches, feeds()))

    def add_observed(self, fetches: Sequence[Fetch]) -> RawCall:
        """The same on a batch of observations. It is quickest with one from each environment."""
        return self._deferred(fetches, lambda: self._prepare_observed(fetches))

    def add_fed(self, fetches: Sequence[Fetch], observed: bool, feeds: Sequence[Any]) -> RawCall:
        """An algorithm's own call. It takes values of any type, and feeds the progress where that is needed."""
        plan = self._plan
        needs_progress = plan.progress.op in upstream(fetches) and not any(feed is plan.progress for feed in feeds)
        if not feeds and not needs_progress:
            return self.add_observed(fetches) if observed else self.add(fetches)
        given = [plan.observation] * observed + [*feeds]
        fed = [feed if (stored := plan.preprocessor.stored_for(feed)) is None else stored for feed in given]
        call = self.add(fetches, fed + [plan.progress] * needs_progress)

        def run(*values: Any) -> Sequence[np.ndarray]:
            if len(values) != len(fed):
                raise Error(f"This call takes {len(fed)} values, but was given {len(values)}.")
            arrays = [_fed_array(value, tensor) for value, tensor in zip(values, fed, strict=True)]
            return call(*arrays, *[np.array(self._progress(), np.float32)] * needs_progress)

        return run

    def connect(self, sess: Session, weights_change_seldom: bool) -> None:
        self._sess, self._weights_change_seldom = sess, weights_change_seldom
        self._last_state = self._plan.acting.zero_state(self._settings.n_envs)
        while self._unprepared:  # now, so that the graph does not grow later
            self._unprepared.pop()()

    def recurrent_state(self) -> np.ndarray:
        """What the policy remembers in each environment, as it meets the observation there."""
        return np.where(np.array(self._collector.at_episode_start())[:, None], np.float32(0), self._last_state)

    def get_state(self) -> dict[str, Any]:
        return {} if self._plan.state_input is None else {_RECURRENT_STATE: self._last_state}

    def set_state(self, state: Mapping[str, Any]) -> None:
        self._last_state = state.get(_RECURRENT_STATE, self._last_state)

    def _deferred(self, fetches: Sequence[Fetch], prepare: Callable[[], RawCall]) -> RawCall:
        self.fetches += fetches
        self._unprepared.append(prepared := functools.cache(prepare))
        return lambda *values: prepared()(self.rng, *values)

    def _prepare_observed(self, fetches: Sequence[Fetch]) -> RawCall:
        plan = self._plan
        is_a_step = plan.state_input is not None and plan.state_input.op in upstream(fetches)
        if is_a_step:
            call = Call(self._sess, [*fetches, plan.acting.next_state], plan.acting.inputs)
        else:
            call = Call(self._sess, fetches, [plan.stored_observation])
        if self._settings.xla:
            may_compile = not plan.train_step.path.uses_onednn  # XLA takes 130 MB, which acting alone does not repay
            kernel_version = option_value(self._settings, "kernel_version") or 1
            with self._sess.graph.as_default():
                call.speed_up(self._settings.n_envs, self._weights_change_seldom, may_compile, kernel_version)

        def step(rng: np.random.Generator, observations: np.ndarray) -> Sequence[np.ndarray]:
            *results, self._last_state = call(rng, observations, self.recurrent_state())
            return results

        return step if is_a_step else call


def _fed_array(value: Any, tensor: tf.Tensor) -> np.ndarray:
    """A prepared call checks nothing, and TensorFlow aborts the process on another type."""
    array = np.asarray(value, tensor.dtype.as_numpy_dtype, order="C")
    if not tensor.shape.is_compatible_with(array.shape):
        raise Error(f"{tensor.op.name} has the shape {tensor.shape}, but was given {array.shape}.")
    return array
