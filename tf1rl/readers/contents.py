"""What every reader gives back."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import tensorflow.compat.v1 as tf

from tf1rl.checkpoints.restoring import Arrays
from tf1rl.envs.spaces import Space
from tf1rl.errors import DamagedFile, Error
from tf1rl.readers.blueprint import Blueprint
from tf1rl.system.files import shown

LARGEST_FILE = 2_000_000_000
"""In bytes: for a file, for what an archive unpacks to, and for all of a file's arrays."""


@dataclass(frozen=True)
class Hints:
    """What the user has said about a file. The spaces are those of the environment, if one was named."""

    input: str | None = None
    output: str | None = None
    activation: str | None = None
    observation_space: Space | None = None
    action_space: Space | None = None
    statistics: str | None = None
    """The file of stable-baselines' statistics, or ``none``."""

    def refuse(self, *names: str) -> None:
        """A hint that would change nothing must not look as if it had been followed."""
        if given := [name for name in names if getattr(self, name) is not None]:
            raise Error(f"--{given[0]} does not apply to this kind of file.")


class Heads(NamedTuple):
    """A Discrete action is an index, and any other a flat vector in the environment's units, not yet clipped."""

    action: tf.Tensor
    sample: tf.Tensor | None
    outputs: dict[str, tf.Tensor]


@dataclass
class OldPolicy:
    """The policy in a file. A bound that the file does not record is infinite."""

    observation_space: Space
    action_space: Space
    build: Callable[[tf.Tensor], Heads]
    """Builds it in the default graph, from constants, on a float32 batch of raw observations."""
    layers: list[str]
    """One line for each layer, for people to read."""
    notes: list[str] = field(default_factory=list)
    """What was chosen or assumed, as lower-case sentences. The user sees each one."""
    blueprint: Blueprint | None = None
    """The same network as plain layers, where it is that simple, for an agent to train on from."""
    env_id: str | None = None


@dataclass(frozen=True)
class Contents:
    """An opened file. Finding its policy is a second step, because that may take hints which the user lacks."""

    format: str
    variables: Arrays
    find_policy: Callable[[Hints], OldPolicy]
    algorithm: str | None = None
    step: int | None = None


class NeedsHint(Error):
    """The file does not record something that is needed. ``flags`` are one example of supplying it."""

    def __init__(self, message: str, *flags: str) -> None:
        super().__init__(message)
        self.flags = flags


def read_bytes(path: Path) -> bytes:
    """A file's content, unless it is empty, too large, or only a pointer to the real one."""
    size = path.stat().st_size
    if size > LARGEST_FILE:
        raise Error(f"{shown(path)} is larger than 2 GB, the limit for a checkpoint file.")
    content = path.read_bytes()
    if not content:
        raise DamagedFile(f"{shown(path)} is empty.")
    if content.startswith(b"version https://git-lfs"):
        raise DamagedFile(f"{shown(path)} is a Git LFS pointer, not the file itself. Fetch it with: git lfs pull")
    return content
