"""Replay of windows of consecutive steps, for recurrent networks."""

from typing import Any, NamedTuple

import numpy as np

from tf1rl.errors import InvalidValue
from tf1rl.replay.uniform import UniformReplay


class Windows(NamedTuple):
    """A batch of windows, each within one episode. The fields are arrays, or in an agent's ``batch`` tensors.

    ``observation`` and ``resets`` have ``burn_in + window_size + n_step`` steps, and the others the ``window_size``
    trained ones. A step's target is ``reward + discount * value[bootstrap]``, with the values of all observations.
    """

    observation: Any
    resets: Any
    """Where a state must start from zeros: on padding before an episode's first step, and on that step."""
    action: Any
    reward: Any
    discount: Any
    bootstrap: Any
    mask: Any
    """1 for a real step, and 0 for padding after an episode's last."""


class SequenceReplay(UniformReplay):
    """A ``UniformReplay`` that also samples windows of consecutive steps, each from a uniformly drawn first step.

    The other arguments are those of ``UniformReplay``.
    """

    def __init__(self, *args: Any, window_size: int = 8, burn_in: int = 0, **kwargs: Any) -> None:
        if window_size < 1 or burn_in < 0:
            raise InvalidValue("A sequence replay needs a window_size of at least 1, and a burn_in of at least 0.")
        super().__init__(*args, **kwargs)
        self._window_size, self._burn_in, self._joins_steps = window_size, burn_in, True

    def sample_windows(self, batch_size: int, rng: np.random.Generator) -> Windows:
        """``batch_size`` windows of consecutive steps."""
        return self.windows_at(self._random_slots(batch_size, rng))

    def windows_at(self, firsts: np.ndarray) -> Windows:
        rows, size, burn_in = self._rows, self._window_size, self._burn_in
        available = self._following(firsts, size + self._n_step)[1].sum(axis=1, keepdims=True)
        earlier = self._steps_before(firsts)
        # Padding repeats the nearest real frame, so that a batch norm sees nothing strange.
        times = np.arange(-burn_in, size + self._n_step)
        slots = (firsts[:, None] + times.clip(-earlier, available - 1) * self._n_envs) % rows.capacity
        stored = rows.columns["observation"][slots]
        stored[times >= available] = rows.columns["next_observation"][slots[times >= available]]
        if self._frames is not None:
            flat = self._frames.observations(stored.reshape(slots.size, -1))
            stored = flat.reshape(*slots.shape, *flat.shape[1:])

        trained = slots[:, burn_in : burn_in + size]
        last, reward, decay = (column.reshape(trained.shape) for column in self._n_step_returns(trained.ravel()))
        return Windows(
            observation=stored,
            resets=times <= -earlier,
            action=rows.columns["action"][trained],
            reward=reward,
            discount=~rows.columns["terminated"][last] * decay,
            bootstrap=(burn_in + np.minimum(np.arange(size) + self._n_step, available)).astype(np.int32),
            mask=(np.arange(size) < available).astype(np.float32),
        )

    def _steps_before(self, slots: np.ndarray) -> np.ndarray:
        """How many of the ``burn_in`` steps before each slot are still held, and lie within its episode."""
        rows, offsets = self._rows, np.arange(self._burn_in) * self._n_envs
        rows_before = (slots - self._start) % rows.capacity
        follows = rows.columns["continues"][(slots[:, None] - offsets) % rows.capacity]
        is_held = offsets + self._n_envs <= rows_before[:, None]
        return np.logical_and.accumulate(follows & is_held, axis=1).sum(axis=1, keepdims=True)
