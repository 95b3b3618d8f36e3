"""The settings that every agent has. Periods count environment steps, summed over all environments."""

import logging
from dataclasses import dataclass
from typing import Any

import tensorflow.compat.v1 as tf

from tf1rl.envs.wrappers.settings import EnvironmentSettings
from tf1rl.nn.encoders import ACTIVATIONS, ENCODERS
from tf1rl.system.settings import option, setting

MOST_STEPS = 2_000_000_000  # global_step is an int32


@dataclass
class RunSettings:
    steps: int = setting(100_000, "environment steps in all", least=1, most=MOST_STEPS, may_change=True)
    seed: int = setting(0, "seeds the weights, environments, replay and noise", least=0, most=2**31 - 1)
    n_envs: int = setting(1, "environments that step together", least=1, most=4096)
    env_workers: int | None = setting(
        None, "processes that step them; none: one a core for Atari, else 0", least=0, most=1024, may_change=True
    )
    env_kwargs: dict[str, Any] | None = setting(None, "keywords for making the environment, such as size=8")
    init_from: str | None = setting(None, "a run or an old checkpoint whose architecture and weights it starts from")
    horizon: int | None = setting(None, "steps over which schedules run; none: the run's first steps", least=1)
    log_every: int = setting(1000, "steps between rows of progress.csv", least=1, may_change=True)
    eval_every: int = setting(10_000, "steps between evaluations, which fill best/; 0: none", least=0, may_change=True)
    eval_episodes: int = setting(10, "episodes in each of those evaluations", least=1, most=10_000, may_change=True)
    eval_stochastic: bool = setting(False, "those evaluations sample their actions")
    eval_env: str | None = option(None, "the environment of those evaluations; none: as in training")
    eval_env_kwargs: dict[str, Any] | None = option(None, "keywords for it, which overrule env_kwargs")
    info_keys: tuple[str, ...] = option((), "keys of each episode's last info to log", may_change=True)
    save_every: int | None = setting(None, "steps between checkpoints; none: once a minute", least=1, may_change=True)
    replay_episodes: bool = setting(
        True, "on resume, act out open episodes again; turn off for a real device", may_change=True
    )
    threads: int | None = setting(
        None, "threads for arithmetic; none: by the network's size", least=1, most=256, may_change=True
    )
    xla: bool = setting(True, "compile updates and acting; off: only the plain graph runs", may_change=True)
    onednn: bool = option(True, "on x86, oneDNN and not XLA speeds up the largest updates", may_change=True)
    kernel_version: int = option(
        2, "1: Gaussian policies act in TensorFlow; 2: small ones in NumPy", least=1, most=2, may_change=True
    )
    precision: str = option(
        "float32", "of the large products in an update", choices=("float32", "bfloat16"), may_change=True
    )


@dataclass
class LearningSettings:
    network: str = setting("auto", f"{', '.join(ENCODERS)}, module:function, or auto: by the observations")
    trunk: tuple[int, ...] = setting((), "widths of dense layers that end the network", least=1, most=16_384)
    trunk_activation: str = setting("relu", "their activation", choices=tuple(ACTIVATIONS))
    hidden: tuple[int, ...] = setting(
        (64, 64), "widths of each head's dense layers after the network", least=1, most=16_384
    )
    activation: str = setting("relu", "activation of those layers", choices=tuple(ACTIVATIONS))
    layer_norm: bool = setting(False, "layer normalisation in those layers")
    normalize_observations: bool = setting(False, "standardise observations by their running statistics")
    observation_clip: float | None = setting(None, "limit on their size; none: 10 if standardised", above=0)
    gamma: float = setting(0.99, "discount", least=0, most=1)
    batch_size: int = setting(64, "samples in a minibatch", least=1, most=1_000_000)
    optimizer: str = setting("adam", "TensorFlow 1's own", choices=("adam", "rmsprop", "centered_rmsprop"))
    learning_rate: float = setting(1e-3, "the optimiser's rate", above=0)
    final_learning_rate: float | None = setting(None, "the rate at the horizon; none: constant", least=0)
    adam_epsilon: float = setting(1e-8, "Adam's epsilon", above=0)
    rmsprop_decay: float = setting(0.99, "share of RMSProp's mean square that an update keeps", least=0, most=1)
    rmsprop_epsilon: float = setting(1e-5, "RMSProp's epsilon, which is added under the root", above=0)
    max_grad_norm: float | None = setting(None, "clip gradients to this global norm", above=0)

    def make_optimizer(self, rate: float | tf.Tensor) -> tf.train.Optimizer:
        if self.optimizer == "adam":
            return tf.train.AdamOptimizer(rate, epsilon=self.adam_epsilon)
        tf.get_logger().addFilter(_is_not_about_rmsprops_slots)
        centered = self.optimizer == "centered_rmsprop"
        return tf.train.RMSPropOptimizer(rate, self.rmsprop_decay, epsilon=self.rmsprop_epsilon, centered=centered)


@dataclass
class AgentSettings(LearningSettings, RunSettings, EnvironmentSettings):
    pass


def _is_not_about_rmsprops_slots(record: logging.LogRecord) -> bool:
    """TensorFlow warns of a deprecated call in its own RMSProp, which no user can act on."""
    return "rmsprop.py" not in record.getMessage()
