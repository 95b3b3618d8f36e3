"""A policy that was trained on stacks of frames, made to take an environment's single frames."""

import dataclasses
import math

import numpy as np
import tensorflow.compat.v1 as tf
from gymnasium import spaces

from tf1rl.envs.spaces import Space, fits, shape_of
from tf1rl.readers.contents import Heads, OldPolicy
from tf1rl.readers.memory import Memory

MOST_FRAMES = 256
_NO_BOUND = 1e30


def keeping_its_stack(policy: OldPolicy, frame: Space) -> OldPolicy:
    """The policy itself, unless its input is several such frames. The newest is last, and empty places are zero."""
    stack = policy.observation_space
    if not (isinstance(stack, spaces.Box) and isinstance(frame, spaces.Box) and frame.shape) or fits(stack, frame):
        return policy
    count = math.prod(stack.shape) // math.prod(frame.shape)
    if not 1 < count <= MOST_FRAMES or (axis := _stacking_axis(stack, frame, count)) is None:
        return policy
    shape = shape_of(frame)
    empty = np.zeros(shape, np.float32) if policy.empty_frame is None else policy.empty_frame.reshape(shape)

    def build(newest: tf.Tensor, memory: Memory) -> Heads:
        older = [memory.take(*shape) for _ in range(count - 1)]
        for part, value in zip(older, [*older[1:], newest - empty], strict=True):
            memory.keep(part, value)
        joined = tf.concat([*(part + empty for part in older), newest], axis)
        return policy.build(tf.reshape(joined, [-1, *stack.shape]), memory)

    note = f"it takes {count} of the environment's observations at once, so it keeps a stack, with the newest last."
    return dataclasses.replace(
        policy,
        observation_space=frame,
        build=build,
        layers=[f"input: a stack of {count} frames", *policy.layers],
        notes=[*policy.notes, note],
        blueprint=None,
        is_size_assumed=False,
    )


def _stacking_axis(stack: spaces.Box, frame: spaces.Box, count: int) -> int | None:
    """VecFrameStack joins frames on their last axis, and keras-rl and recurrent windows on a new first one."""

    def has_shape(*shape: int) -> bool:
        return fits(stack, spaces.Box(0, 1, shape))

    if has_shape(*frame.shape[:-1], frame.shape[-1] * count):
        axis = len(frame.shape)
    elif has_shape(count, *frame.shape):
        axis = 1
    else:
        return None
    # VecFrameStack repeats each bound, and other wrappers the whole row. A task's versions differ in which are finite.
    bounds = frame.low, frame.high
    repeated = [np.repeat(bound, count, -1) for bound in bounds]
    tiled = [np.concatenate([bound] * count, axis - 1) for bound in bounds]
    return axis if any(_agree(stack.low, low) and _agree(stack.high, high) for low, high in (repeated, tiled)) else None


def _agree(first: np.ndarray, second: np.ndarray) -> bool:
    first, second = (bound.ravel().astype(np.float64) for bound in (first, second))
    are_finite = (np.abs(first) < _NO_BOUND) & (np.abs(second) < _NO_BOUND)
    return bool(np.allclose(first[are_finite], second[are_finite], rtol=1e-3))
