"""``baselines.deepq.replay_buffer``, on tf1rl's replays."""

import functools
import random
from typing import Any

import numpy as np

from tf1rl import replay
from tf1rl.replay.ring import Ring


class ReplayBuffer:
    """It takes its shapes and types from the first transition, and stores the frames of ``LazyFrames`` once."""

    def __init__(self, size: int) -> None:
        self._maxsize, self._rng = int(size), np.random.default_rng(random.getrandbits(64))
        self._replay: Any = None

    def __len__(self) -> int:
        return 0 if self._replay is None else len(self._replay)

    def add(self, obs_t: Any, action: Any, reward: Any, obs_tp1: Any, done: Any) -> None:
        rows = [np.asarray(value)[None] for value in (obs_t, action, obs_tp1)]
        if self._replay is None:
            observation, first_action, reached = (row[0] for row in rows)
            frames = getattr(obs_t, "_frames", None)  # of baselines' LazyFrames, or a script's own copy of that class
            stack = len(frames) if frames is not None and observation.dtype == np.uint8 else None
            types = {"observation_dtype": np.result_type(observation, reached), "action_dtype": first_action.dtype}
            self._replay = self._make(observation.shape, first_action.shape, gamma=1, frame_stack=stack, **types)
        self._widen_for(rows)
        self._replay.add(rows[0], rows[1], np.ravel(reward), np.ravel(done), [False], rows[2])

    def sample(self, batch_size: int) -> tuple[Any, ...]:
        return _old_columns(self._filled().sample(batch_size, self._rng))

    def _make(self, *shapes: Any, **keywords: Any) -> Any:
        return replay.UniformReplay(self._maxsize, *shapes, **keywords)

    def _filled(self) -> Any:
        if self._replay is None:
            raise ValueError("This replay buffer is empty.")
        return self._replay

    @functools.cached_property
    def _widenable_rows(self) -> Ring | None:
        """The replay's own rows, unless it stores frames. Cached, as ``get_state`` updates a prioritised one's tree."""
        state = self._replay.get_state()
        return None if "frames" in state else state["rows"]

    def _widen_for(self, rows: list[np.ndarray]) -> None:
        """A first action of 0 must not make whole numbers of all later ones."""
        if (ring := self._widenable_rows) is None:
            return
        for name, row in zip(("observation", "action", "next_observation"), rows, strict=True):
            stored = ring.columns[name].dtype
            if not np.can_cast(row.dtype, stored):
                ring.retype(name, np.result_type(row, stored))


class PrioritizedReplayBuffer(ReplayBuffer):
    def __init__(self, size: int, alpha: float) -> None:
        super().__init__(size)
        self._alpha = alpha

    def sample(self, batch_size: int, beta: float) -> tuple[Any, ...]:  # type: ignore[override]
        sample = self._filled().sample(batch_size, self._rng, beta)
        # baselines scales the weights by the largest in the whole buffer, and tf1rl by the largest in the batch.
        priorities = self._replay.get_state()["priorities"]
        weights = (priorities.min(where=priorities > 0, initial=np.inf) / priorities[sample.slot]) ** beta
        return *_old_columns(sample), weights, sample.slot.tolist()

    def update_priorities(self, idxes: Any, priorities: Any) -> None:
        if np.min(priorities) <= 0:
            raise ValueError("A priority must be above 0.")
        self._filled().update_priorities(np.asarray(idxes), np.ravel(priorities))

    def _make(self, *shapes: Any, **keywords: Any) -> Any:
        return replay.PrioritizedReplay(self._maxsize, *shapes, alpha=self._alpha, epsilon=0, **keywords)


def _old_columns(sample: replay.Sample) -> tuple[np.ndarray, ...]:
    return (
        sample.observation,
        sample.action,
        sample.reward.astype(float),
        sample.next_observation,
        1.0 - sample.discount,
    )
