"""Rainbow (Hessel et al., arXiv 1710.02298): C51 with all of DQN's options on."""

from dataclasses import dataclass
from pathlib import Path

from algos.c51 import C51


class Rainbow(C51):
    """Rainbow, for Discrete actions. All returns should lie between v_min and v_max."""

    @dataclass
    class Settings(C51.Settings):
        double: bool = True
        dueling: bool = True
        noisy: bool = True
        prioritized: bool = True
        priority_alpha: float = 0.5
        n_step: int = 3
        adam_epsilon: float = 1.5e-4

    settings: Settings
    presets = Path(__file__).parent / "presets" / "rainbow.yml"
