"""Opening and playing stored graphs."""

import numpy as np
import tensorflow.compat.v1 as tf
from helpers import ROOT

from tf1rl.ops.noise import noise_needed
from tf1rl.readers.formats import frozen, saved_model, saver
from tf1rl.readers.memory import Memory

GRAPHS = ROOT / "tests" / "fixtures" / "old" / "graphs"


def open_graph(path):
    return saved_model.read(path) or saver.read(path) or frozen.read(path)


def play(policy, observations):
    """Every output of a policy, with ``actions`` and, if it is stochastic, ``sample``."""
    with tf.Graph().as_default(), tf.Session() as sess:
        batch = tf.placeholder(tf.float32, [None, *policy.observation_space.shape])
        heads = policy.build(batch, Memory())
        fetches = {**heads.outputs, "actions": heads.action} | (
            {} if heads.sample is None else {"sample": heads.sample}
        )
        rng = np.random.default_rng(0)
        feeds = {noise.placeholder: noise.draw(rng, len(observations)) for noise in noise_needed([*fetches.values()])}
        return sess.run(fetches, {batch: observations, **feeds})


def assert_close(actual, expected):
    tolerance = 1e-5 * max(1, np.abs(expected).max()) if expected.dtype.kind == "f" else 0
    np.testing.assert_allclose(actual.reshape(expected.shape), expected, rtol=0, atol=tolerance)
