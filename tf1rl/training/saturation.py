"""Noticing a policy that stays at a bound of its actions, whatever it observes."""

from collections.abc import Callable

import numpy as np
from gymnasium import spaces

from tf1rl.envs.spaces import bounds_of
from tf1rl.errors import abridged, notify
from tf1rl.play.inference import Policy

_STEPS_STUCK = 2000  # early in a run, many policies touch a bound and leave it again
_FEWEST_OBSERVATIONS = 16
_MARGIN = 0.005  # as a share of the range


class SaturationWatch:
    """``observations`` gives some that training has met. A policy that switches between its bounds is left alone."""

    def __init__(self, policy: Policy, observations: Callable[[], np.ndarray | None]) -> None:
        self._policy, self._observations = policy, observations
        self._is_watching = isinstance(policy.action_space, spaces.Box)
        self._stuck_since: int | None = None

    def look(self, steps: int) -> None:
        if not self._is_watching or (observations := self._observations()) is None:
            return
        stuck = self._at_a_bound(observations) if len(observations) >= _FEWEST_OBSERVATIONS else np.array([False])
        if stuck.mean() < 0.5:  # a brake that is never used is ordinary
            self._stuck_since = None
        elif self._stuck_since is None:
            self._stuck_since = steps
        elif steps - self._stuck_since >= _STEPS_STUCK:
            self._is_watching = False
            entries = f" in entries {abridged([*map(str, np.flatnonzero(stuck))])}" if len(stuck) > 1 else ""
            notify(
                f"the policy is saturated: since step {self._stuck_since:,} its action has been stuck at a bound"
                f"{entries}, whatever it observes. Unless that is the best action, start anew with a lower learning "
                "rate or with normalize_observations."
            )

    def _at_a_bound(self, observations: np.ndarray) -> np.ndarray:
        acting, space = self._policy.acting, self._policy.action_space
        assert isinstance(space, spaces.Box)
        inputs = (observations, acting.zero_state(len(observations)))[: len(acting.inputs)]
        (actions,) = self._policy.call(acting.action)(np.random.default_rng(0), *inputs)
        low, high = bounds_of(space)
        margin = _MARGIN * np.nan_to_num(high - low, posinf=0)
        return ((actions.max(axis=0) <= low + margin) | (actions.min(axis=0) >= high - margin)) & (low < high)
