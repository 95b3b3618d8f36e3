"""Experience replay, in NumPy only."""

from tf1rl.replay.prioritized import PrioritizedReplay
from tf1rl.replay.sequences import SequenceReplay, Windows
from tf1rl.replay.uniform import Sample, UniformReplay

__all__ = ["PrioritizedReplay", "Sample", "SequenceReplay", "UniformReplay", "Windows"]
