"""``gym.envs.classic_control``."""

from typing import Any

import numpy as np
from gymnasium.envs import classic_control as new

from tf1rl.compat.gym.bundled import BundledClass


class _Pendulum(new.PendulumEnv):
    """Version 0 moved the pole before it limited the speed, and version 1 does so after."""

    def step(self, u: Any) -> Any:
        (angle, speed), self.last_u = self.state, np.clip(u, -self.max_torque, self.max_torque)[0]
        torque = np.float64(self.last_u)
        cost = new.pendulum.angle_normalize(angle) ** 2 + 0.1 * speed**2 + 0.001 * torque**2
        speed = speed + self.dt * (1.5 * self.g / self.l * np.sin(angle) + 3 * torque / (self.m * self.l**2))
        self.state = np.array([angle + self.dt * speed, np.clip(speed, -self.max_speed, self.max_speed)])
        return self._get_obs(), -cost, False, False, {}

    def _get_obs(self) -> Any:
        return np.array([np.cos(self.state[0]), np.sin(self.state[0]), self.state[1]])


class CartPoleEnv(BundledClass, of=new.CartPoleEnv):
    pass


class MountainCarEnv(BundledClass, of=new.MountainCarEnv):
    pass


class Continuous_MountainCarEnv(BundledClass, of=new.Continuous_MountainCarEnv):
    pass


class PendulumEnv(BundledClass, of=_Pendulum):
    pass


class PendulumV1Env(BundledClass, of=new.PendulumEnv):
    pass


class AcrobotEnv(BundledClass, of=new.AcrobotEnv):
    pass
