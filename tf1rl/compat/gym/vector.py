"""``gym.vector``, on Gymnasium's vector environments."""

import copy
import functools
from collections.abc import Callable, Sequence
from types import SimpleNamespace
from typing import Any

import gymnasium
import numpy as np
from gymnasium.vector import utils

from tf1rl.compat.gym import core, registration, spaces

_Step = tuple[Any, Any, Any, Any]


def _batchable(space: Any) -> Any:
    """A copy with today's generators, which Gymnasium hands on to the batch's space."""
    space = copy.deepcopy(space)
    if isinstance(space, spaces.Dict):
        space.spaces.update({key: _batchable(part) for key, part in space.spaces.items()})
    elif isinstance(space, spaces.Tuple):
        space.spaces = tuple(map(_batchable, space.spaces))
    space.np_random = np.random.default_rng()
    return space


def batch_space(space: Any, n: int = 1) -> Any:
    return spaces.old_space(utils.batch_space(_batchable(space), n))


def concatenate(items: Any, out: Any, space: Any) -> Any:
    return utils.concatenate(space, items, out)


def read_from_shared_memory(shared_memory: Any, space: Any, n: int = 1) -> Any:
    return utils.read_from_shared_memory(space, shared_memory, n)


def write_to_shared_memory(index: int, value: Any, shared_memory: Any, space: Any) -> None:
    utils.write_to_shared_memory(space, index, value, shared_memory)


class VectorEnv(core.Env):
    closed, viewer = False, None

    def __init__(self, num_envs: int, observation_space: Any, action_space: Any) -> None:
        self.num_envs, self.is_vector_env = num_envs, True
        self.single_observation_space, self.single_action_space = observation_space, action_space
        self.observation_space = batch_space(observation_space, num_envs)
        self.action_space = spaces.Tuple([action_space] * num_envs)

    def reset_async(self) -> None:
        """A subclass may start its resets here."""

    def reset_wait(self) -> Any:
        raise NotImplementedError(f"{type(self).__name__} has no reset_wait.")

    def reset(self) -> Any:
        self.reset_async()
        return self.reset_wait()

    def step_async(self, actions: Any) -> None:
        self._actions = actions

    def step_wait(self) -> _Step:
        raise NotImplementedError(f"{type(self).__name__} has no step_wait.")

    def step(self, actions: Any) -> _Step:
        self.step_async(actions)
        return self.step_wait()

    def close_extras(self, **keywords: Any) -> None:
        """A subclass frees what it holds here."""

    def close(self, **keywords: Any) -> None:
        if not self.closed:
            self.close_extras(**keywords)
        self.closed = True


class VectorEnvWrapper(core.Wrapper, VectorEnv):
    def __init__(self, env: Any) -> None:
        core.Wrapper.__init__(self, env)

    reset, step = VectorEnv.reset, VectorEnv.step  # type: ignore[assignment]

    def reset_async(self) -> None:
        self.env.reset_async()

    def reset_wait(self) -> Any:
        return self.env.reset_wait()

    def step_async(self, actions: Any) -> None:
        self.env.step_async(actions)

    def step_wait(self) -> _Step:
        return self.env.step_wait()

    def close(self, **keywords: Any) -> None:
        self.env.close(**keywords)


class _Member(gymnasium.Env[Any, Any]):
    """One old environment. It resets itself, so Gymnasium never sees an episode end, and its info stays whole."""

    def __init__(self, make: Callable[[], Any]) -> None:
        self.env = make()
        self.observation_space = _batchable(self.env.observation_space)
        self.action_space = gymnasium.spaces.Discrete(1)  # so that actions are dealt out as they are
        self.old_spaces = self.env.observation_space, self.env.action_space

    old_seed = property(fset=lambda self, seed: self.env.seed(seed), fget=lambda self: None)

    def reset(self, **_: Any) -> Any:
        return self.env.reset(), {}

    def step(self, action: Any) -> Any:
        observation, reward, done, info = self.env.step(action)
        outcome = {"old": SimpleNamespace(done=done, info=info)}
        return self.env.reset() if done else observation, reward, False, False, outcome

    def close(self) -> None:
        self.env.close()


class _OnGymnasium(VectorEnv):
    def __init__(self, kind: Any, env_fns: Sequence[Any], given_spaces: tuple[Any, Any], **keywords: Any) -> None:
        self.env_fns = env_fns
        self._new = kind([functools.partial(_Member, make) for make in env_fns], **keywords)
        own_spaces = self._new.get_attr("old_spaces")[0]
        observed, acted = (own if given is None else given for own, given in zip(own_spaces, given_spaces, strict=True))
        super().__init__(len(env_fns), observed, acted)

    def seed(self, seeds: Any = None) -> None:
        self._new.set_attr("old_seed", list(range(seeds, seeds + self.num_envs)) if isinstance(seeds, int) else seeds)

    def close_extras(self, **keywords: Any) -> None:
        self._new.close(**keywords)

    @staticmethod
    def _old_step(observations: Any, rewards: Any, _: Any, __: Any, infos: Any) -> _Step:
        outcomes = infos["old"]
        return observations, rewards, np.array([one.done for one in outcomes], bool), [one.info for one in outcomes]


class SyncVectorEnv(_OnGymnasium):
    def __init__(
        self, env_fns: Any, observation_space: Any = None, action_space: Any = None, copy: bool = True
    ) -> None:
        super().__init__(gymnasium.vector.SyncVectorEnv, env_fns, (observation_space, action_space), copy=copy)
        self.envs = [member.env for member in self._new.envs]

    def reset_wait(self) -> Any:
        return self._new.reset()[0]

    def step_wait(self) -> _Step:
        return self._old_step(*self._new.step(self._actions))


class AsyncVectorEnv(_OnGymnasium):
    def __init__(
        self,
        env_fns: Any,
        observation_space: Any = None,
        action_space: Any = None,
        shared_memory: bool = True,
        copy: bool = True,
        context: str | None = None,
        daemon: bool = True,
    ) -> None:
        keywords = {"shared_memory": shared_memory, "copy": copy, "context": context, "daemon": daemon}
        super().__init__(gymnasium.vector.AsyncVectorEnv, env_fns, (observation_space, action_space), **keywords)
        self.processes, self.parent_pipes = self._new.processes, self._new.parent_pipes

    def reset_async(self) -> None:
        self._new.reset_async()

    def reset_wait(self, timeout: float | None = None) -> Any:
        return self._new.reset_wait(timeout)[0]

    def step_async(self, actions: Any) -> None:
        self._new.step_async(actions)

    def step_wait(self, timeout: float | None = None) -> _Step:
        return self._old_step(*self._new.step_wait(timeout))


def make(id: str, num_envs: int = 1, asynchronous: bool = True, wrappers: Any = None, **keywords: Any) -> VectorEnv:
    def make_one() -> Any:
        env = registration.make(id, **keywords)
        for wrapper in [wrappers] if callable(wrappers) else wrappers or ():
            env = wrapper(env)
        return env

    return (AsyncVectorEnv if asynchronous else SyncVectorEnv)([make_one] * num_envs)
