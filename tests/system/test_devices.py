"""With a GPU that is only mocked."""

import os
from types import SimpleNamespace

import pytest
import tensorflow.compat.v1 as tf
from helpers import small
from tensorflow.python.framework import config

from algos import DQN
from tf1rl.system.devices import device_in_use, make_gpu_repeatable


@pytest.fixture
def add_gpu(monkeypatch):
    monkeypatch.delenv("TF_DETERMINISTIC_OPS", raising=False)
    gpus = []
    monkeypatch.setattr(tf.config, "get_visible_devices", lambda kind=None: gpus)
    monkeypatch.setattr(tf.config.experimental, "get_device_details", lambda gpu: {"device_name": "Model 9"})
    yield lambda: gpus.append(SimpleNamespace(name="/physical_device:GPU:0", device_type="GPU"))
    config.disable_op_determinism()


def test_memory_grows_on_demand_whichever_session_comes_first():
    assert os.environ["TF_FORCE_GPU_ALLOW_GROWTH"] == "true"


def test_op_determinism_is_only_for_a_gpu_and_a_user_who_has_not_chosen(add_gpu, monkeypatch):
    make_gpu_repeatable()
    assert device_in_use() == "CPU"
    add_gpu()
    with monkeypatch.context() as patch:
        patch.setenv("TF_DETERMINISTIC_OPS", "0")
        make_gpu_repeatable()
    assert device_in_use() == "GPU Model 9 without op determinism"
    make_gpu_repeatable()
    assert device_in_use() == "GPU Model 9"


def test_a_run_names_its_device_and_a_change_of_it(add_gpu, tmp_path, capsys, empty_curves):
    small(DQN, None, tmp_path, xla=False).learn(5).close()
    add_gpu()
    make_gpu_repeatable()
    small(DQN, None, tmp_path, xla=False, quiet=False).learn(10).close()
    said = capsys.readouterr().err
    assert "device was CPU and is GPU Model 9" in said
    assert ", on GPU Model 9" in said
