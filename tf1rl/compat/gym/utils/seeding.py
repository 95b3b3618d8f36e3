"""``gym.utils.seeding``."""

import hashlib
import secrets
from typing import Any

import numpy as np

from tf1rl.compat.gym.utils.errors import BadSeed


class _Random(np.random.RandomState):
    """The old generator, with the one new method that Gymnasium's environments call."""

    def integers(self, *arguments: Any, **keywords: Any) -> Any:
        return self.randint(*arguments, **keywords)

    def __reduce__(self) -> tuple[Any, ...]:
        return _Random, (), self.get_state(legacy=False)


def create_seed(a: int | str | None = None, max_bytes: int = 8) -> int:
    if isinstance(a, str):
        return int.from_bytes((a.encode() + hashlib.sha512(a.encode()).digest())[:max_bytes], "little")
    return secrets.randbits(8 * max_bytes) if a is None else int(a) % 2 ** (8 * max_bytes)


def hash_seed(seed: int | None = None, max_bytes: int = 8) -> int:
    digest = hashlib.sha512(str(create_seed() if seed is None else seed).encode()).digest()
    return int.from_bytes(digest[:max_bytes], "little")


def np_random(seed: int | None = None) -> tuple[np.random.RandomState, int]:
    """A generator with the very numbers that gym's had for this seed, and the seed."""
    if seed is not None and not (isinstance(seed, int | np.integer) and seed >= 0):
        raise BadSeed(f"A seed must be a whole number of at least 0, but got {seed!r}.")
    high, low = divmod(hash_seed(seed := create_seed(seed)), 2**32)
    return _Random([low, high] if high else [low]), seed
