"""How the bounds of Box actions bear on learning."""

import numpy as np
import pytest
import yaml
from gymnasium import spaces
from helpers import assert_close, long, set_variables, small
from toy_envs import Constant, Match

import tf1rl
from algos import A2C, DDPG, PPO, SAC, TD3, TRPO, VPG

pytestmark = pytest.mark.usefixtures("empty_curves")

CUES = [[0.0], [1.0]]


@pytest.mark.parametrize("algorithm", [PPO, *map(long, (A2C, VPG, TRPO, DDPG, SAC))])
def test_an_agent_learns_alike_at_any_scale(algorithm):
    def shares_of_the_range(low, high):
        with small(algorithm, Match(spaces.Box(np.float32(low), np.float32(high)))) as agent:
            before = agent.get_action(CUES)
            return (np.array([before, agent.learn(steps).get_action(CUES)]) - low) / np.subtract(high, low)

    steps = 960 if algorithm is A2C else 96  # RMSProp's first steps are small
    before, after = shares_of_the_range([-1, -1], [1, 1])
    assert np.abs(after - before).max() > 1e-3
    np.testing.assert_allclose(shares_of_the_range([-1e-3, 0], [1e-3, 5000]), [before, after], atol=1e-4)


def test_only_bounded_actions_are_scaled():
    largest = np.finfo(np.float32).max
    space = spaces.Box(np.float32([0, -largest, 3, 2]), np.float32([0.2, largest, np.inf, 2]))
    outputs = small(PPO, Constant(action_space=space)).policy.outputs([[0]])
    assert_close(outputs["mean"], [[0.1, 0, 3, 2]])
    assert_close(np.exp(outputs["log_std"]), [[0.1, 1, 1, 1]])


@pytest.mark.parametrize("bound", [np.inf, np.finfo(np.float32).max, 1e20])
def test_a_bound_that_means_none_is_refused_where_one_is_needed(bound):
    with pytest.raises(tf1rl.Error, match="SAC needs finite action bounds"):
        small(SAC, Constant(action_space=spaces.Box(0, bound, (1,))))


@pytest.mark.parametrize(("algorithm", "name"), [(PPO, "scale_actions"), long(DDPG, "saturation_penalty")])
def test_a_run_from_before_a_setting_goes_on_without_it(algorithm, name, tmp_path):
    small(algorithm, "Pendulum-v1", tmp_path, **{name: 0}).learn(10).close()
    config = yaml.safe_load((tmp_path / "config.yml").read_text())
    del config["settings"][name]
    (tmp_path / "config.yml").write_text(yaml.safe_dump(config, sort_keys=False))
    assert getattr(algorithm.Settings, name)
    with algorithm(save_path=tmp_path, quiet=True) as resumed:
        assert not getattr(resumed.settings, name)
    assert not getattr(algorithm(init_from=tmp_path).settings, name)


@pytest.mark.parametrize("penalty", [0, 0.01])
def test_a_saturated_actor_comes_back_or_gets_a_notice(penalty, capsys, monkeypatch):
    monkeypatch.setattr("tf1rl.training.saturation._STEPS_STUCK", 200)
    options = {"saturation_penalty": penalty, "learning_rate": 0.01, "train_every": 1}
    agent = small(TD3, Match(spaces.Box(-1, 1, (1,)), spaces.Box(1, 2, (1,))), **options)
    set_variables(agent, {"actor/output/bias": 12})
    if penalty:
        assert agent.learn(300).get_action([[1], [2]]).max() < 0.9
    else:
        assert agent.learn(300).get_action([[1], [2]]).min() == 1
        assert capsys.readouterr().err.count("the policy is saturated: since step 50") == 1


@pytest.mark.parametrize(
    ("weights", "is_stuck"), [({"kernel": 0, "bias": 9}, True), ({"kernel": 18, "bias": -9}, False)]
)
def test_a_policy_that_switches_between_its_bounds_gets_none(weights, is_stuck, capsys, monkeypatch):
    monkeypatch.setattr("tf1rl.training.saturation._STEPS_STUCK", 50)
    agent = small(PPO, Match(spaces.Box(-1, 1, (1,))), hidden=())
    set_variables(agent, {f"model/policy/output/{name}": value for name, value in weights.items()})
    agent.learn(100)
    assert ("saturated" in capsys.readouterr().err) == is_stuck


@pytest.mark.long
def test_td3_leaves_the_bound_on_which_a_seed_once_stuck():
    with TD3("InvertedPendulum-v4", seed=109, quiet=True, eval_every=0) as agent:
        assert tf1rl.evaluate(agent.learn(3000)).mean_return > 20  # it is 3 at a bound
