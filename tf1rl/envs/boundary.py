"""The one way in which training and evaluation call an environment, wherever it runs."""

import textwrap
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from tf1rl.envs.atari import LIFE_LOST
from tf1rl.envs.spaces import Space, summary
from tf1rl.envs.values import LARGEST, Unfit, as_numbers, brief, observation_check
from tf1rl.errors import EnvironmentFailed, RunFailed

_RESULTS = {"reset": ("observation", "info"), "step": ("observation", "reward", "terminated", "truncated", "info")}


class CheckedEnv:
    """Lets through only what can be stored unchanged, and says where anything else came from.

    ``occasion`` gives the end of the sentence "That was in step 3 of the episode with the seed 5, ...".
    """

    def __init__(self, env: Any, observation_space: Space, occasion: Callable[[], str]) -> None:
        self._env, self._space, self._occasion = env, observation_space, occasion
        self._check = observation_check(observation_space)
        self._seed = self._steps = 0

    def reset(self, seed: int) -> Any:
        """The first observation."""
        self._seed, self._steps = seed, 0
        try:
            result = self._env.reset(seed=seed)
        except (Exception, SystemExit) as error:
            raise self._placed(EnvironmentFailed.in_method("reset", error)) from error
        try:
            observation, info = _unpacked("reset", result)
            _as_info(info)
            return self._check(observation)
        except Unfit as unfit:
            raise self._refusal(unfit) from None

    def step(self, action: Any) -> tuple[Any, float, bool, bool, bool]:
        """The observation, the reward, terminated, truncated, and whether a life was lost."""
        self._steps += 1
        try:
            result = self._env.step(action)
        except (Exception, SystemExit) as error:
            raise self._placed(EnvironmentFailed.in_method("step", error)) from error
        # This runs on every step, so the usual types pass without a call.
        try:
            if type(result) is not tuple or len(result) != 5:
                result = _unpacked("step", result)
            observation, reward, terminated, truncated, info = result
            if type(reward) is not float or not abs(reward) <= LARGEST:
                reward = _as_reward(reward)
            if terminated is not False:
                terminated = _as_truth(terminated, "terminated")
            if truncated is not False:
                truncated = _as_truth(truncated, "truncated")
            if type(info) is not dict:
                info = _as_info(info)
            return self._check(observation), reward, terminated, truncated, LIFE_LOST in info and info[LIFE_LOST]
        except Unfit as unfit:
            raise self._refusal(unfit) from None

    def _refusal(self, unfit: Unfit) -> RunFailed:
        space = textwrap.shorten(summary(self._space), 300, placeholder=" ...")
        return self._placed(RunFailed(f"The environment {unfit}. Its observation space is {space}."))

    def _placed(self, error: RunFailed) -> RunFailed:
        step = f"step {self._steps:,}" if self._steps else "the reset"
        error.args = (f"{error} That was in {step} of the episode with the seed {self._seed}, {self._occasion()}.",)
        return error


def for_sending(result: Any) -> Any:
    """A result of ``reset`` or ``step``, less the entries of its info that no one reads and that may not pickle."""
    if not (isinstance(result, tuple | list) and result and isinstance(info := result[-1], Mapping)):
        return result
    return *result[:-1], {key: info[key] for key in (LIFE_LOST,) if key in info}


def _unpacked(method: str, result: Any) -> tuple[Any, ...]:
    names = _RESULTS[method]
    if not isinstance(result, tuple | list) or len(result) != len(names):
        raise Unfit(f"must return ({', '.join(names)}) from {method}(), but gave {brief(result)}")
    return tuple(result)


def _as_reward(given: Any) -> float:
    reward = float(given) if isinstance(given, float | np.floating) else _one_number(given, "reward")
    if not abs(reward) <= LARGEST:
        raise Unfit(f"gave the reward {reward}, which is not finite as a float32")
    return reward


def _as_truth(given: Any, name: str) -> bool:
    if isinstance(given, bool | np.bool_ | None) or _one_number(given, f"{name} flag").is_integer():
        return bool(given if given is None else np.asarray(given).item())
    raise Unfit(f"gave {brief(given)} as its {name} flag, which must be true or false")


def _one_number(given: Any, what: str) -> float:
    if (array := as_numbers(given, what)).size != 1:
        raise Unfit(f"gave {brief(given)} as its {what}, which must be a single value")
    return float(array.item())


def _as_info(given: Any) -> Mapping[str, Any]:
    if isinstance(given, Mapping):
        return given
    if isinstance(given, list | tuple | str | int | None) and not given:  # the ways in which people write "nothing"
        return {}
    raise Unfit(f"gave {brief(given)} as its info, which must be a dict")
