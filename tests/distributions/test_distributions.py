import numpy as np
import pytest
import tensorflow.compat.v1 as tf
from helpers import assert_close
from scipy import special, stats

from tf1rl.distributions import Bernoulli, Categorical, MultiCategorical, Normal, OnehotCategorical
from tf1rl.ops.calls import Call

LOGITS = np.array([[0.5, -1.0, 2.0], [0.0, 0.0, -3.0]], np.float32)
CHANCES = special.softmax(LOGITS, axis=1)


def test_normal(sess):
    std, given = np.array([0.5, 1.0, 2.0], np.float32), np.array([[[1.0]], [[-4.0]]], np.float32)
    reference = stats.norm(LOGITS, std)
    for normal in (Normal(LOGITS, std), Normal(LOGITS, logstd=np.log(std))):
        assert_close(sess.run(normal.log_prob(given)), reference.logpdf(given))
        assert_close(sess.run(normal.prob(given)), reference.pdf(given))
        assert_close(sess.run(normal.entropy()), reference.entropy())
    for group_ndims in (1, tf.constant(1)):
        assert_close(sess.run(Normal(LOGITS, std, group_ndims=group_ndims).log_prob(0.0)), reference.logpdf(0).sum(1))
    samples = sess.run(Normal(LOGITS, std).sample(5000))
    assert stats.kstest(((samples - LOGITS) / std).ravel(), "norm").pvalue > 0.001


def test_reparameterisation_decides_on_the_gradient(sess):
    mean = tf.zeros([2])
    assert sess.run(tf.gradients(Normal(mean, 1.0).sample(3), mean)[0]).tolist() == [3, 3]
    assert tf.gradients(Normal(mean, 1.0, is_reparameterized=False).sample(), mean) == [None]


def test_categorical_and_its_one_hot_form(sess):
    given = np.array([[2, 0], [1, 1], [0, 2]])
    reference = np.log(CHANCES)[[0, 1], given]
    assert_close(sess.run(Categorical(LOGITS).log_prob(given)), reference)
    assert_close(sess.run(OnehotCategorical(LOGITS).log_prob(np.eye(3)[given])), reference)
    assert_close(sess.run(Categorical(LOGITS).entropy()), stats.entropy(CHANCES, axis=1))
    assert sess.run(Categorical(LOGITS).prob([3, -1])).tolist() == [0, 0]
    assert sess.run(OnehotCategorical(LOGITS).mode()).tolist() == [[0, 0, 1], [1, 0, 0]]
    counts = sess.run(OnehotCategorical(LOGITS).sample(5000)).sum(axis=0)
    assert stats.chisquare(counts[0], 5000 * CHANCES[0], sum_check=False).pvalue > 0.001


def test_logits_of_unknown_rank(sess):
    logits = tf.placeholder(tf.float32)
    assert_close(sess.run(Categorical(logits).prob([2, 0]), {logits: LOGITS}), CHANCES[[0, 1], [2, 0]])
    assert sess.run(OnehotCategorical(logits).mode(), {logits: LOGITS}).tolist() == [[0, 0, 1], [1, 0, 0]]


def test_a_masked_category_gives_no_nan(sess):
    logits = tf.constant([[0.0, -np.inf, 0.0]])
    masked = Categorical(logits)
    values = [masked.entropy(), masked.log_prob([0])]
    assert_close(np.ravel(sess.run(values)), [np.log(2), -np.log(2)])
    assert np.isfinite(sess.run(tf.gradients(values, logits))).all()
    assert 1 not in sess.run(masked.sample(200))


def test_bernoulli(sess):
    given, reference = np.array([[1, 0, 1], [0, 0, 1]]), stats.bernoulli(special.expit(LOGITS))
    assert_close(sess.run(Bernoulli(LOGITS).log_prob(given)), reference.logpmf(given))
    assert_close(sess.run(Bernoulli(LOGITS, group_ndims=1).entropy()), reference.entropy().sum(axis=1))
    np.testing.assert_allclose(sess.run(Bernoulli(LOGITS).sample(10_000)).mean(axis=0), reference.mean(), atol=0.02)
    assert_close(sess.run(Bernoulli([200.0]).log_prob([0])), [-200])


def test_multi_categorical(sess):
    both = MultiCategorical(np.hstack([LOGITS, LOGITS[:, :2]]), [3, 2])
    second = special.softmax(LOGITS[:, :2], axis=1)
    assert_close(sess.run(both.prob([[2, 1], [0, 0]])), [CHANCES[0, 2] * second[0, 1], CHANCES[1, 0] * second[1, 0]])
    assert_close(sess.run(both.entropy()), stats.entropy(CHANCES, axis=1) + stats.entropy(second, axis=1))
    assert sess.run(both.mode()).tolist() == [[2, 0], [0, 0]]


@pytest.mark.parametrize(
    ("make", "batch_shape", "value_shape", "mean"),
    [
        (lambda logits: Normal(logits, 0.5), [3], [], LOGITS[0]),
        (Bernoulli, [3], [], special.expit(LOGITS[0])),
        (Categorical, [], [], CHANCES[0] @ [0, 1, 2]),
        (OnehotCategorical, [], [3], CHANCES[0]),
        (lambda logits: MultiCategorical(logits, [1, 2]), [], [2], [0, special.expit(3)]),
    ],
)
def test_shapes_and_fed_samples(sess, make, batch_shape, value_shape, mean):
    logits = tf.placeholder(tf.float32, [None, 3])
    distribution, feeds = make(logits), {logits: LOGITS}
    assert distribution.get_batch_shape().as_list() == [None, *batch_shape]
    assert distribution.get_value_shape().as_list() == value_shape
    assert sess.run(distribution.batch_shape, feeds).tolist() == [2, *batch_shape]
    assert sess.run(distribution.value_shape, feeds).tolist() == value_shape
    assert sess.run(distribution.sample(), feeds).shape == (2, *batch_shape, *value_shape)
    assert sess.run(distribution.sample(tf.constant(4)), feeds).shape == (4, 2, *batch_shape, *value_shape)

    draw, rows = Call(sess, [distribution.fed_sample()], [logits]), np.repeat(LOGITS[:1], 20_000, axis=0)
    samples = draw(np.random.default_rng(0), rows)[0]
    np.testing.assert_allclose(samples.mean(axis=0), mean, atol=0.02)
    np.testing.assert_array_equal(samples, draw(np.random.default_rng(0), rows)[0])


def test_bad_arguments(sess):
    with pytest.raises(ValueError, match="exactly one"):
        Normal(0.0)
    with pytest.raises(ValueError, match="group_ndims"):
        Categorical(LOGITS, group_ndims=-1)
