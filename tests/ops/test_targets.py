import pytest
import tensorflow.compat.v1 as tf

from tf1rl import ops


def scalars(scope, **values):
    with tf.variable_scope(scope):
        return [tf.get_variable(name, initializer=value) for name, value in values.items()]


def test_pairs_by_name_and_ignores_optimiser_slots_and_similar_scopes(sess):
    source, target = scalars("q", a=4.0, b=8.0), scalars("q_target", b=0.0, a=2.0)
    tf.train.AdamOptimizer().minimize(tf.add_n(source), var_list=source)
    sess.run(tf.global_variables_initializer())
    sess.run(ops.soft_update("q_target", "q", tau=0.25))
    assert sess.run(target) == [2, 2.5]
    sess.run(ops.hard_update("q_target", "q"))
    assert sess.run(target) == [8, 4]


@pytest.mark.parametrize(
    ("values", "message"), [({"c": 0.0}, "no partner: q/a, t/c"), ({"a": [0.0]}, r"a is \(1,\)"), ({}, "no variables")]
)
def test_a_mismatch_is_loud(sess, values, message):
    scalars("q", a=1.0)
    scalars("t", **values)
    with pytest.raises(ValueError, match=message):
        ops.hard_update("t", "q")
