"""The -v3 MuJoCo tasks: those of -v2, with their weights as arguments."""

from typing import Any

from tf1rl.compat.gym.tasks import mujoco
from tf1rl.compat.gym.tasks.mujoco_env import MujocoEnv
from tf1rl.compat.gym.utils.helpers import EzPickle
from tf1rl.errors import nearest

_WEIGHTS, _HEALTH = "forward_reward_weight ctrl_cost_weight", "healthy_reward terminate_when_unhealthy"


class _Adjustable(MujocoEnv, EzPickle):
    _parameters: str
    _frames: int
    _file: str
    _reports_position = True

    def __init__(self, *arguments: Any, **keywords: Any) -> None:
        names = f"xml_file {self._parameters} reset_noise_scale exclude_current_positions_from_observation".split()
        given = dict(zip(names[: len(arguments)], arguments, strict=True)) | keywords
        for name, value in given.items():
            if name not in names:
                raise TypeError(f"{type(self).__name__} takes no {name}.{nearest(name, names)}")
            setattr(self, f"_{name}", value)
        EzPickle.__init__(self, **given)
        MujocoEnv.__init__(self, given.get("xml_file", self._file), self._frames)


class AntEnv(_Adjustable, mujoco.AntEnv):
    _parameters = f"ctrl_cost_weight contact_cost_weight {_HEALTH} healthy_z_range contact_force_range"


class HalfCheetahEnv(_Adjustable, mujoco.HalfCheetahEnv):
    _parameters = _WEIGHTS


class HopperEnv(_Adjustable, mujoco.HopperEnv):
    _parameters = f"{_WEIGHTS} {_HEALTH} healthy_state_range healthy_z_range healthy_angle_range"


class HumanoidEnv(_Adjustable, mujoco.HumanoidEnv):
    _parameters = f"{_WEIGHTS} contact_cost_weight contact_cost_range {_HEALTH} healthy_z_range"


class SwimmerEnv(_Adjustable, mujoco.SwimmerEnv):
    _parameters = _WEIGHTS


class Walker2dEnv(_Adjustable, mujoco.Walker2dEnv):
    _parameters = f"{_WEIGHTS} {_HEALTH} healthy_z_range healthy_angle_range"


def mass_center(model: Any, sim: Any) -> Any:
    return model.body_mass @ sim.data.xipos[:, :2] / model.body_mass.sum()
