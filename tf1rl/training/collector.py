"""Several environments that step together, and whose open episodes can be saved without pickling them."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from tf1rl.envs.atari import LIFE_LOST
from tf1rl.envs.making import Env
from tf1rl.envs.spaces import ActionCodec, ObservationCodec
from tf1rl.errors import EnvironmentFailed, Error, RunFailed
from tf1rl.workers.env_workers import Workers

LONGEST_REPLAYED_EPISODE = 100_000


class Step(NamedTuple):
    """One row for each environment. Where an episode ended, ``next_observation`` is its last, not the reset's."""

    observation: np.ndarray
    action: np.ndarray
    reward: Any
    terminated: Any
    truncated: Any
    next_observation: np.ndarray


@dataclass
class Episode:
    """An episode so far. Its seed and its actions are enough to bring a deterministic environment back to it."""

    seed: int
    length: int = 0
    reward: float = 0.0
    actions: list[Any] = field(default_factory=list)


class EnvGroup:
    """Steps its environments and resets them itself, each episode with a seed from ``rng``."""

    def __init__(
        self,
        envs: Sequence[Env] | Workers,
        observation_codec: ObservationCodec,
        action_codec: ActionCodec,
        rng: np.random.Generator,
        clip_rewards: bool = False,
    ) -> None:
        self.envs = envs.envs if isinstance(envs, Workers) else envs
        self._step_ahead = envs.step_ahead if isinstance(envs, Workers) else None
        self._observation_codec, self._action_codec = observation_codec, action_codec
        self._rng, self._clip_rewards = rng, clip_rewards
        self._episodes: list[Episode] = []
        self.observations = np.zeros((len(self.envs), *observation_codec.shape), observation_codec.dtype)
        self.finished: list[Episode] = []
        """Episodes that have ended, for whoever logs them to take."""

    @property
    def has_started(self) -> bool:
        return bool(self._episodes)

    def start(self) -> None:
        self._episodes = [self._begin_episode(index) for index in range(len(self.envs))]

    def at_episode_start(self) -> list[bool]:
        return [not episode.length for episode in self._episodes]

    def step(self, actions: np.ndarray) -> Step:
        """The hottest code in tf1rl. It keeps to Python's own lists and floats, as each NumPy call costs much more."""
        observations, codec = self.observations, self._observation_codec
        reached = np.empty(observations.shape, codec.dtype)
        rewards, terminations, truncations, ended = [], [], [], []
        decoded = self._action_codec.decode_each(actions)
        if self._step_ahead is not None:
            try:
                self._step_ahead(decoded)
            except Exception as error:
                raise EnvironmentFailed.in_method("step", error) from error
        for index, action in enumerate(actions.tolist()):
            try:
                observation, reward, terminated, truncated, info = self.envs[index].step(decoded[index])
                reached[index] = codec.encode(observation) if codec.is_packed else observation
                reward = float(reward.item() if type(reward) is np.ndarray else reward)
            except (Exception, SystemExit) as error:
                raise EnvironmentFailed.in_method("step", error) from error
            if not math.isfinite(reward):
                raise RunFailed(f"The environment gave the reward {reward}.")
            episode = self._episodes[index]
            episode.length += 1
            episode.reward += reward
            if episode.length <= LONGEST_REPLAYED_EPISODE:
                episode.actions.append(action)
            if terminated or truncated:
                ended.append(index)
            elif info and info.get(LIFE_LOST):
                terminated = True
            rewards.append((reward > 0) - (reward < 0) if self._clip_rewards else reward)
            terminations.append(bool(terminated))
            truncations.append(bool(truncated) and not terminated)
        _require_finite(reached)
        self.observations = reached.copy() if ended else reached
        for index in ended:
            self._restart(index)
        return Step(observations, actions, rewards, terminations, truncations, reached)

    def get_state(self) -> dict[str, Any]:
        codec = self._action_codec
        episodes = [
            {**vars(episode), "actions": np.array(episode.actions, codec.dtype).reshape(-1, *codec.shape)}
            for episode in self._episodes
        ]
        return {"rng": self._rng.bit_generator.state, "observations": self.observations, "episodes": episodes}

    def set_state(self, state: Mapping[str, Any]) -> None:
        """Take the records of the open episodes. The environments themselves wait for ``reenter_episodes``."""
        self._rng.bit_generator.state = state["rng"]
        self.observations = np.array(state["observations"])
        self._episodes = [Episode(**{**saved, "actions": list(saved["actions"])}) for saved in state["episodes"]]

    def reenter_episodes(self, replay: bool) -> dict[int, str]:
        """Bring each environment back into its open episode. Where that fails, end the episode and give the reason."""
        reasons = {}
        self.observations = self.observations.copy()
        for index, episode in enumerate(self._episodes):
            if not replay:
                reasons[index] = "replay_episodes is off"
            elif episode.length > LONGEST_REPLAYED_EPISODE:
                reasons[index] = f"it is longer than {LONGEST_REPLAYED_EPISODE:,} steps"
            elif not self._replays(index, episode):
                reasons[index] = "the same seed and actions led somewhere else"
            if index in reasons:
                self._restart(index)
        return reasons

    def _replays(self, index: int, episode: Episode) -> bool:
        env, total = self.envs[index], 0.0
        observation = self._reset(index, episode.seed)
        actions = np.array(episode.actions, self._action_codec.dtype).reshape(-1, *self._action_codec.shape)
        try:
            for action in self._action_codec.decode_each(actions) if episode.length else ():
                raw, reward, terminated, truncated, _ = env.step(action)
                if terminated or truncated:
                    return False
                observation, total = self._encoded(raw), total + float(np.asarray(reward).item())
        except (Exception, SystemExit) as error:
            raise EnvironmentFailed.in_method("step", error) from error
        return total == episode.reward and np.array_equal(observation, self.observations[index])

    def _restart(self, index: int) -> None:
        if self._episodes[index].length:
            self.finished.append(self._episodes[index])
        self._episodes[index] = self._begin_episode(index)

    def _begin_episode(self, index: int) -> Episode:
        episode = Episode(seed=int(self._rng.integers(2**31)))
        self.observations[index] = self._reset(index, episode.seed)
        return episode

    def _reset(self, index: int, seed: int) -> np.ndarray:
        try:
            observation = self._encoded(self.envs[index].reset(seed=seed)[0])
        except (Exception, SystemExit) as error:
            raise EnvironmentFailed.in_method("reset", error) from error
        if observation.shape != (declared := self._observation_codec.shape):
            raise Error(f"The environment declares observations of shape {declared}, but gave {observation.shape}.")
        _require_finite(observation)
        return observation

    def _encoded(self, observation: Any) -> np.ndarray:
        return np.array(self._observation_codec.encode(observation), self._observation_codec.dtype)


def _require_finite(observations: np.ndarray) -> None:
    # A ReLU can turn NaN into 0, and then no loss would ever show it. A sum is only a quick first look.
    if observations.dtype.kind != "f":
        return
    total = sum(observations.ravel().tolist()) if observations.size < 32 else np.vdot(observations, observations)
    if not math.isfinite(total) and not np.isfinite(observations).all():
        raise RunFailed("The environment gave an observation that holds NaN or infinity.")
