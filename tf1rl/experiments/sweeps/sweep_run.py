"""The runs of a sweep."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class SweepRun:
    """One run. ``algorithm`` is a name as ``tf1rl train`` takes it, and ``settings`` may include ``preset``."""

    algorithm: str
    env: str | None
    settings: Mapping[str, Any]
    folder: Path


@dataclass(frozen=True)
class Outcome:
    run: SweepRun
    steps: int
    """Those of its newest checkpoint."""
    recent_return: float | None
    """The mean of its last 100 training episodes."""
    error: str | None = None
    """Why it failed, or None if it is finished."""
