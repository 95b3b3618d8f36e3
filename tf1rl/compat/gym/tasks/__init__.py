"""The tasks in ``gym.envs``."""
