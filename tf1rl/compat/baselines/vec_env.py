"""``baselines.common.vec_env``: environments that step together, and reset themselves when they are done."""

import functools
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from tf1rl.compat.baselines import helpers, monitor, names
from tf1rl.compat.gym import registration, spaces, window
from tf1rl.workers import env_workers

_Step = tuple[Any, np.ndarray, np.ndarray, Any]


class VecEnv(ABC):
    closed = False
    metadata: Any = {"render.modes": ["human", "rgb_array"]}  # noqa: RUF012  (a subclass replaces it)

    def __init__(self, num_envs: int, observation_space: Any, action_space: Any) -> None:
        self.num_envs, self.observation_space, self.action_space = num_envs, observation_space, action_space

    @abstractmethod
    def reset(self) -> Any: ...

    @abstractmethod
    def step_async(self, actions: Any) -> None: ...

    @abstractmethod
    def step_wait(self) -> _Step: ...

    def step(self, actions: Any) -> _Step:
        self.step_async(actions)
        return self.step_wait()

    def get_images(self) -> Sequence[np.ndarray]:
        raise NotImplementedError(f"{type(self).__name__} has no get_images.")

    def render(self, mode: str = "human") -> Any:
        def side_by_side() -> np.ndarray:
            return np.concatenate(self.get_images(), axis=1)

        return (
            vars(self).setdefault("_window", window.Window()).show(side_by_side) if mode == "human" else side_by_side()
        )

    def close_extras(self) -> None:  # noqa: B027  (a subclass may have nothing to close)
        pass

    def close(self) -> None:
        if not self.closed:
            self.close_extras()
        self.closed = True

    @property
    def unwrapped(self) -> Any:
        return self.venv.unwrapped if isinstance(self, VecEnvWrapper) else self


class _Group:
    """Some environments, in this process or in a worker."""

    def __init__(self, makers: Sequence[Callable[[], Any]]) -> None:
        self._makers, self._own_ids = makers, registration.own_specs()

    @functools.cached_property
    def envs(self) -> list[Any]:
        registration.registry.env_specs.update(self._own_ids)  # a worker has not run the script's calls of register
        return [make() for make in self._makers]

    def call(self, method: str, actions: Sequence[Any] = ()) -> list[Any]:
        if method == "step":
            return [self._step(env, action) for env, action in zip(self.envs, actions, strict=True)]
        if method == "describe":
            return [(env.observation_space, env.action_space, env.spec) for env in self.envs]
        return [env.reset() if method == "reset" else env.render(mode="rgb_array") for env in self.envs]

    def answer(self, request: Any) -> list[Any]:
        try:
            return self.call(*request)
        except Exception as error:
            return [env_workers.WorkerFailure.of(error)]

    def close(self) -> None:
        for env in vars(self).get("envs", ()):
            env.close()

    @staticmethod
    def _step(env: Any, action: Any) -> _Step:
        observation, reward, done, info = env.step(action)
        return env.reset() if done else observation, reward, done, info


class DummyVecEnv(VecEnv):
    def __init__(self, env_fns: Sequence[Callable[[], Any]]) -> None:
        self._connect(list(env_fns))
        described = self._call("describe")
        *shared_spaces, self.spec = described[0]
        super().__init__(len(described), *shared_spaces)

    def reset(self) -> Any:
        return _stacked(self._call("reset"), self.observation_space)

    def step_async(self, actions: Any) -> None:
        is_batch = (isinstance(actions, list | tuple) or np.ndim(actions)) and len(actions) == self.num_envs
        if not is_batch and self.num_envs > 1:
            raise ValueError(f"{self.num_envs} environments need as many actions, but got {actions}.")
        self._actions = actions if is_batch else [actions]

    def step_wait(self) -> _Step:
        observations, rewards, dones, infos = zip(*self._call("step", self._actions), strict=True)
        observed = _stacked(observations, self.observation_space)
        return observed, np.array(rewards, np.float32).ravel(), np.array(dones, bool), list(infos)

    def get_images(self) -> Sequence[np.ndarray]:
        return self._call("render")

    def close_extras(self) -> None:
        self._group.close()

    def _connect(self, makers: list[Callable[[], Any]]) -> None:
        self._group = _Group(makers)
        self.envs = self._group.envs

    def _call(self, method: str, actions: Sequence[Any] = ()) -> list[Any]:
        return self._group.call(method, actions)


class SubprocVecEnv(DummyVecEnv):
    """Each ``in_series`` environments share a process, which is always a new Python."""

    def __init__(self, env_fns: Sequence[Any], spaces: Any = None, context: Any = None, in_series: int = 1) -> None:
        self._in_series = in_series
        super().__init__(env_fns)

    def close_extras(self) -> None:
        for _, process in self._processes:
            process.close()

    def _connect(self, makers: list[Callable[[], Any]]) -> None:
        shares = [slice(first, first + self._in_series) for first in range(0, len(makers), self._in_series)]
        self._processes = [(share, env_workers.Process(_Group(makers[share]))) for share in shares]

    def _call(self, method: str, actions: Sequence[Any] = ()) -> list[Any]:
        for share, process in self._processes:
            process.send([method, actions[share]])
        answers = [answer for _, process in self._processes for answer in process.receive()]
        if failures := [answer for answer in answers if isinstance(answer, env_workers.WorkerFailure)]:
            raise failures[0]
        return answers


ShmemVecEnv = SubprocVecEnv


class VecEnvWrapper(VecEnv):
    def __init__(self, venv: Any, observation_space: Any = None, action_space: Any = None) -> None:
        self.venv = venv
        super().__init__(
            venv.num_envs,
            venv.observation_space if observation_space is None else observation_space,
            venv.action_space if action_space is None else action_space,
        )

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name == "venv":
            raise AttributeError(name)
        return getattr(self.venv, name)

    def step_async(self, actions: Any) -> None:
        self.venv.step_async(actions)

    def get_images(self) -> Sequence[np.ndarray]:
        return self.venv.get_images()

    def close(self) -> None:
        self.venv.close()


class VecEnvObservationWrapper(VecEnvWrapper):
    @abstractmethod
    def process(self, obs: Any) -> Any: ...

    def reset(self) -> Any:
        return self.process(self.venv.reset())

    def step_wait(self) -> _Step:
        observations, rewards, dones, infos = self.venv.step_wait()
        return self.process(observations), rewards, dones, infos


class VecExtractDictObs(VecEnvObservationWrapper):
    def __init__(self, venv: Any, key: Any) -> None:
        super().__init__(venv, venv.observation_space.spaces[key])
        self.key = key

    def process(self, obs: Any) -> Any:
        return obs[self.key]


class VecFrameStack(VecEnvWrapper):
    def __init__(self, venv: Any, nstack: int) -> None:
        space = venv.observation_space
        low, high = (np.repeat(bound, nstack, axis=-1) for bound in (space.low, space.high))
        super().__init__(venv, spaces.Box(low, high, dtype=space.dtype))
        self.nstack, self.stackedobs = nstack, np.zeros((venv.num_envs, *low.shape), space.dtype)

    def reset(self) -> Any:
        return self._pushed(self.venv.reset(), np.ones(self.num_envs, bool))

    def step_wait(self) -> _Step:
        observations, rewards, dones, infos = self.venv.step_wait()
        return self._pushed(observations, dones), rewards, dones, infos

    def _pushed(self, frames: np.ndarray, are_first: np.ndarray) -> np.ndarray:
        older = self.stackedobs[..., frames.shape[-1] :].copy()
        older[np.asarray(are_first, bool)] = 0
        self.stackedobs = np.concatenate([older, frames], axis=-1, dtype=older.dtype)
        return self.stackedobs


class VecNormalize(VecEnvWrapper):
    def __init__(
        self,
        venv: Any,
        ob: bool = True,
        ret: bool = True,
        clipob: float = 10.0,
        cliprew: float = 10.0,
        gamma: float = 0.99,
        epsilon: float = 1e-8,
        use_tf: bool = False,
    ) -> None:
        if use_tf:
            raise NotImplementedError(names.lacking("VecNormalize(use_tf=True)"))
        super().__init__(venv)
        self.ob_rms = helpers.RunningMeanStd(shape=self.observation_space.shape) if ob else None
        self.ret_rms = helpers.RunningMeanStd() if ret else None
        self.clipob, self.cliprew, self.gamma, self.epsilon = clipob, cliprew, gamma, epsilon
        self.ret = np.zeros(self.num_envs)

    def reset(self) -> Any:
        self.ret = np.zeros(self.num_envs)
        return self._obfilt(self.venv.reset())

    def step_wait(self) -> _Step:
        observations, rewards, dones, infos = self.venv.step_wait()
        self.ret = self.gamma * self.ret + rewards
        if self.ret_rms is not None:
            self.ret_rms.update(self.ret)
            rewards = (rewards / np.sqrt(self.ret_rms.var + self.epsilon)).clip(-self.cliprew, self.cliprew)
        self.ret[dones] = 0
        return self._obfilt(observations), rewards, dones, infos

    def _obfilt(self, obs: np.ndarray) -> np.ndarray:
        if self.ob_rms is None:
            return obs
        self.ob_rms.update(obs)
        return ((obs - self.ob_rms.mean) / np.sqrt(self.ob_rms.var + self.epsilon)).clip(-self.clipob, self.clipob)


class VecMonitor(VecEnvWrapper):
    def __init__(self, venv: Any, filename: Any = None, keep_buf: int = 0, info_keywords: Sequence[str] = ()) -> None:
        super().__init__(venv)
        self.tstart, self.epcount, self.info_keywords, self._keep = time.time(), 0, info_keywords, keep_buf
        self.results_writer = filename and monitor.ResultsWriter(filename, {"t_start": self.tstart}, info_keywords)
        self.epret_buf, self.eplen_buf = list[float](), list[int]()

    def reset(self) -> Any:
        self.eprets, self.eplens = np.zeros(self.num_envs), np.zeros(self.num_envs, int)
        return self.venv.reset()

    def step_wait(self) -> _Step:
        observations, rewards, dones, infos = self.venv.step_wait()
        self.eprets, self.eplens, infos = self.eprets + rewards, self.eplens + 1, list(infos)
        for env in np.flatnonzero(dones):
            episode = {
                "r": self.eprets[env].item(),
                "l": self.eplens[env].item(),
                "t": round(time.time() - self.tstart, 6),
            }
            infos[env] = {**infos[env], "episode": episode | {key: infos[env][key] for key in self.info_keywords}}
            if self.results_writer:
                self.results_writer.write_row(infos[env]["episode"])
            if self._keep:
                self.epret_buf = [*self.epret_buf, episode["r"]][-self._keep :]
                self.eplen_buf = [*self.eplen_buf, episode["l"]][-self._keep :]
            self.eprets[env], self.eplens[env], self.epcount = 0, 0, self.epcount + 1
        return observations, rewards, dones, infos


def _stacked(observations: Sequence[Any], space: Any) -> Any:
    """The space only gives the types, since environments often observe more or less than they declare."""
    parts, first = getattr(space, "spaces", space), observations[0]
    if isinstance(first, Mapping):
        parts = parts if isinstance(parts, Mapping) else {}
        return {key: _stacked([each[key] for each in observations], parts.get(key)) for key in first}
    if isinstance(parts, tuple | list) and len({np.shape(part) for part in first}) > 1:  # which no array holds
        return {place: _stacked([each[place] for each in observations], part) for place, part in enumerate(parts)}
    return np.array(observations, getattr(space, "dtype", None))
