"""Storing each frame of an image observation once."""

import numpy as np

from tf1rl.replay.ring import Layout, Ring

# Each episode's first frame comes on top of its steps' frames. With shorter episodes, old steps leave early.
_SHORTEST_TYPICAL_EPISODE = 33


class FrameStore:
    """Turns observations, which are ``stack`` frames side by side on the last axis, into frame numbers and back.

    Frames are shared only where they are equal, so observations that are not really stacks come back right too.
    """

    def __init__(self, steps: int, shape: tuple[int, ...], stack: int, n_envs: int) -> None:
        self._stack = stack
        self.ring = Ring(self.frames_needed(steps, stack, n_envs), self.layout(shape, stack))
        self._frames = self.ring.columns["frame"]
        self.latest = np.full((n_envs, stack), -1, np.int64)
        """The frames of each environment's last observation."""
        self._latest_observations: np.ndarray | None = None
        self._channels = shape[-1] // stack
        # Which bytes of a flat observation must equal those one frame further on in the observation before.
        self._is_carried_over = (np.indices(shape)[-1] < shape[-1] - self._channels).ravel()[: -self._channels]

    @staticmethod
    def frames_needed(steps: int, stack: int, n_envs: int) -> int:
        return steps + steps // _SHORTEST_TYPICAL_EPISODE + 4 * stack * n_envs

    @staticmethod
    def layout(shape: tuple[int, ...], stack: int) -> Layout:
        return {"frame": ((*shape[:-1], shape[-1] // stack), np.uint8)}

    def add(self, observations: np.ndarray, next_observations: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The frame numbers of one step of every environment."""
        numbers = np.empty_like(self.latest)
        for env, (observation, next_observation) in enumerate(zip(observations, next_observations, strict=True)):
            latest = self.latest[env].tolist()
            if self._is_recent(min(latest)) and self._adds_one_frame(env, observation, next_observation):
                numbers[env], self.latest[env] = latest, [*latest[1:], self.ring.end]
                self.ring.append({"frame": next_observation[None, ..., -self._channels :]}, 1)
            else:
                numbers[env] = self._number(observation, self.latest[env])
                self.latest[env] = self._number(next_observation, numbers[env, 1:])
        self._latest_observations = next_observations.copy()
        return numbers, self.latest

    def set_latest(self, numbers: np.ndarray) -> None:
        self.latest = np.array(numbers)
        self._latest_observations = self.observations(self.latest)

    def observations(self, numbers: np.ndarray) -> np.ndarray:
        return np.concatenate([self._frames[slots] for slots in (numbers % self.ring.capacity).T], axis=-1)

    def _adds_one_frame(self, env: int, observation: np.ndarray, next_observation: np.ndarray) -> bool:
        """Whether this is the usual step, which adds one frame. Whole arrays compare much faster than their frames."""
        if self._latest_observations is None or not np.array_equal(observation, self._latest_observations[env]):
            return False
        differs = next_observation.ravel()[: -self._channels] != observation.ravel()[self._channels :]
        return not (differs & self._is_carried_over).any()

    def _number(self, observation: np.ndarray, expected: np.ndarray) -> list[int]:
        """Number an observation's frames, storing each that is neither the expected one nor a repeat."""
        numbers: list[int] = []
        for place, frame in enumerate(np.split(observation, self._stack, axis=-1)):
            candidates = [*expected[place : place + 1], *numbers[-1:]]
            known = next((number for number in candidates if self._holds(number, frame)), None)
            if known is None:
                known = self.ring.end
                self.ring.append({"frame": frame[None]}, 1)
            numbers.append(known)
        return numbers

    def _holds(self, number: int, frame: np.ndarray) -> bool:
        return self._is_recent(number) and np.array_equal(self._frames[number % self.ring.capacity], frame)

    def _is_recent(self, number: int) -> bool:
        """Only such a frame is shared, or the newest steps could depend on the oldest frame."""
        return number >= max(0, self.ring.end - self.latest.size * 2)
