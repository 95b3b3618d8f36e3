"""``gym.envs.classic_control``."""

from typing import Any

import numpy as np
from gymnasium.envs import classic_control as new

from tf1rl.compat.gym.bundled import BundledClass


class _Pendulum(new.PendulumEnv):
    """Version 0 moved the pole before it limited the speed, and version 1 does so after."""

    def step(self, u: Any) -> Any:
        (angle, speed), self.last_u = self.state, np.clip(u, -self.max_torque, self.max_torque)[0]
        torque = np.asarray(self.last_u, np.float64)
        cost = new.pendulum.angle_normalize(angle) ** 2 + 0.1 * speed**2 + 0.001 * torque**2
        speed = speed + self.dt * (1.5 * self.g / self.l * np.sin(angle) + 3 * torque / (self.m * self.l**2))
        self.state = np.array([angle + self.dt * speed, np.clip(speed, -self.max_speed, self.max_speed)])
        return self._get_obs(), -cost, False, False, {}

    def _get_obs(self) -> Any:
        return np.array([np.cos(self.state[0]), np.sin(self.state[0]), self.state[1]])


class _ContinuousMountainCar(new.Continuous_MountainCarEnv):
    """Gymnasium's rounds its state to float32 in every step."""

    def step(self, action: Any) -> Any:
        (position, speed), push = self.state, np.asarray(action[0], np.float64)
        speed = speed + self.power * np.clip(push, -1, 1) - 0.0025 * np.cos(3 * position)
        speed = np.clip(speed, -self.max_speed, self.max_speed)
        position = np.clip(position + speed, self.min_position, self.max_position)
        self.state = np.array([position, np.where((position == self.min_position) & (speed < 0), 0, speed)])
        done = bool(position >= self.goal_position and speed >= self.goal_velocity)
        return self.state.astype(np.float32), 100 * done - 0.1 * push.item() ** 2, done, False, {}


class _Acrobot(new.AcrobotEnv):
    """In float64, since its motion is chaotic."""

    state: Any

    def reset(self, **_: Any) -> Any:
        self.state = self.np_random.uniform(-0.1, 0.1, 4)
        return self._get_ob(), {}

    def _get_ob(self) -> Any:
        *angles, first_speed, second_speed = np.asarray(self.state)
        return np.array([*(ratio(angle) for angle in angles for ratio in (np.cos, np.sin)), first_speed, second_speed])


class CartPoleEnv(BundledClass, of=new.CartPoleEnv):
    pass


class MountainCarEnv(BundledClass, of=new.MountainCarEnv):
    pass


class Continuous_MountainCarEnv(BundledClass, of=_ContinuousMountainCar):
    pass


class PendulumEnv(BundledClass, of=_Pendulum):
    pass


class PendulumV1Env(BundledClass, of=new.PendulumEnv):
    pass


class AcrobotEnv(BundledClass, of=_Acrobot):
    pass
