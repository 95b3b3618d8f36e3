import numpy as np
import pytest
import tensorflow.compat.v1 as tf
from scipy import stats

import tf1rl
from tf1rl.ops import calls, fed_noise


@pytest.mark.parametrize(
    ("kind", "reference"),
    [
        ("normal", stats.norm()),
        ("uniform", stats.uniform()),
        ("gumbel", stats.gumbel_r()),
        ("truncated_normal", stats.truncnorm(-2, 2)),
    ],
)
def test_fed_noise(sess, kind, reference):
    x = tf.placeholder(tf.float32, [None])
    (noise,) = calls.Call(sess, [fed_noise([None, 4], kind) + 0], [x])(np.random.default_rng(0), np.zeros(5000, "f"))
    assert noise.shape == (5000, 4)
    assert stats.kstest(noise.ravel(), reference.cdf).pvalue > 0.001


def test_without_the_private_callable_it_falls_back_and_says_so(sess, monkeypatch, capsys):
    monkeypatch.delattr(tf.Session.__mro__[1], "_make_callable_from_options")
    calls._say_fallback.cache_clear()
    x, total = tf.placeholder(tf.float32, []), tf.get_variable("total", initializer=1.0)
    sess.run(total.initializer)
    call = calls.raw_call(sess, [2 * x, total.assign_add(x, read_value=False)], [x])
    assert call(np.array(3, np.float32)) == [6]
    assert sess.run(total) == 4
    assert "slower sess.run" in capsys.readouterr().err


def test_an_unfed_placeholder_is_named(sess):
    with pytest.raises(tf1rl.Error, match="Nothing feeds the placeholder mine"):
        calls.raw_call(sess, [tf.placeholder(tf.float32, [], "mine") + 1], [])
