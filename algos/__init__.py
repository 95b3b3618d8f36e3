"""The algorithms, one to a file."""

import tf1rl  # noqa: F401  (first, because it sets what TensorFlow reads as it loads)

# isort: split

from algos.ddpg import DDPG
from algos.dqn import DQN
from algos.drqn import DRQN
from algos.keypoint import Keypoint
from algos.ppo import PPO

__all__ = ["DDPG", "DQN", "DRQN", "PPO", "Keypoint"]
