"""gym's MuJoCo tasks, on Gymnasium's model files. Its classes do not serve: subclasses replace their parts."""

from collections.abc import Callable
from typing import Any

import numpy as np

from tf1rl.compat.gym.tasks.mujoco_env import MujocoEnv
from tf1rl.compat.gym.utils.helpers import EzPickle

_Step = tuple[Any, Any, bool, dict[str, Any]]


class _Computed:
    """A property that a subclass may assign to, since the -v2 tasks left names such as ``done`` free."""

    def __init__(self, compute: Callable[[Any], Any]) -> None:
        self._compute = compute

    def __get__(self, env: Any, owner: Any = None) -> Any:
        return self if env is None else self._compute(env)


def _center(model: Any, data: Any) -> np.ndarray:
    return np.average(data.xipos, axis=0, weights=model.ptr.body_mass)


def mass_center(model: Any, sim: Any = None) -> float:
    return _center(model, (sim or model).data)[0]


class _Task(MujocoEnv, EzPickle):
    _file: str
    _frames: int
    _reset_noise_scale: float
    _has_normal_speeds = False
    _camera: Any = ()

    def __init__(self) -> None:
        MujocoEnv.__init__(self, self._file, self._frames)
        EzPickle.__init__(self)

    def _get_obs(self) -> np.ndarray:
        return self.state_vector()

    def reset_model(self) -> np.ndarray:
        scale, nv = self._reset_noise_scale, self.model.nv
        qpos = self.init_qpos + self.np_random.uniform(-scale, scale, self.model.nq)
        noise = (
            scale * self.np_random.randn(nv) if self._has_normal_speeds else self.np_random.uniform(-scale, scale, nv)
        )
        self.set_state(qpos, self.init_qvel + noise)
        return self._get_obs()

    def viewer_setup(self) -> None:
        for name, value in dict(self._camera).items():
            setattr(self.viewer.cam, name, value)


class _Runner(_Task):
    """It earns its speed along x and a bonus for health, less costs. The weights are those that -v3 takes."""

    _forward_reward_weight, _healthy_reward, _terminate_when_unhealthy = 1.0, 0.0, True
    _exclude_current_positions_from_observation = True
    _ctrl_cost_weight: float
    _planar_axes, _speed_limit = 1, np.inf
    _info_keys: Any = ()
    """The names under which it reports the terms for speed, control, contact and health."""
    _reports_position = False

    is_healthy = _Computed(lambda env: env._is_healthy())  # noqa: SLF001
    contact_cost = _Computed(lambda env: env._contact_cost())  # noqa: SLF001

    @_Computed
    def healthy_reward(self) -> float:
        return float(self.is_healthy or self._terminate_when_unhealthy) * self._healthy_reward

    @_Computed
    def done(self) -> bool:
        return self._terminate_when_unhealthy and not self.is_healthy

    def control_cost(self, action: Any) -> float:
        return self._ctrl_cost_weight * float(np.square(action).sum())

    def step(self, action: Any) -> _Step:
        before = self._position().copy()
        self.do_simulation(action, self.frame_skip)
        position = self._position()
        velocity, own = (position - before) / self.dt, self if self._reports_position else None
        # Only -v3 had these as hooks. A subclass of -v2 may mean something else by their names.
        healthy_reward, done = (own.healthy_reward, own.done) if own else (self._healthy_reward, not self._is_healthy())
        contact_cost = own.contact_cost if own else self._contact_cost()
        terms = self._forward_reward_weight * velocity[0], -self.control_cost(action), -contact_cost, healthy_reward
        info = dict(zip(self._info_keys, terms, strict=False))
        if self._reports_position:
            for axis, place, speed in zip("xy", position, velocity, strict=False):
                info |= {f"{axis}_position": place, f"{axis}_velocity": speed}
            if self._planar_axes == 2:
                info |= {"distance_from_origin": np.linalg.norm(position), "forward_reward": terms[0]}
        return self._get_obs(), sum(terms), done, info

    def _position(self) -> np.ndarray:
        return self.sim.data.qpos[: self._planar_axes]

    def _is_healthy(self) -> bool:
        return True

    def _contact_cost(self) -> float:
        return 0.0

    def _get_obs(self) -> np.ndarray:
        data, hidden = self.sim.data, self._planar_axes * self._exclude_current_positions_from_observation
        return np.concatenate([data.qpos[hidden:], data.qvel.clip(-self._speed_limit, self._speed_limit)])


def _is_within(values: Any, bounds: tuple[float, float]) -> bool:
    return bool(np.all((bounds[0] < values) & (values < bounds[1])))


class HalfCheetahEnv(_Runner):
    _file, _frames, _ctrl_cost_weight, _reset_noise_scale, _has_normal_speeds = "half_cheetah.xml", 5, 0.1, 0.1, True
    _info_keys, _camera = ("reward_run", "reward_ctrl"), {"distance": 4.0}


class SwimmerEnv(_Runner):
    _file, _frames, _ctrl_cost_weight, _reset_noise_scale, _planar_axes = "swimmer.xml", 4, 1e-4, 0.1, 2
    _info_keys = "reward_fwd", "reward_ctrl"


class _Upright(_Runner):
    _frames, _ctrl_cost_weight, _reset_noise_scale, _healthy_reward, _speed_limit = 4, 1e-3, 5e-3, 1.0, 10
    _healthy_z_range: tuple[float, float]
    _healthy_angle_range: tuple[float, float]
    _camera = ("trackbodyid", 2), ("distance", 4.0), ("lookat", (0, 0, 1.15)), ("elevation", -20)

    def _is_healthy(self) -> bool:
        height, angle = self.sim.data.qpos[1:3]
        return _is_within(height, self._healthy_z_range) and _is_within(angle, self._healthy_angle_range)


class Walker2dEnv(_Upright):
    _file, _healthy_z_range, _healthy_angle_range = "walker2d.xml", (0.8, 2.0), (-1.0, 1.0)


class HopperEnv(_Upright):
    _file, _healthy_z_range, _healthy_angle_range = "hopper.xml", (0.7, np.inf), (-0.2, 0.2)
    _healthy_state_range = -100.0, 100.0

    def _is_healthy(self) -> bool:
        return super()._is_healthy() and _is_within(self.state_vector()[2:], self._healthy_state_range)


class AntEnv(_Runner):
    _file, _frames, _ctrl_cost_weight, _reset_noise_scale, _has_normal_speeds = "ant.xml", 5, 0.5, 0.1, True
    _contact_cost_weight, _contact_force_range, _healthy_reward, _healthy_z_range = 5e-4, (-1.0, 1.0), 1.0, (0.2, 1.0)
    _planar_axes, _camera = 2, {"distance": 4.0}
    _info_keys = "reward_forward", "reward_ctrl", "reward_contact", "reward_survive"

    @_Computed
    def contact_forces(self) -> np.ndarray:
        return self.sim.data.cfrc_ext.clip(*self._contact_force_range)

    def _position(self) -> np.ndarray:
        return self.get_body_com("torso")[:2]

    def _is_healthy(self) -> bool:
        state, (lowest, highest) = self.state_vector(), self._healthy_z_range
        return bool(np.isfinite(state).all() and lowest <= state[2] <= highest)

    def _contact_cost(self) -> float:
        return self._contact_cost_weight * np.square(self.contact_forces).sum()

    def _get_obs(self) -> np.ndarray:
        return np.append(super()._get_obs(), self.contact_forces)


class _Human(_Runner):
    _frames, _ctrl_cost_weight, _reset_noise_scale, _planar_axes = 5, 0.1, 0.01, 2
    _contact_cost_weight, _contact_cost_range = 5e-7, (-np.inf, 10.0)
    _camera = ("trackbodyid", 1), ("distance", 4.0), ("lookat", (0, 0, 1.0)), ("elevation", -20)

    def control_cost(self, action: Any) -> float:
        return super().control_cost(self.sim.data.ctrl)

    def _contact_cost(self) -> float:
        return np.clip(self._contact_cost_weight * np.square(self.sim.data.cfrc_ext).sum(), *self._contact_cost_range)

    def _get_obs(self) -> np.ndarray:
        data = self.sim.data
        return np.concatenate([super()._get_obs(), data.cinert, data.cvel, data.qfrc_actuator, data.cfrc_ext], None)


class HumanoidEnv(_Human):
    _file, _forward_reward_weight, _healthy_reward, _healthy_z_range = "humanoid.xml", 1.25, 5.0, (1.0, 2.0)
    _info_keys = "reward_linvel", "reward_quadctrl", "reward_impact", "reward_alive"

    def _position(self) -> np.ndarray:
        return _center(self.sim.model, self.sim.data)[:2]

    def _is_healthy(self) -> bool:
        return _is_within(self.sim.data.qpos[2], self._healthy_z_range)


class HumanoidStandupEnv(_Human):
    _file = "humanoidstandup.xml"

    def step(self, action: Any) -> _Step:
        self.do_simulation(action, self.frame_skip)
        terms = {
            "reward_linup": self.sim.data.qpos[2] / self.model.opt.timestep,
            "reward_quadctrl": -self.control_cost(action),
            "reward_impact": -self._contact_cost(),
        }
        return self._get_obs(), sum(terms.values()) + 1, False, terms


class InvertedPendulumEnv(_Task):
    _file, _frames, _reset_noise_scale = "inverted_pendulum.xml", 2, 0.01

    def step(self, action: Any) -> _Step:
        self.do_simulation(action, self.frame_skip)
        observation = self._get_obs()
        return observation, 1.0, not (np.isfinite(observation).all() and abs(observation[1]) <= 0.2), {}


class InvertedDoublePendulumEnv(_Task):
    _file, _frames, _reset_noise_scale, _has_normal_speeds = "inverted_double_pendulum.xml", 5, 0.1, True

    def step(self, action: Any) -> _Step:
        self.do_simulation(action, self.frame_skip)
        (x, _, height), speeds = self.sim.data.site_xpos[0], self.sim.data.qvel[1:3]
        reward = 10 - 0.01 * x**2 - (height - 2) ** 2 - speeds**2 @ (1e-3, 5e-3)
        return self._get_obs(), reward, bool(height <= 1), {}

    def _get_obs(self) -> np.ndarray:
        data, angles = self.sim.data, self.sim.data.qpos[1:]
        rates = np.append(data.qvel, data.qfrc_constraint).clip(-10, 10)
        return np.concatenate([data.qpos[:1], np.sin(angles), np.cos(angles), rates])


class _Arm(_Task):
    """Its reward is for where things were before the step."""

    def _distance(self, one: str, other: str) -> Any:
        return np.linalg.norm(self.get_body_com(one) - self.get_body_com(other))

    def _moved(self, action: Any, distance: float, ctrl_weight: float = 1, other_cost: float = 0) -> _Step:
        effort = float(np.square(action).sum())
        self.do_simulation(action, self.frame_skip)
        reward = -distance - ctrl_weight * effort - other_cost
        return self._get_obs(), reward, False, {"reward_dist": -distance, "reward_ctrl": -effort}

    def _placed(self, qpos: np.ndarray, things: np.ndarray) -> np.ndarray:
        """The last joints move the things, which start at rest."""
        qvel = self.init_qvel + self.np_random.uniform(-0.005, 0.005, self.model.nv)
        qpos[-len(things) :], qvel[-len(things) :] = things, 0
        self.set_state(qpos, qvel)
        return self._get_obs()


class ReacherEnv(_Arm):
    _file, _frames = "reacher.xml", 2

    def step(self, action: Any) -> _Step:
        return self._moved(action, self._distance("fingertip", "target"))

    def reset_model(self) -> np.ndarray:
        qpos, self.goal = self.init_qpos + self.np_random.uniform(-0.1, 0.1, self.model.nq), np.ones(2)
        while np.linalg.norm(self.goal) >= 0.2:
            self.goal = self.np_random.uniform(-0.2, 0.2, 2)
        return self._placed(qpos, self.goal)

    def _get_obs(self) -> np.ndarray:
        data, offset = self.sim.data, self.get_body_com("fingertip") - self.get_body_com("target")
        return np.concatenate([np.cos(data.qpos[:2]), np.sin(data.qpos[:2]), data.qpos[2:], data.qvel[:2], offset])


class PusherEnv(_Arm):
    _file, _frames, _camera = "pusher.xml", 5, {"distance": 4.0}

    def step(self, action: Any) -> _Step:
        return self._moved(action, self._distance("object", "goal"), 0.1, 0.5 * self._distance("object", "tips_arm"))

    def reset_model(self) -> np.ndarray:
        self.goal_pos = self.cylinder_pos = np.zeros(2)
        while np.linalg.norm(self.cylinder_pos) <= 0.17:
            self.cylinder_pos = self.np_random.uniform((-0.3, -0.2), (0, 0.2))
        return self._placed(self.init_qpos.copy(), np.append(self.cylinder_pos, self.goal_pos))

    def _get_obs(self) -> np.ndarray:
        places = map(self.get_body_com, ("tips_arm", "object", "goal"))
        return np.concatenate([self.sim.data.qpos[:7], self.sim.data.qvel[:7], *places])
