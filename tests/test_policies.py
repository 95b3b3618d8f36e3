import numpy as np
import pytest
import tensorflow.compat.v1 as tf
import tf_slim as slim
from helpers import assert_close

import tf1rl
from tf1rl import nn, policies


def make(kind, inputs=3, **options):
    observation = tf.placeholder(tf.float32, [None, inputs])

    def layers():
        features = nn.dense(nn.dense(observation, 16, tf.tanh), 12, tf.tanh)
        if kind is policies.OnehotCategorical:
            return nn.dense(features, 3), None
        return nn.dense(features, 2), tf.get_variable("action_logstd", [2]), None

    return kind(layers, observation, **options)


def kernels(sess):
    return sess.run(["network/dense/kernel/Read/ReadVariableOp:0", "net_old/dense/kernel/Read/ReadVariableOp:0"])


@pytest.mark.parametrize("group_ndims", [0, 1])
@pytest.mark.parametrize(("kind", "name"), [(policies.OnehotCategorical, "categorical"), (policies.Normal, "normal")])
def test_recorded_outputs(sess, corpus, kind, name, group_ndims):
    case = corpus(f"parts/policy_{name}")
    expected, action = case.expected, case.expected["action"]
    policy = make(kind, expected["obs"].shape[1], weight_update=0, group_ndims=group_ndims)
    assert sorted(variable.op.name for variable in tf.global_variables()) == sorted(case.facts["variables"])
    tf.train.Saver().restore(sess, str(case.prefix))
    feeds = {policy.managed_placeholders["observation"]: expected["obs"]}

    for attribute in ("logits",) if name == "categorical" else ("mean", "logstd", "std"):
        assert_close(sess.run(getattr(policy, attribute), feeds), expected[attribute])
    assert_close(sess.run(policy.log_prob(action), feeds), expected[f"log_prob_g{group_ndims}"])
    assert_close(sess.run(policy.prob(action), feeds), expected[f"prob_g{group_ndims}"])
    old = expected["log_prob_old_g0"]
    assert_close(sess.run(policy.log_prob_old(action), feeds), old.sum(axis=-1) if group_ndims else old)
    if group_ndims == (name == "normal"):
        loss, managed = policies.ppo_clip(policy, 0.2), policy.managed_placeholders
        feeds |= {managed["action"]: action, managed["processed_reward"]: expected["advantage"]}
        assert_close(sess.run(loss, feeds), expected["ppo_clip_loss"])


def test_properties_and_actions(sess):
    with tf.variable_scope("a"):
        discrete = make(policies.OnehotDiscrete)
        tf.get_variable("network_value/kernel", [1])
    normal = make(policies.Normal)
    sess.run(tf.global_variables_initializer())
    assert (discrete.act_dtype, discrete.is_continuous, discrete.action_shape) == (tf.int32, False, ())
    assert (normal.act_dtype, normal.is_continuous, normal.action_shape) == (tf.float32, True, (2,))
    assert (discrete.group_ndims, normal.group_ndims, discrete.n_categories) == (0, 1, 3)
    assert (len(discrete.trainable_variables), len(normal.trainable_variables)) == (6, 7)
    assert {int(discrete.act(np.zeros(3))) for _ in range(60)} == {0, 1, 2}
    assert_close(normal.act(np.zeros(3), {normal.std: [0, 0], normal.mean: [[3, 4]]}), [3, 4])


def test_without_an_old_network(sess):
    policy = make(policies.Normal)
    policy.sync_weights()
    policy.update_weights()
    assert (policy.weight_update_ops, policy.sync_weights_ops, policy.interaction_count) == (None, None, -1)
    with pytest.raises(AttributeError, match="no old network"):
        policy.log_prob_old(np.zeros((1, 2)))


@pytest.mark.parametrize(("weight_update", "share"), [(0, 1), (0.25, 0.25), (3, 1)])
def test_update_weights(sess, weight_update, share):
    policy = make(policies.Normal, weight_update=weight_update)
    sess.run(tf.global_variables_initializer())
    new, old = kernels(sess)
    assert (new != old).all()
    policy.update_weights()
    assert_close(kernels(sess)[1], share * new + (1 - share) * old)
    policy.sync_weights()
    np.testing.assert_array_equal(kernels(sess)[1], new)


def test_acting_copies_periodically(sess):
    policy = make(policies.OnehotCategorical, weight_update=2.5)
    sess.run(tf.global_variables_initializer())
    for count in (1, 2, 3):
        policy.act(np.zeros(3))
        assert policy.interaction_count == count
        assert np.array_equal(*kernels(sess)) == (count == 3)


def test_copies_include_slims_batch_norm_statistics(sess):
    observation = tf.placeholder(tf.float32, [None, 2])
    policy = policies.OnehotCategorical(lambda: (slim.batch_norm(observation), None), observation, weight_update=0)
    means = [variable for variable in tf.global_variables() if "moving_mean" in variable.name]
    sess.run(tf.global_variables_initializer())
    sess.run(means[0].assign([1, 2]))
    policy.sync_weights()
    assert sess.run(means[1]).tolist() == [1, 2]


@pytest.mark.parametrize("options", [{"weight_update": -1}, {"group_ndims": -1}])
def test_negative_values_are_refused(sess, options):
    with pytest.raises(ValueError, match="at least 0"):
        make(policies.Normal, **options)


def test_eager_mode_is_refused():
    with pytest.raises(tf1rl.Error, match="as_default"):
        policies.Normal(lambda: None, None)
