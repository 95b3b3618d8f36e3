import shutil

import numpy as np
import pytest
import tensorflow.compat.v1 as tf
from helpers import assert_close, snapshot
from processes import run_python

import tf1rl
from tf1rl import nn, ops


class Regressor(tf1rl.Base):
    def __init__(self, save_path=None, seed=0, width=5):
        self.width = width
        super().__init__(save_path, seed)

    def _build_network(self):
        self.x = tf.placeholder(tf.float32, [None, 3])
        self.out = nn.dense(nn.dense(self.x, self.width, tf.tanh), 1)

    def _build_algorithm(self):
        loss = tf.reduce_mean(tf.square(self.out - 1))
        tf.summary.scalar("loss", loss)
        self.train_op = tf.train.AdamOptimizer(0.01).minimize(loss)

    def train(self, datas, training_epoches, batch_size):
        for _ in range(training_epoches):
            self.train_op.run({self.x: datas})  # in the default session
            self.increment_global_step.eval()

    def __call__(self, x=((1, 2, 3),)):
        return self.sess.run(self.out, {self.x: x})

    @property
    def step(self):
        return self.sess.run(self.global_step)


class RlpackDQN(tf1rl.Base):
    def _build_network(self):
        self.obs, self.next_obs = tf.placeholder(tf.float32, [None, 4]), tf.placeholder(tf.float32, [None, 4])
        with tf.variable_scope("main/q"):
            self.q = self.layers(self.obs)
        with tf.variable_scope("target/q"):
            self.q_target = self.layers(self.next_obs)

    def layers(self, x):
        return nn.dense(nn.dense(nn.dense(x, 64, tf.nn.relu), 64, tf.nn.relu), 2)

    def _build_algorithm(self):
        self.action = tf.placeholder(tf.int32, [None])
        self.reward, self.done = tf.placeholder(tf.float32, [None]), tf.placeholder(tf.float32, [None])
        target = ops.td_target(self.reward, 0.99 * (1 - self.done), tf.reduce_max(self.q_target, axis=1))
        loss = tf.reduce_mean(tf.square(ops.select(self.q, self.action) - target))
        variables = tf.trainable_variables("main/")
        gradients, _ = tf.clip_by_global_norm(tf.gradients(loss, variables), 40)
        step = tf.train.AdamOptimizer(1e-3).apply_gradients(zip(gradients, variables, strict=True))
        with tf.control_dependencies([step]):
            self.train_op = ops.soft_update("target/q", "main/q", tau=0.02)

    def train(self, datas, training_epoches, batch_size):
        self.train_op.run(dict(zip((self.obs, self.action, self.reward, self.done, self.next_obs), datas, strict=True)))


def trained(folder, saves=1):
    agent = Regressor(folder)
    for _ in range(saves):
        agent.train(np.ones((2, 3)), 2, 2)
        agent.save_model()
    return agent


def steps_in(folder):
    return sorted(int(path.stem.split("-")[1]) for path in (folder / "model").glob("*.index"))


def test_a_tf1_run_resumes_at_its_highest_step(corpus):
    case = corpus("parts/base_rotation")
    before = snapshot(case.folder)
    agent = Regressor(case.folder)
    assert agent.step == 14
    assert_close(agent(case.expected["x"]), case.expected["out_14"])
    for step in (6, 8, 10, 12):
        agent.restore(case.folder / "model" / f"model-{step}")
        assert_close(agent(case.expected["x"]), case.expected[f"out_{step}"])
    assert snapshot(case.folder) == before


def test_rlpack_dqn_resumes_and_makes_the_recorded_update(corpus):
    case = corpus("agents/rlpack2020_dqn_cartpole")
    agent, expected = RlpackDQN(case.folder), case.expected
    assert agent.sess.run(agent.global_step) == 1731  # which only the file's name holds
    assert_close(agent.sess.run(agent.q, {agent.obs: expected["obs"]}), expected["q"])
    assert_close(agent.sess.run(agent.q_target, {agent.next_obs: expected["next_obs"]}), expected["q_target"])
    agent.train([expected[name] for name in ("obs", "action", "reward", "done", "next_obs")], 1, 64)
    after = {f"after/{variable.op.name}": variable for variable in agent.graph.get_collection("trainable_variables")}
    assert len(after) == 12
    for name, variable in after.items():
        assert_close(agent.sess.run(variable), expected[name])


def test_saves_plain_checkpoints_and_resumes_after_a_move(folder, tmp_path, capsys):
    agent = trained(folder)
    assert "no checkpoint" in capsys.readouterr().err
    names = {"checkpoint", "model-2.index", "model-2.meta", "model-2.data-00000-of-00001"}
    assert {path.name for path in (folder / "model").iterdir()} == names
    moved = shutil.move(folder, tmp_path / "moved")
    assert tf.train.latest_checkpoint(f"{moved}/model").endswith("model-2")
    resumed = Regressor(moved, seed=5)
    assert "restored" in capsys.readouterr().err
    assert (resumed.step, resumed()) == (2, agent())


def test_a_copy_is_read_rather_than_the_path_in_its_state_file(tmp_path):
    original = trained(tmp_path / "a")
    expected = original()
    shutil.copytree(tmp_path / "a", tmp_path / "b")
    (tmp_path / "b/model/checkpoint").write_text(
        f'model_checkpoint_path: "{(tmp_path / "a").as_posix()}/model/model-2"'
    )
    original.sess.run(original.train_op, {original.x: np.ones((1, 3))})
    original.save_model()
    assert Regressor(tmp_path / "b")() == expected != Regressor(tmp_path / "a")()


def test_without_a_state_file_the_highest_number_wins(folder):
    trained(folder, saves=6)
    (folder / "model/checkpoint").unlink()
    assert Regressor(folder).step == 12


def test_keeps_five_across_restarts(folder):
    trained(folder, saves=4)
    trained(folder, saves=3)
    assert steps_in(folder) == [6, 8, 10, 12, 14]


def test_never_prunes_a_strangers_checkpoints(tmp_path):
    stranger = Regressor()
    with stranger.as_default():
        stranger.saver.save(stranger.sess, str(tmp_path / "model/model"), global_step=0)
    agent = Regressor(tmp_path)
    agent.save_model()
    trained(tmp_path, saves=7)
    assert steps_in(tmp_path) == [0, 6, 8, 10, 12, 14]


@pytest.mark.parametrize(
    "spelling",
    ["", "model", "model/checkpoint", "model/model-2", "model/model-2.index", "model/model-2.data-00000-of-00001"],
)
def test_restore_takes_any_spelling(folder, spelling):
    source, agent = trained(folder), Regressor(seed=7)
    assert agent() != source()
    agent.restore(folder / spelling)
    assert agent() == source()


def test_a_failed_restore_names_everything_and_changes_nothing(folder):
    trained(folder)
    agent = Regressor(width=4, seed=3)
    before = agent()
    with pytest.raises(tf1rl.Error, match=r"(?s)missing.*dense_1/kernel.*unused.*head/.*wrong shape.*dense/kernel"):
        agent.restore(folder, rename={"dense_1": "head"})
    assert agent() == before


def test_a_partial_restore_takes_what_fits(folder):
    source, agent = trained(folder), Regressor(width=4)
    report = agent.restore(folder, partial=True)
    assert "dense/kernel" in report.wrong_shape
    bias = "dense_1/bias/Read/ReadVariableOp:0"
    assert agent.sess.run(bias) == source.sess.run(bias) != 0
    with pytest.raises(tf1rl.Error, match="nothing was restored"):
        agent.restore(folder, rename=lambda name: f"other/{name}", partial=True)


def test_damage_and_absence_are_told_apart(folder, capsys):
    trained(folder, saves=2)
    for step in (4, 2):
        shard = folder / f"model/model-{step}.data-00000-of-00001"
        shard.write_bytes(shard.read_bytes()[:20])
        if step == 4:
            assert Regressor(folder).step == 2
            assert "Falling back to model-2" in capsys.readouterr().err
    with pytest.raises(tf1rl.Error, match="cut short or corrupt"):
        Regressor(folder)
    with pytest.raises(tf1rl.Error, match="does not exist"):
        Regressor().restore(folder / "nowhere")


def test_saving_needs_a_path():
    with pytest.raises(tf1rl.Error, match="without a save_path"):
        Regressor().save_model()


def test_a_variable_made_after_the_constructor_is_saved(tmp_path):
    agent = Regressor(tmp_path)
    with agent.as_default():
        late = tf.get_variable("late", initializer=3.0)
        with pytest.raises(tf1rl.Error, match=r"late.*not been initialised"):
            agent.save_model()
        late.initializer.run()
    assert tf.train.load_variable(agent.save_model(), "late") == 3


def test_agents_own_their_graphs(tmp_path):
    first, second = Regressor(tmp_path, seed=1), Regressor(seed=1)
    before = second()
    assert first() == before != Regressor(seed=2)()
    first.train(np.ones((2, 3)), 3, 2)
    first.save_model()
    first.close()
    assert second() == before
    assert tf.executing_eagerly()


def test_inside_anothers_graph_it_makes_a_private_one(sess):
    assert Regressor().graph is not sess.graph
    assert not sess.graph.get_operations()


def test_the_writer_holds_the_graph_and_the_summaries(tmp_path):
    with Regressor(tmp_path) as agent:
        agent.writer.add_summary(agent.sess.run(agent.summary, {agent.x: np.ones((1, 3))}), 7)
    events = list(tf.train.summary_iterator(str(next(tmp_path.glob("events.*")))))
    assert any(event.graph_def for event in events)
    assert (events[-1].step, events[-1].summary.value[0].tag) == (7, "loss")


@pytest.mark.long
def test_tf1_idioms_work_after_disable_v2_behavior(tmp_path):
    script = """
import numpy as np, tf1rl, tensorflow.compat.v1 as tf
tf.disable_v2_behavior()
from test_base import Regressor
from algos import DQN
from helpers import small
from examples.slim_network import features
older, agent = Regressor("a"), Regressor("b")
assert tf.get_default_graph() is agent.graph and tf.train.get_global_step() is agent.global_step
assert {variable.op.type for variable in tf.global_variables()} == {"VarHandleOp"}
assert agent.sess.run(tf.add_n([tf.size(v) for v in tf.trainable_variables()])) == 26
older.train(np.ones((2, 3)), 1, 2)
assert older.save_model().endswith("model-1")
assert small(DQN, save_path="c", network=features, gradient_steps=2, xla=True).learn(100).updates == 32
assert tf1rl.load("c").get_action(np.zeros((3, 4))).shape == (3,)
"""
    assert "XLA cannot" not in run_python("-c", script, cwd=tmp_path).stderr
