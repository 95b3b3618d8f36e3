"""From the same weights and data, updates agree with those that stable-baselines 2.10.2 made under TensorFlow 1.15."""

import lzma
from types import SimpleNamespace

import numpy as np
import pytest
from gymnasium import spaces
from helpers import ROOT, long, quick_only
from toy_envs import Match

import tf1rl
from algos import A2C, DDPG, DQN, PPO, SAC, TD3, TRPO

UPDATES = ROOT / "tests/fixtures/old/updates"
CHOICES, UNIT, WIDE = spaces.Discrete(3), spaces.Box(-1, 1, (2,)), spaces.Box(-99, 99, (2,))
SOFT = {"learning_rate": 0.01, "actor_learning_rate": 0.01, "tau": 0.3}
TRUST = {"max_kl": 0.01, "learning_rate": 0.01, "entropy_coef": 0.01}
# stable-baselines halves PPO's value loss, and then weights it by 0.5.
CLIPS = {"clip_range": 0.05, "value_clip_range": 0.05, "entropy_coef": 0.02, "value_coef": 0.25}
CASES = {
    "dqn": (DQN, CHOICES, 1, {"learning_rate": 0.01, "double": True}),
    "ddpg": (DDPG, UNIT, 1, SOFT | {"actor_learning_rate": 0.005}),
    "td3": (TD3, UNIT, 1, SOFT | {"target_noise_std": 0.4}),
    "sac": (SAC, UNIT, 1, SOFT),
    "sac-unmended": (SAC, UNIT, 1, SOFT),
    "ppo": (PPO, WIDE, 4, CLIPS | {"learning_rate": 0.01}),
    "a2c": (A2C, CHOICES, 1, {"learning_rate": 0.1, "entropy_coef": 0.05, "value_coef": 0.25}),
    "trpo": (TRPO, WIDE, 3, TRUST),
    "trpo-discrete": (TRPO, CHOICES, 3, TRUST),
}


def distances(case, tmp_path, **changes):
    """How far each of our weights is from theirs, after the first update and after the third."""
    algorithm, actions, epochs, settings = CASES[case]

    def recorded(updates):
        path = tmp_path / f"after {updates}"
        path.write_bytes(lzma.decompress((UPDATES / f"{case}-{updates}.xz").read_bytes()))
        env = Match(actions, spaces.Box(-8, 8, (3,)))
        return algorithm(env, init_from=path, xla=False, quiet=True, n_envs=1, **settings | changes)

    agent, data = recorded(0), np.load(UPDATES / f"{case}.npz")
    agent.rng = SimpleNamespace(permutation=np.arange, standard_normal=lambda shape, dtype: data["noise"])
    weights = [variable.op.name for variable in agent.graph.get_collection("trainable_variables")]
    names = [name for name in weights if not name.startswith(("target", "old_model"))]  # which start as copies
    found = []
    for number in range(3):
        s, a, r, done, next_s = (data[key][number] for key in ("s", "a", "r", "done", "next_s"))
        endings = (done, 0 * done) if isinstance(agent, tf1rl.OnPolicyAgent) else (done,)
        agent.train((s, a, r, *endings, next_s), epochs, len(s))
        if number != 1:
            ours, theirs = agent.policy.variables, recorded(number + 1).policy.variables
            found.append({name: np.abs(ours[name] - theirs[name]).max() for name in names})
    return found


def largest_distance(case, tmp_path, **changes):
    # Adam's first step has only the gradient's signs, so the third is held to the same limit.
    return max(max(found.values()) for found in distances(case, tmp_path, **changes))


@pytest.mark.parametrize("case", quick_only(["dqn", "ppo", "sac"], [case for case in CASES if case != "sac-unmended"]))
def test_updates_agree(case, tmp_path):
    assert largest_distance(case, tmp_path) < (1e-3 if case.startswith("trpo") else 1e-5)


@pytest.mark.long
def test_only_sacs_value_network_shows_the_fault_that_the_recorder_patches(tmp_path):
    first, _ = distances("sac-unmended", tmp_path)
    assert {name.split("/")[0] for name, distance in first.items() if distance >= 1e-5} == {"value"}


@pytest.mark.parametrize(
    ("case", "change"),
    [
        long("td3", {"policy_delay": 3}),
        long("sac", {"tau": 0.2}),
        ("ppo", {"value_coef": 0.5}),
        long("trpo", {"cg_damping": 0.2}),
    ],
)
def test_a_small_difference_would_show(case, change, tmp_path):
    assert largest_distance(case, tmp_path, **change) > (1e-3 if case == "trpo" else 1e-5)
