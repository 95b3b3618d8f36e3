"""``gym.utils.seeding`` and ``gym.logger``."""

import hashlib
import logging
import secrets
from types import SimpleNamespace
from typing import Any

import numpy as np


class _Random(np.random.RandomState):
    """The old generator, with the one new method that Gymnasium's environments call."""

    def integers(self, *arguments: Any, **keywords: Any) -> Any:
        return self.randint(*arguments, **keywords)

    def __reduce__(self) -> tuple[Any, ...]:
        return _Random, (), self.get_state(legacy=False)


def create_seed(a: int | None = None, max_bytes: int = 8) -> int:
    return secrets.randbits(8 * max_bytes) if a is None else int(a) % 2 ** (8 * max_bytes)


def hash_seed(seed: int | None = None, max_bytes: int = 8) -> int:
    digest = hashlib.sha512(str(create_seed() if seed is None else seed).encode()).digest()
    return int.from_bytes(digest[:max_bytes], "little")


def np_random(seed: int | None = None) -> tuple[np.random.RandomState, int]:
    """A generator with the very numbers that gym's had for this seed, and the seed."""
    if seed is not None and not (isinstance(seed, int | np.integer) and seed >= 0):
        raise ValueError(f"A seed must be a whole number of at least 0, but got {seed!r}.")
    high, low = divmod(hash_seed(seed := create_seed(seed)), 2**32)
    return _Random([low, high] if high else [low]), seed


_log = logging.getLogger("gym")
logger = SimpleNamespace(
    **dict(zip(("DEBUG", "INFO", "WARN", "ERROR", "DISABLED"), range(10, 60, 10), strict=True)),
    set_level=_log.setLevel,
    setLevel=_log.setLevel,
    debug=_log.debug,
    info=_log.info,
    warn=_log.warning,
    error=_log.error,
)
