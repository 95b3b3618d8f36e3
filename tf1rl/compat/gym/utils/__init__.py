"""``gym.utils`` and ``gym.logger``."""

from tf1rl.compat.gym.utils.seeding import _Random as _Random  # pickles name it here
from tf1rl.compat.gym.utils.seeding import create_seed, hash_seed, np_random

__all__ = ["create_seed", "hash_seed", "np_random"]
