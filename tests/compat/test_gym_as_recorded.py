"""Our gym against what was recorded from the real one."""

import importlib.util
import json
import runpy
from pathlib import Path

import pytest

from tf1rl.compat.stand_ins import resolve

OLD = Path(__file__).parents[1] / "fixtures" / "old"
RECORDER = runpy.run_path(str(OLD / "record_gym_meanings.py"))
PROBES = dict(RECORDER["probes"](resolve("gym")))
ANSWERS = json.loads((OLD / "gym_meanings.json").read_text())
NAMES = {module: names for module, *names in map(str.split, (OLD / "gym_names.txt").read_text().splitlines())}
ROBOTS = """
import gym
env = gym.make("FetchReach-v1")
env.seed(0)
seen, rewards = env.reset(), set()
for _ in range(50):
    seen, reward, done, info = env.step([*(10 * (seen["desired_goal"] - seen["achieved_goal"])), 0])
    rewards.add(float(reward) + 0.0)
print(sorted(rewards), isinstance(env.unwrapped, gym.GoalEnv) and env.sim.data.time > 0)
"""


def approximately(value):
    if isinstance(value, list):
        return [approximately(part) for part in value]
    return pytest.approx(value, rel=1e-6, abs=1e-9) if isinstance(value, float) else value


@pytest.mark.parametrize("name", ANSWERS)
def test_a_probe_gets_gyms_answer(name):
    assert RECORDER["plain"](PROBES[name]()) == approximately(ANSWERS[name])


def test_every_name_imports():
    modules = {module: resolve(module) for module in NAMES if "robotics" not in module}
    missing = [f"{module}.{name}" for module in modules for name in NAMES[module] if not hasattr(modules[module], name)]
    assert missing == []


@pytest.mark.long
def test_robotics_runs_or_names_its_extra(old):
    names = {module: names for module, names in NAMES.items() if "robotics" in module}
    script = "".join(f"from {module} import {name}\n" for module in names for name in names[module]) + ROBOTS
    if importlib.util.find_spec("gymnasium_robotics") is None:
        script = f"try:\n    exec({script!r})\nexcept ImportError as error:\n    print(error)"
        assert 'pip install ".[robotics]"' in old(script).stdout
    else:
        assert old(script).stdout.splitlines()[-1] == "[-1.0, 0.0] True"


def test_a_dropped_name_says_what_to_use():
    with pytest.raises(NotImplementedError, match=r"gymnasium\.utils\.play"):
        resolve("gym.utils.play").play(None)
    with pytest.raises(NotImplementedError, match="copy of the task's file"):
        resolve("gym").make("Striker-v2")
