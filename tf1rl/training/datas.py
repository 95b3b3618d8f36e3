"""Checking the arrays that a user hands to ``train``."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from tf1rl.envs.spaces import ActionCodec, ObservationCodec
from tf1rl.errors import InvalidValue
from tf1rl.system.settings import read_count


def read_datas(
    datas: Sequence[Any], names: Sequence[str], observation_codec: ObservationCodec, action_codec: ActionCodec
) -> list[np.ndarray]:
    """The columns ``(s, a, r, flags..., next_s)`` in the types and shapes that the graph takes."""
    if len(datas) != len(names):
        raise InvalidValue(f"datas must be the {len(names)} arrays ({', '.join(names)}), but has {len(datas)} entries.")
    observations, actions, rewards, *flags, next_observations = datas
    columns = [
        observation_codec.encode_batch(observations),
        action_codec.encode_batch(actions),
        np.asarray(rewards, np.float32).ravel(),
        *(np.asarray(flag, bool).ravel() for flag in flags),
        observation_codec.encode_batch(next_observations),
    ]
    lengths = {name: len(column) for name, column in zip(names, columns, strict=True)}
    if len(set(lengths.values())) > 1 or not len(columns[0]):
        raise InvalidValue(f"The arrays of datas must have one length, above 0, but have {lengths}.")
    for name, column in zip(names, columns, strict=True):
        if column.dtype.kind == "f" and not np.isfinite(column).all():
            raise InvalidValue(
                f"{name} in datas holds NaN or infinity, in row {np.argwhere(~np.isfinite(column))[0, 0]}."
            )
    return columns


def jumps(observations: np.ndarray, next_observations: np.ndarray) -> np.ndarray:
    """Which rows do not lead to the next, as between two environments' data. No return or window may cross there."""
    differs = (next_observations[:-1] != observations[1:]).reshape(-1, observations[0].size)
    return np.append(differs.any(axis=1), False)


def read_passes(training_epoches: Any, batch_size: Any) -> tuple[int, int]:
    return read_count("training_epoches", training_epoches, least=1), read_count("batch_size", batch_size, least=1)
