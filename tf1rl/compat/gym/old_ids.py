"""The ids that gym 0.7 to 0.21 registered, with the keywords of each one's ``EnvSpec``."""

from collections.abc import Iterator
from typing import Any

_Spec = tuple[str, dict[str, Any]]

# Each row: the name, its versions, the class, the limit on steps, the reward threshold, and perhaps keywords.
_TASKS: dict[str, list[tuple[Any, ...]]] = {
    "algorithmic": [
        ("Copy", "0", "CopyEnv", 200, 25.0),
        ("RepeatCopy", "0", "RepeatCopyEnv", 200, 75.0),
        ("ReversedAddition", "0", "ReversedAdditionEnv", 200, 25.0, {"rows": 2}),
        ("ReversedAddition3", "0", "ReversedAdditionEnv", 200, 25.0, {"rows": 3}),
        ("DuplicatedInput", "0", "DuplicatedInputEnv", 200, 9.0),
        ("Reverse", "0", "ReverseEnv", 200, 25.0),
    ],
    "classic_control": [
        ("CartPole", "0", "CartPoleEnv", 200, 195.0),
        ("CartPole", "1", "CartPoleEnv", 500, 475.0),
        ("MountainCar", "0", "MountainCarEnv", 200, -110.0),
        ("MountainCarContinuous", "0", "Continuous_MountainCarEnv", 999, 90.0),
        ("Pendulum", "0", "PendulumEnv", 200, None),
        ("Pendulum", "1", "PendulumV1Env", 200, None),
        ("Acrobot", "1", "AcrobotEnv", 500, -100.0),
    ],
    "box2d": [
        ("LunarLander", "2", "LunarLander", 1000, 200),
        ("LunarLanderContinuous", "2", "LunarLanderContinuous", 1000, 200),
        ("BipedalWalker", "23", "BipedalWalker", 1600, 300),
        ("BipedalWalkerHardcore", "23", "BipedalWalkerHardcore", 2000, 300),
        ("CarRacing", "0", "CarRacing", 1000, 900),
    ],
    "toy_text": [
        ("Blackjack", "0", "BlackjackEnv", None, None),
        ("Blackjack", "1", "BlackjackEnv", None, None, {"sab": True, "natural": False}),
        ("FrozenLake", "0", "FrozenLakeEnv", 100, 0.78, {"map_name": "4x4"}),
        ("FrozenLake", "1", "FrozenLakeEnv", 100, 0.7, {"map_name": "4x4"}),
        ("FrozenLake8x8", "0", "FrozenLakeEnv", 200, 0.99, {"map_name": "8x8"}),
        ("FrozenLake8x8", "1", "FrozenLakeEnv", 200, 0.85, {"map_name": "8x8"}),
        ("CliffWalking", "0", "CliffWalkingEnv", None, None),
        ("NChain", "0", "NChainEnv", 1000, None),
        ("Roulette", "0", "RouletteEnv", 100, None),
        ("Taxi", "123", "TaxiEnv", 200, 8),
        ("GuessingGame", "0", "GuessingGame", 200, None),
        ("HotterColder", "0", "HotterColder", 200, None),
        ("KellyCoinflip", "0", "KellyCoinflipEnv", None, 246.61),
        ("KellyCoinflipGeneralized", "0", "KellyCoinflipGeneralizedEnv", None, None),
    ],
    "mujoco": [
        ("Reacher", "12", "ReacherEnv", 50, -3.75),
        ("Pusher", "02", "PusherEnv", 100, 0.0),
        ("Thrower", "02", "ThrowerEnv", 100, 0.0),
        ("Striker", "02", "StrikerEnv", 100, 0.0),
        ("InvertedPendulum", "12", "InvertedPendulumEnv", 1000, 950.0),
        ("InvertedDoublePendulum", "12", "InvertedDoublePendulumEnv", 1000, 9100.0),
        ("HalfCheetah", "12", "HalfCheetahEnv", 1000, 4800.0),
        ("Hopper", "12", "HopperEnv", 1000, 3800.0),
        ("Swimmer", "12", "SwimmerEnv", 1000, 360.0),
        ("Walker2d", "12", "Walker2dEnv", 1000, None),
        ("Ant", "12", "AntEnv", 1000, 6000.0),
        ("Humanoid", "12", "HumanoidEnv", 1000, None),
        ("HumanoidStandup", "12", "HumanoidStandupEnv", 1000, None),
    ],
    "mujoco.half_cheetah_v3": [("HalfCheetah", "3", "HalfCheetahEnv", 1000, 4800.0)],
    "mujoco.hopper_v3": [("Hopper", "3", "HopperEnv", 1000, 3800.0)],
    "mujoco.swimmer_v3": [("Swimmer", "3", "SwimmerEnv", 1000, 360.0)],
    "mujoco.walker2d_v3": [("Walker2d", "3", "Walker2dEnv", 1000, None)],
    "mujoco.ant_v3": [("Ant", "3", "AntEnv", 1000, 6000.0)],
    "mujoco.humanoid_v3": [("Humanoid", "3", "HumanoidEnv", 1000, None)],
    "unittest": [
        ("CubeCrash", "0", "CubeCrash", None, 0.9),
        ("CubeCrashSparse", "0", "CubeCrashSparse", None, 0.9),
        ("CubeCrashScreenBecomesBlack", "0", "CubeCrashScreenBecomesBlack", None, 0.9),
        ("MemorizeDigits", "0", "MemorizeDigits", None, 20),
    ],
}

_GAMES = """adventure air_raid alien amidar assault asterix asteroids atlantis bank_heist battle_zone beam_rider berzerk
bowling boxing breakout carnival centipede chopper_command crazy_climber defender demon_attack double_dunk
elevator_action enduro fishing_derby freeway frostbite gopher gravitar hero ice_hockey jamesbond journey_escape kangaroo
krull kung_fu_master montezuma_revenge ms_pacman name_this_game phoenix pitfall pong pooyan private_eye qbert riverraid
road_runner robotank seaquest skiing solaris space_invaders star_gunner tennis time_pilot tutankham up_n_down venture
video_pinball wizard_of_wor yars_revenge zaxxon"""

CHANGED = {
    "BipedalWalker-v2": "has the lidar of -v3",
    "BipedalWalkerHardcore-v2": "has the lidar of -v3",
    "CarRacing-v0": "is Gymnasium's CarRacing-v3",
    "LunarLander-v2": "is Gymnasium's LunarLander-v3",
    "LunarLanderContinuous-v2": "is Gymnasium's LunarLanderContinuous-v3",
    **{f"{row[0]}-v{row[1][0]}": "is -v2, which came with MuJoCo 1.50" for row in _TASKS["mujoco"]},
    "Taxi-v1": "has the rules of -v3",
    "Taxi-v2": "has the map of -v3",
}
"""The ids whose task is no longer what it was."""


def specs() -> Iterator[_Spec]:
    for module, rows in {**_TASKS, "robotics": list(_robots())}.items():
        for name, versions, class_name, limit, threshold, *keywords in rows:
            for version in versions:
                spec = {"entry_point": f"gym.envs.{module}:{class_name}", "kwargs": dict(*keywords)}
                yield f"{name}-v{version}", {**spec, "max_episode_steps": limit, "reward_threshold": threshold}
    for game in _GAMES.split():
        yield from atari_specs(game)


def atari_specs(game: str) -> Iterator[_Spec]:
    skip = 3 if game == "space_invaders" else 4  # with 4, its lasers would be invisible
    for suffix, obs_type in (("", "image"), ("-ram", "ram")):
        for skipping, frames in (("", {}), ("Deterministic", {"frameskip": skip}), ("NoFrameskip", {"frameskip": 1})):
            for version in "034":
                sticky = {"repeat_action_probability": 0.25} if version == "0" else {}
                limits = {"": 10_000 if sticky else 100_000, "Deterministic": 100_000, "NoFrameskip": skip * 100_000}
                spec = {
                    "entry_point": "gym.envs.atari:AtariEnv",
                    "kwargs": {"game": game, "obs_type": obs_type, **frames, **sticky},
                    "max_episode_steps": limits[skipping],
                    "nondeterministic": (game, obs_type) == ("elevator_action", "ram"),
                }
                yield f"{game.title().replace('_', '')}{suffix}{skipping}-v{version}", spec


def _robots() -> Iterator[tuple[Any, ...]]:
    manipulations = {
        "Block": {"RotateZ": "z", "RotateParallel": "parallel", "RotateXYZ": "xyz", "Full": None, "": None},
        "Egg": {"Rotate": "xyz", "Full": None, "": None},
        "Pen": {"Rotate": "xyz", "Full": None, "": None},
    }
    for dense, reward in (("", {"reward_type": "sparse"}), ("Dense", {"reward_type": "dense"})):
        for task in ("Slide", "PickAndPlace", "Reach", "Push"):
            yield f"Fetch{task}{dense}", "01", f"Fetch{task}Env", 50, None, reward
        yield f"HandReach{dense}", "0", "HandReachEnv", 50, None, reward
        for thing, goals in manipulations.items():
            for goal, rotation in goals.items():
                name = f"HandManipulate{thing}{goal}"
                target = {"target_position": "ignore" if rotation else "random", "target_rotation": rotation or "xyz"}
                yield f"{name}{dense}", "0", f"Hand{thing}Env", 100, None, target | reward
                for version, touch in (("0", "boolean"), ("1", "sensordata")) if goal != "Full" else ():
                    keywords = {**target, **reward, "touch_get_obs": touch}
                    yield f"{name}TouchSensors{dense}", version, f"Hand{thing}TouchSensorsEnv", 100, None, keywords
