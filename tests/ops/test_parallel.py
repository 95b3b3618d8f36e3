import numpy as np
import pytest
import tensorflow.compat.v1 as tf
from helpers import assert_same_variables, long, small

from algos import DDPG, DQN, PPO, SAC, TD3
from tf1rl.agents.agent import parts_of
from tf1rl.ops import calls, onednn, parallel
from tf1rl.ops.compiled import CompiledStep

pytestmark = pytest.mark.usefixtures("empty_curves")
needs_onednn = pytest.mark.skipif(not onednn.is_available(), reason="needs oneDNN on x86")
LARGE = {"hidden": (320, 320), "batch_size": 256, "xla": True}


@pytest.fixture
def graph():
    with tf.Graph().as_default() as graph:
        yield graph


def variable(value):
    return tf.Variable(np.float32(value), use_resource=True)


def slowly(value):
    """The value, once a thread has been busy for a millisecond."""
    work = variable(np.zeros((300, 300)))
    return value + tf.reduce_sum(tf.matmul(work, work))


def in_parallel(ops, results):
    train_op = tf.group(ops)
    step = CompiledStep([train_op, *results], [])
    assert parallel.can_reorder(step.graph_def)
    parallel.reorder(step.graph_def, train_op.name)
    copies = step.fixed(1)
    sess = calls.make_session(tf.get_default_graph(), threads=2, parallel=True)
    sess.run(tf.global_variables_initializer())
    return calls.raw_call(sess, copies, [], parallel=True), step.graph_def


def test_accesses_that_nothing_orders_keep_the_order_in_which_they_were_built(graph):
    x = variable([1, 2])
    before = tf.gather(x, tf.cast(slowly(0.0), tf.int32))
    writes = [x.assign([10, 20], read_value=False), x.assign_add(slowly([1.0, 1]), read_value=False)]
    between = x.read_value()
    call, _ = in_parallel([*writes, x.assign([5, 6], read_value=False)], [before, between])
    assert [[value.tolist() for value in call()] for _ in range(2)] == [[1, [11, 21]], [5, [11, 21]]]


@pytest.mark.parametrize(("is_due", "expected"), [(1, [2, 6]), (0, [0, 3])])
def test_so_do_those_in_a_condition(is_due, expected, graph):
    x, two = variable(1), variable(np.full((300, 300), 2 / 300**3) ** 0.5)

    def branch():
        writes = [x.assign(tf.reduce_sum(tf.matmul(two, two)), read_value=False)]
        read = x.read_value()
        with tf.control_dependencies([*writes, x.assign_add(2.0, read_value=False)]):
            return tf.add_n([read, read, -read])

    result = tf.cond(variable(is_due) > 0, branch, lambda: 0.0)
    last = x.assign_add(2.0).read_value()
    call, _ = in_parallel([last], [result, last])
    assert call() == pytest.approx(expected, rel=1e-3)


def test_an_op_does_not_wait_for_another_variable(graph):
    critic, actor = variable(0), variable(0)
    with tf.control_dependencies([critic.assign_add(1.0, read_value=False)]):
        read = actor.read_value()
    call, part = in_parallel([read], [read, critic.read_value()])
    assert call() == [0, 1]
    assert next(node for node in part.node if node.name == read.op.inputs[0].op.name).input == [actor.op.name]


def test_a_sum_is_added_from_the_left_whichever_terms_are_still_in_use(graph):
    first, second, third = (tf.abs(variable([value])) for value in (1e8, 1e8, 1))
    second = -second
    total = tf.add_n([first, second, third])
    call, _ = in_parallel([total], [total, first, second])
    assert call()[0] == 1  # and 0 if it began with the third


@pytest.mark.parametrize(
    "build",
    [
        lambda x: tf.debugging.assert_positive(x),
        lambda x: tf.py_func(print, [x.read_value()], []),
        lambda x: tf.cond(x > 0, lambda: tf.py_func(abs, [x.read_value()], tf.float32), lambda: 0.0),
        lambda x: tf.while_loop(lambda y: y < 3, lambda y: y + 1, [x.read_value()]),
        lambda x: tf.raw_ops.AssignVariableOp(resource=tf.identity(x.handle), value=1.0),
        lambda x: tf.assign(tf.Variable(0.0, use_resource=False), x),
        lambda x: tf.raw_ops.Switch(data=x, pred=x > 0)[0],
    ],
)
def test_other_state_and_control_flow_are_left_alone(build, graph):
    assert not parallel.can_reorder(CompiledStep([tf.group(build(variable(1)))], []).graph_def)


def test_a_graph_that_was_edited_out_of_order_is_left_alone(graph):
    x = variable(1)
    read = x.read_value()
    read.op._add_control_input(x.assign(2.0, read_value=False))
    assert not parallel.can_reorder(CompiledStep([read], []).graph_def)


@needs_onednn
@pytest.mark.parametrize(
    ("algorithm", "settings"),
    [
        (TD3, {"gradient_steps": 2}),
        long(SAC, {}),
        long(DDPG, {"prioritized": True}),
        long(DQN, {"double": True, "hidden": (512, 512)}),
    ],
)
def test_an_agent_learns_as_on_the_plain_path(algorithm, settings, capsys):
    settings = LARGE | {"adam_epsilon": 1e-3} | settings
    agents = [small(algorithm, **settings | {"xla": xla}).learn(48) for xla in (True, False)]
    assert [parts_of(agent).plan.train_step.path.is_parallel for agent in agents] == [True, False]
    assert agents[0].updates > 2
    for name, value in agents[0].policy.variables.items():
        np.testing.assert_allclose(value, agents[1].policy.variables[name], atol=1e-5, err_msg=name)
    assert not capsys.readouterr().err


@needs_onednn
@pytest.mark.long
@pytest.mark.parametrize("algorithm", [SAC, TD3])
def test_resume_is_exact_and_more_threads_change_no_bit(algorithm, tmp_path):
    def trained(path, steps, threads=None):
        with small(algorithm, None, tmp_path / path, **LARGE, train_every=1, horizon=300, threads=threads) as agent:
            assert parts_of(agent).plan.train_step.path.is_parallel
            return agent.learn(steps).policy.variables

    trained("resumed", 151)
    assert_same_variables(unbroken := trained("unbroken", 300), trained("resumed", 300))
    assert_same_variables(unbroken, trained("wide", 300, threads=5))


@pytest.mark.parametrize(
    ("algorithm", "settings"),
    [
        (DDPG, {"onednn": False}),
        long(DDPG, {"threads": 1}),
        long(DDPG, {"layer_norm": True}),
        long(DDPG, {"batch_size": 32}),
        long(PPO, {"rollout_steps": 256}),
    ],
)
def test_other_updates_stay_with_xla(algorithm, settings):
    with small(algorithm, **LARGE | settings) as agent:
        assert parts_of(agent).plan.train_step.path.calls[1]._compiler == "XLA"
