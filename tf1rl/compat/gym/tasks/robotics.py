"""``gym.envs.robotics``: the classes that Gymnasium-Robotics keeps for mujoco_py, run on its stand-in."""

import warnings
from typing import Any

from tf1rl.compat.gym import core
from tf1rl.compat.gym.bundled import BundledClass
from tf1rl.compat.gym.utils.extras import imported
from tf1rl.compat.gym.utils.helpers import EzPickle


def _new(module: str, name: str) -> Any:
    return getattr(imported(f"gymnasium_robotics.envs.{module}", "robotics"), f"MujocoPy{name}Env")


_HAND = "shadow_dexterous_hand"


class RobotEnv(BundledClass, core.GoalEnv, EzPickle, of=_new("robot_env", "Robot")):
    def __init__(self, *arguments: Any, **keywords: Any) -> None:
        EzPickle.__init__(self, *arguments, **keywords)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*depends on the mujoco-py bindings")
            super().__init__(*arguments, **keywords)

    def compute_reward(self, achieved_goal: Any, desired_goal: Any, info: Any) -> Any:
        return self._new_class.compute_reward(self._inner, achieved_goal, desired_goal, info)


class FetchEnv(RobotEnv, of=_new("fetch.fetch_env", "Fetch")):
    pass


class HandEnv(RobotEnv, of=_new(f"{_HAND}.hand_env", "Hand")):
    pass


class ManipulateEnv(HandEnv, of=_new(f"{_HAND}.manipulate", "Manipulate")):
    pass


class ManipulateTouchSensorsEnv(ManipulateEnv, of=_new(f"{_HAND}.manipulate_touch_sensors", "ManipulateTouchSensors")):
    pass


def _define(parent: type, name: str, module: str) -> None:
    globals()[f"{name}Env"] = type(f"{name}Env", (parent,), {"__module__": __name__}, of=_new(module, name))


for _name, _module in {"Reach": "reach", "Push": "push", "Slide": "slide", "PickAndPlace": "pick_and_place"}.items():
    _define(FetchEnv, f"Fetch{_name}", f"fetch.{_module}")
_define(HandEnv, "HandReach", f"{_HAND}.reach")
for _name in ("Block", "Egg", "Pen"):
    _module = f"{_HAND}.manipulate_{_name.lower()}"
    _define(ManipulateEnv, f"Hand{_name}", _module)
    _define(ManipulateTouchSensorsEnv, f"Hand{_name}TouchSensors", f"{_module}_touch_sensors")
