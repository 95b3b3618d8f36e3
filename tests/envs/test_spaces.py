import json

import numpy as np
import pytest
import tensorflow.compat.v1 as tf
from gymnasium import spaces
from helpers import assert_close

import tf1rl
from tf1rl.distributions import for_actions
from tf1rl.envs.normalization import RunningMoments
from tf1rl.envs.preprocessing import Preprocessor
from tf1rl.envs.spaces import ActionCodec, ObservationCodec, from_plain, to_plain
from tf1rl.ops.calls import Call

ACTION_SPACES = [
    spaces.Discrete(3, start=-1),
    spaces.MultiDiscrete([[2, 3], [4, 5]], start=[[0, 1], [2, 3]]),
    spaces.MultiBinary((2, 2)),
    spaces.Box(np.array([[0.0], [-5]]), np.array([[1.0], [20]]), dtype=np.float64),
    spaces.Box(0, np.inf, (2,)),
    spaces.Box(-1, 1, ()),
]


@pytest.mark.parametrize("space", ACTION_SPACES, ids=str)
def test_actions_round_trip(space):
    codec = ActionCodec(space)
    actions = codec.random(200, np.random.default_rng(0))
    assert len(np.unique(actions)) > 1
    assert all(space.contains(action) for action in [*codec.decode(actions), *codec.decode_each(actions)])
    np.testing.assert_array_equal(codec.encode_batch(codec.decode(actions)), actions)
    assert from_plain(json.loads(json.dumps(to_plain(space, with_bounds=True)))) == space


def test_what_the_network_sees(sess):
    space = spaces.Dict(
        picture=spaces.Box(0, 255, (1, 2, 2), np.uint8),
        pair=spaces.Tuple([spaces.Discrete(3, start=5), spaces.MultiDiscrete([2, 2])]),
        speed=spaces.Box(-9, 9, (2,)),
    )
    one = {"speed": [1.5, -2], "pair": (6, [1, 0]), "picture": [[[0, 51], [102, 255]]]}
    codec = ObservationCodec(space)
    batch = codec.encode_batch([one])
    as_columns = {"speed": [one["speed"]], "pair": ([6], [[1, 0]]), "picture": [one["picture"]]}
    np.testing.assert_array_equal(codec.encode_batch(as_columns), batch)
    seen = sess.run(Preprocessor(codec, normalize=False)(tf.constant(batch)))
    assert_close(seen["picture"], [[[[0], [0.2]], [[0.4], [1]]]])
    assert [part.tolist() for part in seen["pair"]] == [[[0, 1, 0]], [[0, 1, 1, 0]]]
    assert seen["speed"].tolist() == [[1.5, -2]]


@pytest.mark.parametrize(
    ("space", "observations", "message"),
    [
        (spaces.Box(0, 1, (4,)), np.zeros(4), r"pass \[observation\]"),
        (spaces.Box(0, 1, (4,)), np.zeros((2, 3)), r"\(batch, 4\), but have \(2, 3\)"),
        (spaces.Box(0, 255, (2, 2), np.uint8), np.full((1, 2, 2), 0.5), "unscaled"),
        (spaces.Dict(a=spaces.Discrete(2)), [{"b": 1}], "not a batch"),
    ],
)
def test_observations_that_do_not_fit(space, observations, message):
    with pytest.raises(tf1rl.Error, match=message):
        ObservationCodec(space).encode_batch(observations)


def test_unusable_spaces_are_named():
    with pytest.raises(tf1rl.Error, match="Text space at mission"):
        ObservationCodec(spaces.Dict(mission=spaces.Text(5)))
    with pytest.raises(tf1rl.Error, match="cannot act in Tuple"):
        ActionCodec(spaces.Tuple([spaces.Discrete(2)]))


def test_running_moments_equal_those_of_all_the_data(sess):
    data = np.random.default_rng(0).normal(1000, [1, 5], (100, 2))
    moments, batch = RunningMoments("m", [2]), tf.placeholder(tf.float64, [None, 2])
    update = moments.update(batch)
    sess.run(tf.global_variables_initializer())
    for part in np.split(data, [1, 30]):
        sess.run(update, {batch: part})
    np.testing.assert_allclose(sess.run([moments.mean, moments.variance]), [data.mean(0), data.var(0)], rtol=1e-9)
    assert sess.run(moments.standardise(tf.constant([0.0, 2000.0]))).tolist() == [-10, 10]


def test_the_graph_does_not_grow_with_the_number_of_choices():
    def ops(count):
        space = spaces.MultiDiscrete([2, 3] * count)
        with tf.Graph().as_default() as graph:
            preprocessor = Preprocessor(ObservationCodec(space))
            policy = for_actions(space, preprocessor(preprocessor.placeholder("observation")))
            policy.log_prob(policy.fed_sample()), policy.entropy(), policy.kl(policy), policy.mode()
        return len(graph.get_operations())

    assert ops(200) == ops(2)


def test_several_choices_take_a_seeds_noise_one_choice_after_another(sess):
    """Saved runs go on with the actions that they would have taken."""
    sizes, logits = [3, 1, 4], np.random.default_rng(0).normal(size=(50, 8)).astype(np.float32)
    fed = tf.placeholder(tf.float32, [None, 8])
    sample = for_actions(spaces.MultiDiscrete(sizes), fed).fed_sample()
    rng = np.random.default_rng(1)
    expected = [(part + rng.gumbel(size=part.shape)).argmax(1) for part in np.split(logits, [3, 4], axis=1)]
    np.testing.assert_array_equal(Call(sess, [sample], [fed])(np.random.default_rng(1), logits)[0].T, expected)
