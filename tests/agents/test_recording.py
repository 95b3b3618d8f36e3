from unittest import mock

import numpy as np
import pytest
import tensorflow as tf2
from helpers import events, small

import tf1rl
from algos import DQN


def test_an_agent_knows_its_task():
    agent = small(DQN, gamma=0.9)
    assert (agent.env.spec.id, agent.env_name, agent.gamma, agent.initialized) == ("CartPole-v1",) * 2 + (0.9, False)
    assert agent.learn(1).initialized


def test_a_given_writer_gets_floats_and_untouched_images():
    agent, image = small(DQN, writer=(writer := mock.Mock())), object()
    agent.record_scalar("loss", np.array([2]), 5)
    agent.record_image("view", image, 6)
    agent.disable_record = True
    agent.record_scalar("loss", 3, 7)
    assert writer.mock_calls == [mock.call.add_scalar("loss", 2.0, 5), mock.call.add_image("view", image, 6)]
    assert type(writer.mock_calls[0].args[1]) is float


def test_the_default_writer_comes_before_the_runs_own(tmp_path):
    with small(DQN, save_path=tmp_path / "run") as agent:
        with tf2.summary.create_file_writer(str(tmp_path)).as_default():
            agent.record_scalar("loss", 1, 2)
            agent.record_image("view", np.zeros((3, 5, 6)), 3)
        agent.record_image("own", np.zeros((5, 6), np.uint8), 4)
    assert events(tmp_path) == [(2, "loss"), (3, "view")]
    assert events(tmp_path / "run") == [(4, "own")]
    assert small(DQN, save_path=tmp_path / "run").steps == 0


def test_a_bad_value_raises_also_with_nowhere_to_write():
    agent = small(DQN)
    agent.record_scalar("loss", 1, 2)
    with pytest.raises(tf1rl.Error, match="one number"):
        agent.record_scalar("loss", [1, 2], 2)
    with pytest.raises(tf1rl.Error, match="one image"):
        agent.record_image("view", np.zeros(5), 2)
