"""The wrappers of observations."""

import copy
import zlib
from collections import OrderedDict, deque
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium.wrappers.utils import RunningMeanStd

from tf1rl.compat.gym import core, spaces
from tf1rl.compat.gym.utils.extras import imported

STATE_KEY = "state"

_Step = tuple[Any, Any, Any, dict[str, Any]]


class FlattenObservation(core.ObservationWrapper):
    def __init__(self, env: Any) -> None:
        super().__init__(env)
        self.observation_space = spaces.Box(-np.inf, np.inf, (spaces.flatdim(env.observation_space),))

    def observation(self, observation: Any) -> Any:
        return spaces.flatten(self.env.observation_space, observation)


class FlattenDictWrapper(core.ObservationWrapper):
    """Joins some entries, in the order of ``dict_keys``, and keeps their precision."""

    def __init__(self, env: Any, dict_keys: Sequence[str]) -> None:
        super().__init__(env)
        self.dict_keys = dict_keys
        size = sum(spaces.flatdim(env.observation_space.spaces[key]) for key in dict_keys)
        self.observation_space = spaces.Box(-np.inf, np.inf, (size,))

    def observation(self, observation: Any) -> Any:
        return _joined(tuple(observation[key] for key in self.dict_keys))


def _joined(value: Any) -> np.ndarray:
    if isinstance(value, dict | tuple):
        return np.concatenate([_joined(part) for part in (value.values() if isinstance(value, dict) else value)])
    return np.ravel(value)


class FilterObservation(core.ObservationWrapper):
    def __init__(self, env: Any, filter_keys: Iterable[str] | None = None) -> None:
        super().__init__(env)
        assert isinstance(env.observation_space, spaces.Dict), "FilterObservation needs a Dict of observations."
        parts = env.observation_space.spaces
        self._filter_keys = tuple(parts if filter_keys is None else filter_keys)
        if unknown := [key for key in self._filter_keys if key not in parts]:
            raise ValueError(f"The filter_keys {unknown} are not among the observation's keys, {list(parts)}.")
        self.observation_space = spaces.Dict(copy.deepcopy(FilterObservation.observation(self, parts)))

    def observation(self, observation: Any) -> Any:
        return type(observation)((key, part) for key, part in observation.items() if key in self._filter_keys)


FilterObservationWrapper = FilterObservation


class TransformObservation(core.ObservationWrapper):
    def __init__(self, env: Any, f: Callable[[Any], Any]) -> None:
        super().__init__(env)
        self.f = f

    def observation(self, observation: Any) -> Any:
        return self.f(observation)


class NormalizeObservation(core.ObservationWrapper):
    def __init__(self, env: Any, epsilon: float = 1e-8) -> None:
        super().__init__(env)
        self.obs_rms = RunningMeanStd(shape=getattr(env, "single_observation_space", env.observation_space).shape)
        self.epsilon = epsilon

    def observation(self, observation: Any) -> Any:
        self.obs_rms.update(np.reshape(observation, (-1, *self.obs_rms.mean.shape)))
        return (observation - self.obs_rms.mean) / np.sqrt(self.obs_rms.var + self.epsilon)


class TimeAwareObservation(core.ObservationWrapper):
    def __init__(self, env: Any) -> None:
        super().__init__(env)
        inner, self.t = env.observation_space, 0
        self.observation_space = spaces.Box(np.append(inner.low, 0), np.append(inner.high, np.inf))

    def observation(self, observation: Any) -> Any:
        return np.append(observation, self.t)

    def reset(self, **keywords: Any) -> Any:
        self.t = 0
        return super().reset(**keywords)

    def step(self, action: Any) -> _Step:
        self.t += 1
        return super().step(action)


class GrayScaleObservation(core.ObservationWrapper):
    def __init__(self, env: Any, keep_dim: bool = False) -> None:
        super().__init__(env)
        *sides, channels = env.observation_space.shape
        assert (len(sides), channels) == (2, 3), f"GrayScaleObservation needs RGB, but got {env.observation_space}."
        self.keep_dim = keep_dim
        self.observation_space = spaces.Box(0, 255, (*sides, 1) if keep_dim else sides, np.uint8)

    def observation(self, observation: Any) -> Any:
        cv2 = imported("cv2", "atari")
        return cv2.cvtColor(observation, cv2.COLOR_RGB2GRAY).reshape(self.observation_space.shape)


class ResizeObservation(core.ObservationWrapper):
    def __init__(self, env: Any, shape: Any) -> None:
        super().__init__(env)
        self.shape = (shape, shape) if isinstance(shape, int) else tuple(shape)
        self.observation_space = spaces.Box(0, 255, self.shape + env.observation_space.shape[2:], np.uint8)

    def observation(self, observation: Any) -> Any:
        return np.atleast_3d(_resized(observation, *self.shape))


def _resized(image: np.ndarray, height: int, width: int) -> np.ndarray:
    cv2 = imported("cv2", "atari")
    return cv2.resize(image, (width, height), interpolation=cv2.INTER_AREA)


class LazyFrames:
    """Shares frames between stacks. It compresses with zlib, which needs no other package."""

    def __init__(self, frames: Sequence[Any], lz4_compress: bool = False) -> None:
        first = np.asarray(frames[0])
        self.frame_shape, self.shape, self.dtype = first.shape, (len(frames), *first.shape), first.dtype
        self.lz4_compress = lz4_compress
        self._frames = [zlib.compress(np.asarray(one).tobytes(), 1) for one in frames] if lz4_compress else frames

    def __array__(self, dtype: Any = None, copy: Any = None) -> np.ndarray:
        if not self.lz4_compress:
            return np.array(self._frames, dtype)
        joined = b"".join(map(zlib.decompress, self._frames))
        return np.array(np.frombuffer(joined, self.dtype).reshape(self.shape), dtype)

    def __len__(self) -> int:
        return len(self._frames)

    def __getitem__(self, index: Any) -> Any:
        return np.asarray(self)[index]

    def __eq__(self, other: Any) -> Any:
        return np.asarray(self) == other


class FrameStack(core.ObservationWrapper):
    def __init__(self, env: Any, num_stack: int, lz4_compress: bool = False) -> None:
        super().__init__(env)
        self.num_stack, self.lz4_compress, inner = num_stack, lz4_compress, env.observation_space
        self.frames: deque[Any] = deque(maxlen=num_stack)
        self.observation_space = spaces.Box(inner.low, inner.high, (num_stack, *inner.shape), inner.dtype)

    def observation(self, observation: Any) -> LazyFrames:
        self.frames.extend([observation] * (1 if self.frames else self.num_stack))
        return LazyFrames(list(self.frames), self.lz4_compress)

    def reset(self, **keywords: Any) -> Any:
        self.frames.clear()
        return super().reset(**keywords)


class PixelObservationWrapper(core.ObservationWrapper):
    def __init__(
        self,
        env: Any,
        pixels_only: bool = True,
        render_kwargs: Mapping[str, Any] | None = None,
        pixel_keys: Sequence[str] = ("pixels",),
    ) -> None:
        super().__init__(env)
        inner = env.observation_space
        if not isinstance(inner, spaces.Box | spaces.Dict):
            raise ValueError(f"PixelObservationWrapper needs a Box or a Dict of observations, but got {inner}.")
        self._pixels_only, self._observation_is_dict = pixels_only, isinstance(inner, spaces.Dict)
        self._render_kwargs = {key: {**(render_kwargs or {}).get(key, {}), "mode": "rgb_array"} for key in pixel_keys}
        parts = self._kept(getattr(inner, "spaces", inner))
        if taken := [key for key in pixel_keys if key in parts]:
            raise ValueError(f"The observation already has the keys {taken}.")
        for key, frame in self._frames().items():
            low, high = (-np.inf, np.inf) if frame.dtype.kind == "f" else (0, 255)
            parts[key] = spaces.Box(low, high, frame.shape, frame.dtype)
        self.observation_space = spaces.Dict(parts)

    def observation(self, observation: Any) -> Any:
        return self._kept(observation) | self._frames()

    def _kept(self, state: Any) -> OrderedDict[str, Any]:
        return OrderedDict({} if self._pixels_only else state if self._observation_is_dict else {STATE_KEY: state})

    def _frames(self) -> dict[str, np.ndarray]:
        return {key: self.env.render(**keywords) for key, keywords in self._render_kwargs.items()}


class AtariPreprocessing(core.Wrapper):
    def __init__(
        self,
        env: Any,
        noop_max: int = 30,
        frame_skip: int = 4,
        screen_size: int = 84,
        terminal_on_life_loss: bool = False,
        grayscale_obs: bool = True,
        scale_obs: bool = False,
        grayscale_newaxis: bool = False,
    ) -> None:
        super().__init__(env)
        assert frame_skip == 1 or env.unwrapped.frameskip == 1, "This skips frames, and so needs a NoFrameskip id."
        self.noop_max, self.frame_skip, self.screen_size = noop_max, frame_skip, screen_size
        self.terminal_on_life_loss, self.grayscale_obs, self.scale_obs = terminal_on_life_loss, grayscale_obs, scale_obs
        self.lives, self.game_over = 0, False
        shape = screen_size, screen_size, *((1,) * grayscale_newaxis if grayscale_obs else (3,))
        self.observation_space = spaces.Box(0, 1, shape) if scale_obs else spaces.Box(0, 255, shape, np.uint8)

    def reset(self, **keywords: Any) -> Any:
        self.env.reset(**keywords)
        for _ in range(self.unwrapped.np_random.randint(1, self.noop_max + 1) if self.noop_max else 0):
            if self.env.step(0)[2]:
                self.env.reset(**keywords)
        self.lives, self._pooled = self.ale.lives(), self._screen()
        return self._observed()

    def step(self, action: Any) -> _Step:
        total = 0.0
        for left in reversed(range(self.frame_skip)):
            _, reward, self.game_over, info = self.env.step(action)
            done = self.game_over or (self.terminal_on_life_loss and self.ale.lives() < self.lives)
            total, self.lives = total + reward, self.ale.lives()
            if done:
                break
            if left < 2:  # sprites flicker, so the last two frames are pooled
                is_second = left == 0 and self.frame_skip > 1
                self._pooled = np.maximum(self._pooled, self._screen()) if is_second else self._screen()
        return self._observed(), total, done, info

    def _screen(self) -> np.ndarray:
        return self.ale.getScreenGrayscale() if self.grayscale_obs else self.ale.getScreenRGB2()

    def _observed(self) -> np.ndarray:
        image = _resized(self._pooled, self.screen_size, self.screen_size).reshape(self.observation_space.shape)
        return image.astype(np.float32) / 255 if self.scale_obs else image
