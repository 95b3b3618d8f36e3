"""The modules of gym, and what stands in for each."""

from tf1rl.compat.tables import Modules, each

_GYM = "tf1rl.compat.gym"

MODULES: Modules = {
    "gym": (f"{_GYM}.core", f"{_GYM}.registration", f"{_GYM}.spaces:top_level"),
    "gym.core": (f"{_GYM}.core",),
    "gym.envs": (f"{_GYM}.registration",),
    "gym.envs.registration": (f"{_GYM}.registration",),
    **each("gym.envs", "atari box2d classic_control mujoco toy_text", f"{_GYM}.bundled:classes"),
    **each(
        "gym.envs.classic_control",
        "acrobot cartpole continuous_mountain_car mountain_car pendulum",
        f"{_GYM}.bundled:classes",
    ),
    **each("gym.envs.toy_text", "blackjack cliffwalking frozen_lake taxi", f"{_GYM}.bundled:classes"),
    **each("gym.envs.box2d", "bipedal_walker car_racing lunar_lander", f"{_GYM}.bundled:classes"),
    **each("gym.envs.toy_text", "discrete utils", f"{_GYM}.tabular"),
    "gym.envs.classic_control.rendering": (f"{_GYM}.rendering",),
    "gym.error": ("gymnasium.error",),
    "gym.logger": (f"{_GYM}.utils:logger",),
    "gym.spaces": (f"{_GYM}.spaces",),
    **each("gym.spaces", "box dict discrete multi_binary multi_discrete space tuple utils", f"{_GYM}.spaces"),
    "gym.utils": ("gymnasium.utils",),
    "gym.utils.seeding": (f"{_GYM}.utils",),
    "gym.wrappers": (f"{_GYM}.wrappers",),
    **each("gym.wrappers", "monitor time_limit", f"{_GYM}.wrappers"),
}

REPLACEMENTS = {
    "gym.upload": "nothing: the scoreboard is closed, so remove the call",
    "gym.scoreboard": "nothing: the scoreboard is closed, so remove the call",
    "gym.vector": "baselines.common.vec_env",
    "gym.wrappers": "a gym.Wrapper of your own",
}
