import functools
from pathlib import Path

import numpy as np
import pytest
import tensorflow.compat.v1 as tf
from helpers import assert_close

import tf1rl
from tf1rl.nn import batch_norm, layer_norm


def names(variables):
    return [variable.op.name for variable in variables]


class AllLayers(tf1rl.Model):
    def __init__(self, args, trainable):
        self._trainable, self._training = trainable, tf.placeholder(tf.bool, [])
        super().__init__("net", args)

    def _build_graph(self):
        relu = tf.nn.relu
        self.x = tf.placeholder(tf.float32, [None, 8, 8, 3])
        layers = [
            lambda x: self._conv(x, 4, 3),
            lambda x: self._conv_norm_activation(x, 6, 3, 2, normalization=batch_norm, activation=relu),
            lambda x: self._conv_norm_activation(x, 5, 2, 1, "valid", None, layer_norm, tf.tanh, "enc"),
            lambda x: self._convtrans(x, 4, 3, 2),
            lambda x: self._convtrans_norm_activation(x, 3, 2, normalization=batch_norm, activation=relu, name="dec"),
            lambda x: self._convtrans_norm_activation(x, 2, 3, 2, "valid", None, layer_norm, relu),
            lambda x: self._dense(tf.reshape(x, [-1, 338]), 16),
            lambda x: self._dense_norm_activation(x, 12, None, batch_norm, relu, "fc"),
            lambda x: self._dense_norm_activation(x, 12, None, layer_norm, tf.tanh),
            lambda x: self._dense(x, 12, name="tied"),
            lambda x: self._dense(x, 12, name="tied", reuse=True),
            lambda x: self._noisy(x, 10),
            lambda x: self._noisy_norm_activation(x, 8, None, layer_norm, relu, "explore", sigma=0.2),
            lambda x: self._dense(x, 3),
        ]
        x, self.hidden = self.x, {}
        for number, layer in enumerate(layers, start=1):
            x = self.hidden[f"h{number:02}"] = layer(x)
        if self.trainable:
            self.optimize_op(tf.reduce_mean(tf.square(x)) + self.l2_loss)


class Critic(tf1rl.Model):
    def _build_graph(self):
        self._training = tf.placeholder(tf.bool, [])
        self.x = tf.placeholder(tf.float32, [None, 6, 6, 2])
        x = self._conv_norm_activation(self.x, 4, 3, 2, normalization=batch_norm, activation=tf.tanh)
        x = self._convtrans_norm_activation(x, 3, 2, 2, normalization=layer_norm, activation=tf.tanh)
        x = self._dense_norm_activation(tf.reshape(x, [-1, 108]), 10, None, batch_norm, tf.tanh, "fc")
        self.out = self._dense(self._dense_norm_activation(x, 8, None, layer_norm, tf.nn.relu), 2)


class Small(tf1rl.Model):
    _training = True

    def __init__(self, name, args=None, **options):
        super().__init__(name, args or {}, **{"save": False, **options})

    def _build_graph(self):
        self.x = tf.placeholder(tf.float32, [None, 2])
        wrapped = functools.partial(
            lambda x, training, momentum: batch_norm(x, training, momentum=momentum), momentum=0.5
        )
        self.out = self._dense(self._dense_norm_activation(self.x, 3, normalization=wrapped), 1)


def args_in(case):
    return {**case.facts["args"], "model_root_dir": case.folder / "saved_models"}


def args_under(root):
    return {"model_root_dir": root, "tensorboard_root_dir": root / "logs", "model_dir": "demo", "model_name": "m"}


def test_all_layers_without_noise(sess, corpus):
    case = corpus("parts/module_all_layers")
    model = AllLayers(args_in(case), trainable=False)
    assert model.restore()
    assert not model.trainable_variables
    for name, value in sess.run(model.hidden, {model.x: case.expected["x"], model.training: False}).items():
        assert_close(value, case.expected[f"eval/{name}"])


def test_all_layers_in_training_and_with_noise(sess, corpus):
    case = corpus("parts/module_all_layers")
    model, expected = AllLayers(args_in(case), trainable=True), case.expected
    assert model.restore()
    assert sorted(names(model.global_variables)) == sorted(case.facts["variables"])
    assert names(model.trainable_variables) == case.facts["trainable_variables"]
    assert names(model.perturbable_variables) == case.facts["perturbable_variables"]
    training = sess.run(model.hidden, {model.x: expected["x"], model.training: True})
    for number in range(1, 12):
        assert_close(training[f"h{number:02}"], expected[f"train/h{number:02}"])
    noise = {
        f"net/{layer}/noisy/epsilon_{part}:0": expected[f"{layer}/epsilon_{part}"]
        for layer in ("noisy", "explore")
        for part in "wb"
    }
    noisy = sess.run(model.hidden, {model.x: expected["x"], model.training: False, **noise})
    for name in ("h12", "h13", "h14"):
        assert_close(noisy[name], expected[f"noise/{name}"])


def test_the_optimiser_makes_the_recorded_step(sess, corpus):
    case = corpus("parts/module_adam_step")
    model, expected = Critic("critic", args_in(case)), case.expected
    loss = tf.reduce_mean(tf.square(model.out - expected["y"])) + model.l2_loss
    _, opt_op = model.optimize_op(loss)
    assert model.restore()
    assert_close(sess.run(model.out, {model.x: expected["x"], model.training: False}), expected["out_eval"])
    feeds = {model.x: expected["x"], model.training: True}
    for name, tensor in {"out_train": model.out, "loss": loss, "l2_loss": model.l2_loss}.items():
        assert_close(sess.run(tensor, feeds), expected[name])
    sess.run(opt_op, feeds)
    assert sorted(names(model.global_variables)) == sorted(case.facts["variables"])
    for variable in model.global_variables:
        assert_close(sess.run(variable), expected[f"after/{variable.op.name}"])


def test_scopes_match_whole_components_also_within_an_outer_scope(sess):
    with tf.variable_scope("agent"):
        actor, target = Small("actor"), Small("actor_target")
        actor.optimize_op(tf.reduce_mean(actor.out))
    assert {name.split("/")[1] for name in names(actor.global_variables)} == {"actor", "actor_opt"}
    assert len(actor.trainable_variables) == len(target.trainable_variables) == 6


def test_the_optimiser_runs_only_its_own_modules_updates(sess):
    other, model, shared = Small("other"), Small("model"), Small("model", reuse=True)
    train_steps, opt_op = model.optimize_op(tf.reduce_mean(model.out))
    assert names(shared.trainable_variables) == names(model.trainable_variables)
    sess.run(tf.global_variables_initializer())
    x = np.array([[1.0, 2.0], [3.0, 6.0]])
    kernel = sess.run(model.trainable_variables[0])
    sess.run(opt_op, {model.x: x})
    assert_close(sess.run(model.global_variables[4]), 0.5 * (x @ kernel).mean(axis=0))
    assert not sess.run(other.global_variables[4]).any()
    assert sess.run(train_steps) == 1


@pytest.mark.parametrize("weight_decay", [0, 2, 0.5, "1e-3"])
def test_weight_decay_covers_kernels_only(sess, weight_decay):
    Small("net_other", {"weight_decay": 1})
    model = Small("net", {"weight_decay": weight_decay})
    sess.run(tf.global_variables_initializer())
    kernels = sess.run([variable for variable in model.trainable_variables if "kernel" in variable.name])
    assert_close(sess.run(model.l2_loss), float(weight_decay) * sum((kernel**2).sum() for kernel in kernels) / 2)


def test_a_model_saves_its_later_optimiser_and_replaces_its_save(sess, tmp_path, capsys):
    model = Small("net", args_under(tmp_path), save=True)
    train_steps, opt_op = model.optimize_op(tf.reduce_mean(model.out))
    sess.run(tf.global_variables_initializer())
    assert not model.restore()
    assert "no checkpoint" in capsys.readouterr().err
    for _ in range(2):
        sess.run(opt_op, {model.x: np.eye(2)})
        model.save()
    assert model.model_file == str(tmp_path / "demo" / "m" / "m")
    assert len(list(Path(model.model_dir).glob("*.index"))) == 1
    sess.run(tf.global_variables_initializer())
    assert model.restore()
    assert sess.run(train_steps) == 2

    Path(model.model_file + ".data-00000-of-00001").write_bytes(b"junk")
    with pytest.raises(tf1rl.Error, match="corrupt"):
        model.restore()


def test_a_model_that_does_not_save(sess):
    model = Small("net")
    model.save()
    with pytest.raises(tf1rl.Error, match="save=False"):
        model.restore()


def test_summaries(sess, tmp_path):
    model = Small("net", {**args_under(tmp_path), "decay_rate": 0.5}, log_tensorboard=True)
    model.optimize_op(tf.reduce_mean(model.out))
    sess.run(tf.global_variables_initializer())
    tags = {value.tag for value in tf.Summary.FromString(sess.run(model.graph_summary, {model.x: np.eye(2)})).value}
    assert {"learning_rate_", "grads/net/dense/kernel", "params/net/dense/kernel"} <= tags
    model.writer.close()
    assert list((tmp_path / "logs/demo/m").glob("events.*"))


def test_the_hook_is_required_and_building_can_wait(sess):
    module = tf1rl.Module("net", {}, build_graph=False)
    assert (module.training, module.trainable, module.global_variables) == (False, True, [])
    with pytest.raises(NotImplementedError):
        module.build_graph()


def test_eager_mode_is_refused_with_the_way_out():
    with pytest.raises(tf1rl.Error, match="as_default"):
        Small("net")


def test_a_network_shares_its_variables_between_calls_from_any_scope(sess):
    network = tf1rl.Network("q", lambda x: tf1rl.nn.dense(tf1rl.nn.dense(x, 3), 2))
    first = network(tf.ones([1, 2]))
    with tf.variable_scope("elsewhere"):
        second = network(tf.ones([1, 2]))
    assert names(tf.global_variables()) == ["q/dense/kernel", "q/dense/bias", "q/dense_1/kernel", "q/dense_1/bias"]
    sess.run(tf.global_variables_initializer())
    np.testing.assert_array_equal(*sess.run([first, second]))
