import pytest


@pytest.mark.long
def test_the_stand_in_has_zhusuans_arguments_and_parent_class(old):
    old("""
        import numpy as np, pytest, scipy.stats, tensorflow as tf
        from zhusuan.distributions import Distribution
        from zhusuan.distributions.multivariate import Dirichlet, OnehotDiscrete
        from zhusuan.distributions.univariate import Categorical, Normal

        sess, mean = tf.InteractiveSession(), tf.constant([1.0, 2.0])
        normal = Normal(mean, std=2.0, group_ndims=1)
        assert np.allclose(normal.log_prob(0.0).eval(), scipy.stats.norm([1, 2], 2).logpdf(0).sum())
        assert np.allclose(normal.entropy().eval(), 2 * scipy.stats.norm(0, 2).entropy())
        assert normal.kl(normal).eval() == 0 and normal.std.eval() == 2

        # Through both the sample and the mean, the gradient cancels. Through the sample alone, it is minus the noise.
        for by_path in (False, True):
            normal = Normal(mean, logstd=0.0, use_path_derivative=by_path)
            sample = normal.sample()
            drawn, gradient = sess.run([sample, tf.gradients(normal.log_prob(sample), mean)[0]])
            assert np.allclose(gradient, ([1, 2] - drawn) * by_path, atol=1e-5)
        with pytest.raises(tf.errors.InvalidArgumentError, match="log.std"):
            Normal(std=0.0, check_numerics=True).log_prob(0.0).eval()

        logits = tf.placeholder(tf.float32)
        feeds = {logits: np.log([[0.2, 0.8], [0.5, 0.5]])}
        assert np.allclose(Categorical(logits).prob([1, 0]).eval(feeds), [0.8, 0.5])
        assert OnehotDiscrete(logits).sample(3).eval(feeds).sum(-1).tolist() == [[1, 1]] * 3
        with pytest.raises(tf.errors.InvalidArgumentError, match="rank"):
            Categorical(logits).n_categories.eval({logits: 0})
        by_place = Normal(mean, None, np.float32(0), 1, False)
        assert (by_place.std.eval(), by_place.group_ndims, by_place.is_reparameterized) == (1, 1, False)
        assert Normal(mean, 3.0).std.eval() == 3
        with pytest.raises(NotImplementedError, match="pip install --no-deps git"):
            Dirichlet([1.0, 1.0])

        class Exponential(Distribution):
            _get_batch_shape = lambda self: tf.TensorShape([2])
            _get_value_shape = lambda self: tf.TensorShape([])
            _log_prob = lambda self, given: -given

        own = Exponential(tf.float32, tf.float32, True, False, group_ndims=1)
        assert own.log_prob([1, 2]).eval() == -3 and own.batch_shape.eval() == [2] and isinstance(normal, Distribution)
    """)
