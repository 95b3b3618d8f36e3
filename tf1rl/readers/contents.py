"""What every reader gives back."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import tensorflow.compat.v1 as tf
from gymnasium import spaces

from tf1rl.checkpoints.restoring import Arrays
from tf1rl.envs.spaces import Space
from tf1rl.errors import DamagedFile, Error
from tf1rl.readers.blueprint import Blueprint
from tf1rl.readers.memory import Memory
from tf1rl.system.files import shown

LARGEST_FILE = 2_000_000_000
"""In bytes: for a file, for what an archive unpacks to, and for all of a file's arrays."""
LARGEST_SETTINGS = 10_000_000
SCALING_NOTE = "scaling done outside the network is not recorded. --obs-scale multiplies the observations."


@dataclass(frozen=True)
class Hints:
    """What the user has said about a file. The spaces are the environment's, or else what flags have settled."""

    input: str | None = None
    output: str | None = None
    activation: str | None = None
    observation_space: Space | None = None
    action_space: Space | None = None
    statistics: str | None = None
    """The file of stable-baselines' statistics, or ``none``."""
    architecture: str | None = None
    """The JSON file of a Keras model, the names of its layers with commas between them, or ``stack``."""
    state: str | None = None
    """``carry``, ``reset``, or a graph's pairs ``STATE=NEXT``, with commas between them."""
    actions: str | None = None
    """``continuous``, ``discrete``, or each choice's number of options, with commas between them."""
    obs_shape: str | None = None
    obs_scale: float | None = None

    @property
    def is_continuous(self) -> bool | None:
        """Whether the actions are real numbers, if that has been said."""
        if self.action_space is not None:
            return isinstance(self.action_space, spaces.Box)
        return None if self.actions is None else self.actions == "continuous"

    def allow(self, *names: str) -> None:
        """A hint that would change nothing must not look as if it had been followed."""
        for name in ("input", "output", "activation", "statistics", "architecture", "state"):
            if name not in names and getattr(self, name) is not None:
                raise Error(f"--{name} does not apply to this kind of file.")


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
    build: Callable[[Any, Memory], Heads]
    """Builds it in the default graph, from constants, on a float32 batch of raw observations."""
    layers: list[str]
    """One line for each layer, for people to read."""
    notes: list[str] = field(default_factory=list)
    """What was chosen or assumed, as lower-case sentences. The user sees each one."""
    blueprint: Blueprint | None = None
    """The same network as plain layers, where it is that simple, for an agent to train on from."""
    env_id: str | None = None
    is_size_assumed: bool = False
    """Whether the file leaves the observation's size open, so that others may fit too."""
    empty_frame: np.ndarray | None = None
    """What fills a stack of frames as an episode starts, where that is not zeros."""


@dataclass(frozen=True)
class Contents:
    """An opened file. Finding its policy is a second step, because that may take hints which the user lacks."""

    format: str
    variables: Arrays
    find_policy: Callable[[Hints], OldPolicy]
    algorithm: str | None = None
    step: int | None = None
    env_id: str | None = None
    """The environment that it records, where finding the policy may take that environment's spaces."""


class NeedsHint(Error):
    """The file does not record something that is needed. ``flags`` are one example of supplying it."""

    def __init__(self, message: str, *flags: str) -> None:
        super().__init__(message)
        self.flags = flags


class NeedsCode(Error):
    """Only its author's code determines the policy. The reason is in lower case, and about "it"."""

    def __init__(self, reason: str) -> None:
        super().__init__(
            f"{reason}. Load it with its author's code under tf1rl run, and save its graph: the recipe is "
            '"With the author\'s code" in docs/old-checkpoints.rst'
        )


def read_json(path: Path) -> Any:
    """The settings that a library keeps beside its weights."""
    if not path.is_file():
        raise Error(f"There is no file {shown(path)}.")
    if path.stat().st_size > LARGEST_SETTINGS:
        raise Error(f"{shown(path)} is larger than 10 MB, the limit for a file of settings.")
    try:
        return json.loads(read_bytes(path))
    except (ValueError, RecursionError):
        raise DamagedFile(f"{shown(path)} is not valid JSON.") from None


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
