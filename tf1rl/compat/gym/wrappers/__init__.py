"""``gym.wrappers``."""

from tf1rl.compat.gym.wrappers.monitor import Monitor
from tf1rl.compat.gym.wrappers.observations import FlattenObservation
from tf1rl.compat.gym.wrappers.steps import ClipAction, TimeLimit

__all__ = ["ClipAction", "FlattenObservation", "Monitor", "TimeLimit"]  # pickles name them here
