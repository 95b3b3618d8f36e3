"""The modules of gym, and what stands in for each."""

from tf1rl.compat.gym.dropped import REPLACEMENTS, UNSUPPLIED
from tf1rl.compat.tables import Modules, each

__all__ = ["MODULES", "REPLACEMENTS", "SIMULATORS", "UNSUPPLIED"]

SIMULATORS = "ale_python_interface", "atari_py", "mujoco_py"
"""Importing one fails without its extra, since scripts test for them so."""

_GYM = "tf1rl.compat.gym"
_TASKS, _UTILS = f"{_GYM}.tasks", f"{_GYM}.utils"
_MUJOCO_PY = tuple(f"{_GYM}.simulators.mujoco_{module}" for module in ("py", "structs", "viewers"))
_WRAPPERS = tuple(f"{_GYM}.wrappers.{module}" for module in ("steps", "observations", "monitor", "video"))


def _tasks(package: str, modules: str) -> Modules:
    """Our classes, and beside them the constants and functions of Gymnasium's module of the same name."""
    ours = f"{_TASKS}.{package}"
    inner = {f"gym.envs.{package}.{name}": (ours, f"gymnasium.envs.{package}.{name}") for name in modules.split()}
    return {f"gym.envs.{package}": (ours,), **inner}


MODULES: Modules = {
    **dict.fromkeys(UNSUPPLIED, ()),
    **dict.fromkeys(
        ("ale_python_interface", "ale_python_interface.ale_python_interface"),
        (f"{_GYM}.simulators.ale_python_interface",),
    ),
    "atari_py": (f"{_GYM}.simulators.atari_py",),
    **each("atari_py", "ale_python_interface games", f"{_GYM}.simulators.atari_py"),
    "gym": (f"{_GYM}.core", f"{_GYM}.registration", f"{_GYM}.spaces:top_level", f"{_UTILS}.helpers:top_level"),
    "gym.configuration": (f"{_UTILS}.helpers:top_level",),
    "gym.core": (f"{_GYM}.core", f"{_GYM}.spaces:top_level"),
    "gym.envs": (f"{_GYM}.registration",),
    "gym.envs.registration": (f"{_GYM}.registration",),
    **each("gym.envs", "atari atari.atari_env", f"{_TASKS}.atari"),
    **_tasks("box2d", "bipedal_walker car_dynamics car_racing lunar_lander"),
    **_tasks("classic_control", "acrobot cartpole continuous_mountain_car mountain_car pendulum"),
    **_tasks("toy_text", "blackjack cliffwalking frozen_lake taxi"),
    **each("gym.envs.toy_text", "discrete utils", f"{_GYM}.tabular"),
    "gym.envs.classic_control.rendering": (f"{_GYM}.rendering",),
    **each(
        "gym.envs",
        "mujoco mujoco.mujoco_env",
        f"{_TASKS}.mujoco_env",
        f"{_TASKS}.mujoco",
        f"{_TASKS}.mujoco_env:location",
    ),
    **each(
        "gym.envs.mujoco",
        """ant half_cheetah hopper humanoid humanoidstandup inverted_double_pendulum inverted_pendulum pusher reacher
        swimmer walker2d""",
        f"{_TASKS}.mujoco",
    ),
    **each(
        "gym.envs.mujoco", "ant_v3 half_cheetah_v3 hopper_v3 humanoid_v3 swimmer_v3 walker2d_v3", f"{_TASKS}.mujoco_v3"
    ),
    "gym.envs.robotics": (f"{_TASKS}.robotics",),
    **each(
        "gym.envs.robotics",
        """fetch fetch.pick_and_place fetch.push fetch.reach fetch.slide fetch_env hand hand.manipulate
        hand.manipulate_touch_sensors hand.reach hand_env robot_env""",
        f"{_TASKS}.robotics",
        "gymnasium_robotics.envs.fetch.fetch_env",
        "gymnasium_robotics.envs.shadow_dexterous_hand.manipulate",
    ),
    "gym.envs.robotics.rotations": (f"{_TASKS}.robotics", "gymnasium_robotics.utils.rotations"),
    "gym.envs.robotics.utils": (f"{_TASKS}.robotics", "gymnasium_robotics.utils.mujoco_py_utils"),
    **each("gym.envs.toy_text", "guessing_game hotter_colder kellycoinflip nchain roulette", f"{_TASKS}.toy_text"),
    **each("gym", "vector vector.async_vector_env vector.sync_vector_env vector.vector_env", f"{_GYM}.vector"),
    **each(
        "gym.vector",
        "utils utils.misc utils.numpy_utils utils.shared_memory utils.spaces",
        f"{_GYM}.vector",
        "gymnasium.vector.utils",
    ),
    "mujoco_py": _MUJOCO_PY,
    **each("mujoco_py", "builder cymj generated mjcore mjlib mjtypes mjviewer version", *_MUJOCO_PY),
    **each("mujoco_py", "generated.const mjconstants", f"{_GYM}.simulators.mujoco_structs:const"),
    "gym.envs.algorithmic": (f"{_TASKS}.algorithmic",),
    **each(
        "gym.envs.algorithmic",
        "algorithmic_env copy_ duplicated_input repeat_copy reverse reversed_addition",
        f"{_TASKS}.algorithmic",
    ),
    "gym.utils.env_checker": (f"{_UTILS}.checker",),
    "gym.version": (f"{_GYM}.core",),
    "gym.error": ("gymnasium.error", f"{_UTILS}.errors"),
    "gym.logger": (f"{_UTILS}.logger",),
    **each("gym", "monitoring monitoring.stats_recorder monitoring.video_recorder", *_WRAPPERS),
    "gym.wrappers": (*_WRAPPERS, f"{_UTILS}.errors:in_wrappers"),
    "gym.spaces": (f"{_GYM}.spaces", f"{_GYM}.spaces:prng"),
    **each(
        "gym.spaces",
        "box dict dict_space discrete multi_binary multi_discrete space tuple tuple_space utils",
        f"{_GYM}.spaces",
    ),
    "gym.spaces.prng": (f"{_GYM}.spaces:prng",),
    "gym.utils": (f"{_UTILS}.helpers", "gymnasium.utils"),
    **each("gym.utils", "atomic_write closer ezpickle json_utils", f"{_UTILS}.helpers"),
    "gym.utils.seeding": (f"{_UTILS}.seeding",),
    **each(
        "gym.wrappers",
        """atari_preprocessing clip_action clip_reward dict filter_observation flatten_observation frame_skipping
        frame_stack gray_scale_observation monitor monitoring monitoring.stats_recorder monitoring.video_recorder
        order_enforcing pixel_observation record_episode_statistics record_video rescale_action
        resize_observation sign_reward time_aware_observation time_limit transform_observation transform_reward""",
        *_WRAPPERS,
    ),
    "gym.wrappers.normalize": (*_WRAPPERS, "gymnasium.wrappers.utils"),
}
