"""What every algorithm must do."""

import functools

import numpy as np
import pytest
import tensorflow.compat.v1 as tf
import tf_slim as slim
import yaml
from gymnasium import spaces
from helpers import ALGORITHMS, RecurrentPPO, assert_close, digest, long, quick_only, rows, small
from toy_envs import REAL_ACTIONS, Constant, Counter, Match

import tf1rl
from algos import A2C, C51, DDPG, DQN, DRQN, IQN, PPO, QRDQN, SAC, TD3, TRPO, VPG, Rainbow
from algos.bounded import BoundedActor
from examples.quantile_dqn import QuantileDQN
from examples.slim_network import features
from tf1rl.agents.agent import parts_of
from tf1rl.ops.calls import Call

each_algorithm = pytest.mark.parametrize("algorithm", quick_only([DQN, PPO], ALGORITHMS))
UNEVEN_BOUNDS = spaces.Box(np.array([0, -300], "f"), np.array([0.1, 100], "f"))
QUICK = {
    DQN: {"learning_rate": 0.01, "train_every": 1, "target_update_every": 20, "final_epsilon": 0.5},
    PPO: {"learning_rate": 0.01, "epochs": 8, "rollout_steps": 64, "batch_size": 32, "max_grad_norm": None},
    # On inputs that are mostly 0, a narrow ReLU critic can lose all of its units.
    DDPG: {"learning_rate": 0.01, "actor_learning_rate": 0.002, "train_every": 1, "tau": 0.05, "noise_std": 0.5}
    | {"hidden": (64,)},
    DRQN: {"learning_rate": 0.01, "train_every": 2, "tau": 0.1, "final_epsilon": 0.5},
}
QUICK[RecurrentPPO] = QUICK[TRPO] = QUICK[PPO]
QUICK[VPG] = QUICK[PPO] | {"actor_learning_rate": 0.03}
QUICK[A2C] = {"learning_rate": 0.01, "max_grad_norm": None}
QUICK[C51] = QUICK[Rainbow] = QUICK[DQN] | {"v_min": 0, "v_max": 20, "atoms": 21}
QUICK[QRDQN] = QUICK[IQN] = QUICK[DQN]
QUICK[TD3] = QUICK[DDPG]
# The temperature is so low that the entropy adds nothing to a value.
QUICK[SAC] = {name: value for name, value in QUICK[DDPG].items() if name != "noise_std"} | {"temperature": 0.003}
QUICK[SAC] |= {"learn_temperature": False, "random_steps": 300}


def quick(algorithm, env, **settings):
    return small(algorithm, env, **{"final_learning_rate": 1e-4, "xla": True, **QUICK[algorithm], **settings})


def actions_for(algorithm):
    return REAL_ACTIONS if issubclass(algorithm, BoundedActor) else spaces.Discrete(2)


def value_of(agent):
    outputs = agent.policy.outputs([[1.0]])
    return next(outputs[name] for name in ("q_values", "values", "q", "q1") if name in outputs).max()


@each_algorithm
@pytest.mark.parametrize(("terminates", "length", "value"), [(False, 5, 10), (True, 1, 1)])
def test_a_time_limit_bootstraps_and_a_termination_does_not(algorithm, terminates, length, value):
    agent = quick(algorithm, lambda: Constant(length, terminates, actions_for(algorithm)), gamma=0.9)
    assert value_of(agent.learn(5000)) == pytest.approx(value, rel=0.02)


@pytest.mark.parametrize(
    ("algorithm", "action_space"),
    [
        (DQN, spaces.Discrete(3, start=-1)),
        long(DRQN, spaces.Discrete(3, start=-1)),
        long(RecurrentPPO, spaces.Box(-1, 1, (2, 1))),
        long(PPO, spaces.Discrete(3, start=-1)),
        long(PPO, spaces.MultiDiscrete([2, 3], start=[5, 0])),
        long(PPO, spaces.MultiBinary(3)),
        (PPO, spaces.Box(-1, 1, (2, 1))),
        long(Rainbow, spaces.Discrete(3, start=-1)),
        long(VPG, spaces.MultiDiscrete([2, 3], start=[5, 0])),
        long(A2C, spaces.MultiBinary(3)),
        long(TRPO, spaces.MultiDiscrete([2, 3], start=[5, 0])),
        long(TRPO, spaces.MultiBinary(3)),
        long(TRPO, spaces.Box(-1, 1, (2, 1))),
        (DDPG, UNEVEN_BOUNDS),
        *(long(algorithm, UNEVEN_BOUNDS) for algorithm in (TD3, SAC)),
    ],
    ids=str,
)
def test_learns_in_each_action_space(algorithm, action_space):
    def env():
        return Match(action_space)

    assert tf1rl.evaluate(quick(algorithm, env).learn(3000), env).mean_return > 0.9


@pytest.mark.parametrize(
    ("algorithm", "observation_space"),
    [
        (DQN, spaces.Discrete(4, start=2)),
        long(DQN, spaces.Box(0, 255, (40, 40, 3), np.uint8)),
        long(PPO, spaces.Dict(cue=spaces.Box(0, 255, (36, 36), np.uint8), other=spaces.Discrete(3))),
        long(PPO, spaces.Tuple([spaces.Discrete(2), spaces.MultiBinary(2)])),
        long(DDPG, spaces.Dict(cue=spaces.Box(0, 1, ()), other=spaces.Box(0, 1, (2, 2)))),
    ],
    ids=range(5),
)
def test_learns_from_each_observation_space_and_plays_from_its_folder(algorithm, observation_space, tmp_path):
    def env():
        return Match(actions_for(algorithm), observation_space)

    agent = quick(algorithm, env, learning_rate=0.002, save_path=tmp_path).learn(2500 if algorithm is DDPG else 600)
    assert (agent.settings.network == "nature_cnn") == ("uint8" in str(observation_space))
    assert tf1rl.evaluate(tf1rl.load(tmp_path), env).mean_return > 0.9


@pytest.mark.long
@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_learns_with_a_slim_network(algorithm):
    def env():
        return Match(actions_for(algorithm))

    agent = quick(algorithm, env, network=features, hidden=(), learning_rate=0.003).learn(4000)
    assert tf1rl.evaluate(agent, env).mean_return > 0.9
    variables = agent.policy.variables
    moving_means = [value for name, value in variables.items() if name.endswith("moving_mean")]
    assert moving_means
    assert all(mean.any() for mean in moving_means)


@pytest.mark.long
@each_algorithm
def test_a_users_regulariser_reaches_the_loss(algorithm):
    def network(observation):
        # The input is 0, so nothing but the regulariser can move these weights.
        return slim.fully_connected(0 * observation, 4, weights_regularizer=slim.l2_regularizer(1.0), scope="idle")

    settings = {"actor_learning_rate": 0.01} if issubclass(algorithm, BoundedActor) else {}
    if algorithm in (VPG, A2C, TRPO):  # their policies take one step for each rollout
        settings["rollout_steps"] = 4
    variables = quick(algorithm, None, network=network, **settings).learn(2000).policy.variables
    idle = [value for name, value in variables.items() if name.endswith("idle/weights") and "target" not in name]
    assert idle
    assert np.abs(idle).max() < 0.01


@pytest.mark.parametrize("algorithm", quick_only([DQN, PPO], ALGORITHMS))
def test_learns_from_given_data(algorithm):
    env = Match(actions_for(algorithm))
    agent, rng = quick(algorithm, Match(actions_for(algorithm))), np.random.default_rng(0)
    is_on_policy = isinstance(agent, tf1rl.OnPolicyAgent)
    for _ in range(10):
        steps = []
        for _ in range(100):
            s, _ = env.reset(seed=int(rng.integers(1000)))
            env.action_space.seed(int(rng.integers(1000)))
            agent.policy.reset_state()
            a = agent.get_action([s], deterministic=False)[0] if is_on_policy else env.action_space.sample()
            next_s, r, done, truncated, _ = env.step(a)
            steps.append((s, a, r, done, truncated, next_s) if is_on_policy else (s, a, r, done, next_s))
        logs = agent.train(list(zip(*steps, strict=True)), 10, 32)
    assert (agent.steps, agent.updates) == (0, 400)
    assert np.isfinite(list(logs.values())).all()
    assert tf1rl.evaluate(agent, env).mean_return > 0.9


def test_given_data_also_moves_the_target_network():
    ones = np.ones((64, 1))
    agent = quick(DQN, Constant, gamma=0.9)
    agent.train((ones, np.arange(64) % 2, ones, 0 * ones, ones), 400, 16)
    assert value_of(agent) == pytest.approx(10, rel=0.02)


@pytest.mark.parametrize(
    ("change", "message"),
    [({1: [0, 2]}, "Action 1 of the data"), ({2: [1, np.nan]}, "r in datas holds NaN"), ({3: [0]}, "one length")],
)
def test_bad_data(change, message):
    datas = dict(enumerate([np.zeros((2, 4)), [0, 1], [1, 1], [0, 0], np.zeros((2, 4))])) | change
    with pytest.raises(tf1rl.Error, match=message):
        small(DQN).train(list(datas.values()), 1, 2)


def test_no_stored_step_crosses_a_reset():
    agent = small(DQN, Counter, n_envs=3).learn(120)
    stored = agent.replay.get_state()["rows"].read(0, 120)
    np.testing.assert_array_equal(stored["observation"].ravel(), np.arange(120) // 3 % 5)
    np.testing.assert_array_equal(stored["next_observation"], stored["observation"] + 1)
    assert not stored["terminated"].any()


@pytest.mark.parametrize(
    ("algorithm", "settings", "steps"),
    [
        (DQN, {"gradient_steps": 10, "double": True, "noisy": True, "network": features}, 40),
        (DQN, {"prioritized": True}, 76),
        long(DDPG, {"gradient_steps": 5, "network": features}, 44),
        (PPO, {"epochs": 5}, 32),
        long(RecurrentPPO, {"epochs": 5}, 32),
        long(DRQN, {"gradient_steps": 5, "burn_in": 1}, 44),
        long(C51, {"gradient_steps": 10}, 40),
        long(QRDQN, {"gradient_steps": 10}, 40),
        long(IQN, {"gradient_steps": 10}, 40),
        long(TD3, {"gradient_steps": 5, "network": features}, 44),
        long(SAC, {"gradient_steps": 5, "network": features}, 44),
        long(VPG, {"epochs": 5}, 32),
        long(TRPO, {"epochs": 5}, 32),
    ],
)
def test_compiled_and_plain_updates_agree(algorithm, settings, steps, capsys):
    # Adam magnifies rounding in a gradient that should be 0, such as that of a bias before a batch norm.
    agents = [small(algorithm, xla=xla, adam_epsilon=1e-4, **settings).learn(steps) for xla in (True, False)]
    compiled, plain = (agent.policy.variables for agent in agents)
    assert [(agent.updates, bool(parts_of(agent).plan.train_step.path.calls)) for agent in agents] == [
        (10, True),
        (10, False),
    ]
    for name, value in compiled.items():
        np.testing.assert_allclose(value, plain[name], rtol=1e-5, atol=1e-5, err_msg=name)
    assert not capsys.readouterr().err


@pytest.mark.parametrize(("network", "is_compiled"), [("nature_cnn", True), ("atari_muzero", False)])
def test_heavy_convolutions_are_left_to_tensorflows_own_kernels(network, is_compiled):
    screens = spaces.Box(0, 255, (84, 84, 4), np.uint8)
    agent = small(PPO, Match(observation_space=screens), network=network, batch_size=32, xla=True, onednn=False)
    assert bool(parts_of(agent).plan.train_step.path.calls) == is_compiled


def test_a_convolutional_policy_acts_alike_compiled_and_plain(capsys):
    pictures = spaces.Box(0, 255, (36, 36, 1), np.uint8)
    agents = [small(PPO, Match(observation_space=pictures), xla=xla, onednn=False) for xla in (True, False)]
    for agent in agents:
        agent.learn(30)
    compiled, plain = (parts_of(agent).loop.open_rollout().action for agent in agents)
    np.testing.assert_array_equal(compiled, plain)
    assert len(np.unique(plain)) == 2
    assert "XLA" not in capsys.readouterr().err


@pytest.mark.parametrize(("algorithm", "env"), [(DQN, "CartPole-v1"), (PPO, "Pendulum-v1"), (DDPG, "Pendulum-v1")])
def test_a_small_policy_acts_in_numpy_and_never_on_stale_weights(algorithm, env):
    agent = small(algorithm, env, normalize_observations=algorithm is PPO, xla=True).learn(10)
    output = next(
        tensor for name, tensor in agent.policy.acting.outputs.items() if name in ("q_values", "mean", "actions_unit")
    )
    quick, plain = (
        parts_of(agent).calls._prepare_observed([output]),
        Call(agent.sess, [output], agent.policy.acting.inputs),
    )
    assert quick._quick_size == 1
    with agent.as_default():
        shift = tf.group([variable.assign_add(tf.fill(variable.shape, 0.01)) for variable in tf.trainable_variables()])
    changes = [
        lambda: agent.learn(100),
        lambda: agent.sess.run(shift),
        agent.sess.make_callable(shift),
        agent._call([shift]),
    ]
    observation, seen = parts_of(agent).collector.observations.copy(), set()
    for change in [lambda: None, *changes]:
        change()
        (value,) = quick(agent.rng, observation)
        np.testing.assert_allclose(value, plain(agent.rng, observation)[0], rtol=1e-5, atol=1e-6)
        seen.add(value.tobytes())
    assert len(seen) == 5


@pytest.mark.parametrize("kernel_version", [1, 2])
def test_a_gaussian_policy_samples_in_numpy_from_kernel_version_2_on(kernel_version):
    env = Match(action_space=UNEVEN_BOUNDS)
    agent = small(PPO, env, xla=True, initial_log_std=-1, kernel_version=kernel_version).learn(1)
    acting, observation = agent.policy.acting, parts_of(agent).collector.observations
    calls = parts_of(agent).calls._prepare_observed([acting.sample]), Call(agent.sess, [acting.sample], acting.inputs)
    assert (calls[0]._quick_size == 1) == (kernel_version == 2)
    assert_close(*(call(np.random.default_rng(0), observation) for call in calls))


def test_a_run_from_before_the_settings_goes_on_with_the_kernels_of_then(tmp_path):
    small(DQN, None, tmp_path).learn(1).close()
    config = yaml.safe_load((tmp_path / "config.yml").read_text())
    assert (config["settings"].pop("onednn"), config["settings"].pop("kernel_version")) == (True, 2)
    (tmp_path / "config.yml").write_text(yaml.safe_dump(config))
    with small(DQN, None, tmp_path) as agent:
        assert (agent.settings.onednn, agent.settings.kernel_version) == (False, 1)


@pytest.mark.parametrize(
    ("layer", "notice"),
    [
        (lambda x: tf.reshape(tf.py_func(np.abs, [x], tf.float32), [-1, 4]), "XLA cannot compile"),
        (lambda x: slim.dropout(x, 0.9), "a resumed run is not exact"),
    ],
)
def test_a_network_that_cannot_be_compiled_trains_on_the_plain_path(layer, notice, capsys):
    agent = small(DQN, network=layer, gradient_steps=3, xla=True)
    before = digest(agent.policy.variables)
    assert agent.learn(48).updates == 9
    assert digest(agent.policy.variables) != before
    assert capsys.readouterr().err.count(notice) == 1


def test_callbacks_see_every_step_and_can_stop(capsys):
    seen = []
    agent = small(PPO, n_envs=2).learn(100, lambda agent: seen.append(agent.steps) or agent.steps < 10)
    assert (seen, agent.steps) == ([2, 4, 6, 8, 10], 10)
    agent.learn(10)
    assert "nothing left to do" in capsys.readouterr().err


def test_the_run_folder(folder):
    agent = small(DQN, "toy_envs:Counter-v0", folder, eval_every=100, eval_episodes=2, final_epsilon=0.2).learn(230)
    names = {path.name.partition(".out.")[0] for path in folder.iterdir()} - {".lock"}
    files = {"config.yml", "progress.csv", "0.monitor.csv", "events", "curve.png", "policy.pb", "policy.json"}
    assert names == {"model", "best", *files}
    config = yaml.safe_load((folder / "config.yml").read_text())
    assert (config["tf1rl_format"], config["algorithm"], config["env"]) == (1, "DQN", "toy_envs:Counter-v0")
    assert (config["settings"]["horizon"], config["settings"]["threads"]) == (230, 1)
    assert config["versions"]["tensorflow"] == tf.__version__

    progress = rows(folder / "progress.csv")
    assert [row["time/total_timesteps"] for row in progress] == ["50", "100", "150", "200", "230"]
    assert [row["eval/mean_reward"] for row in progress] == ["", "5.0", "", "5.0", ""]
    last = {
        key: float(progress[-1][key]) for key in ("rollout/ep_rew_mean", "rollout/exploration_rate", "train/n_updates")
    }
    assert list(last.values()) == [5, 0.2, agent.updates]
    assert (folder / "0.monitor.csv").read_text().startswith('#{"t_start": ')
    assert rows(folder / "0.monitor.csv") == [{"r": "5.0", "l": "5"}] * 46
    assert (folder / "curve.png").read_bytes().startswith(b"\x89PNG")


def test_a_checkpoint_is_a_plain_saver_checkpoint(tmp_path):
    agent = small(DQN, save_path=tmp_path).learn(100)
    prefix = tf.train.latest_checkpoint(str(tmp_path / "model"))
    with tf.Graph().as_default(), tf.Session() as sess:
        tf.train.import_meta_graph(prefix + ".meta").restore(sess, prefix)
        assert sess.run(tf.train.get_global_step()) == 100
        q_values = sess.run(agent.policy.acting.outputs["q_values"].name, {"observation:0": np.ones((1, 4))})
    assert_close(q_values, agent.policy.outputs(np.ones((1, 4)))["q_values"])


def test_sources_of_settings():
    plain_dqn = functools.partial(DQN, xla=False)
    tuned, plain = plain_dqn("CartPole-v1", batch_size="7"), plain_dqn("CartPole-v1", preset=None)
    assert (tuned.settings.batch_size, plain.settings.batch_size) == (7, 32)
    assert tuned.settings.train_every != plain.settings.train_every == 4
    assert plain_dqn("MountainCar-v0", preset="CartPole-v1").settings.train_every == tuned.settings.train_every
    assert plain_dqn(network=features).settings.hidden == ()
    assert plain_dqn(seed=None).settings.seed != plain_dqn(seed=None).settings.seed


def test_an_algorithm_that_leaves_something_out_is_told_so():
    class Silent(DQN):
        def _build_algorithm(self):
            pass

    class Counting(DQN):
        def _build_algorithm(self):
            self._set_update(self.increment_global_step, {"loss": tf.zeros([])})

    with pytest.raises(tf1rl.Error, match=r"must call self\._set_update"):
        Silent()
    with pytest.raises(tf1rl.Error, match="global_step only when it saves"):
        Counting()
    with pytest.raises(tf1rl.Error, match="cannot use prioritized"):
        QuantileDQN(prioritized=True)


def test_a_schedule_keeps_its_shape_when_only_its_start_is_given():
    settings = PPO(learning_rate=1e-6, clip_range=0.1, final_clip_range=0.05).settings
    assert (settings.final_learning_rate, settings.final_clip_range) == (1e-8, 0.05)


def test_randomness_in_acting_alone_is_announced(capsys):
    class Sampling(PPO):
        def _set_policy(self, action, sample, **outputs):
            super()._set_policy(action, tf1rl.distributions.Categorical(outputs["logits"]).sample(), **outputs)

    small(Sampling)
    assert "a resumed run is not exact" in capsys.readouterr().err


def test_evaluating_from_a_callback_leaves_the_training_environment_alone():
    env, scores = Counter(), []
    agent = small(DQN, env).learn(20, lambda agent: scores.append(tf1rl.evaluate(agent, env, 1).mean_return))
    assert scores == [tf1rl.evaluate(agent).mean_return] * 20 == [5] * 20
    assert agent.replay.get_state()["rows"].read(0, 20)["next_observation"].ravel().tolist() == [1, 2, 3, 4, 5] * 4
