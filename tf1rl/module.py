"""Module, a named piece of graph, and Model, a Module with a session and a checkpoint."""

import contextlib
import functools
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import tensorflow.compat.v1 as tf

from tf1rl import nn
from tf1rl.checkpoints import restoring, saving
from tf1rl.errors import Error, notify
from tf1rl.nn.initializers import Initializer
from tf1rl.nn.layers import Activation, Pair, Regularizer
from tf1rl.nn.normalization import Normalization
from tf1rl.nn.slim import patch_slim
from tf1rl.ops.optimize import gradient_step
from tf1rl.ops.scopes import full_scope, name_of, require_graph_mode, trainable_among, variables_under
from tf1rl.ops.subgraphs import upstream
from tf1rl.system.files import absolute, shown


class Module:
    """A piece of graph, such as an actor, that a subclass builds in ``_build_graph`` under the scope ``name``.

    ``args`` holds the numbers that ``optimize_op`` and ``l2_regularizer`` read. ``scope`` is the scope's full name.
    """

    def __init__(
        self,
        name: str,
        args: Mapping[str, Any],
        reuse: bool = False,
        build_graph: bool = True,
        log_tensorboard: bool = False,
    ) -> None:
        require_graph_mode("A Module")
        self.name, self.log_tensorboard = name, log_tensorboard
        self._args, self._reuse = args, reuse
        self.scope = full_scope(name)
        self._graph = tf.get_default_graph()
        self._optimizer_scopes: list[str] = []
        self._update_spans: list[slice] = []
        if build_graph:
            self.build_graph()

    def build_graph(self) -> None:
        require_graph_mode("A Module")
        self.scope, self._graph = full_scope(self.name), tf.get_default_graph()
        with self._building(self.name, self._reuse):
            self._build_graph()

    def _build_graph(self) -> None:
        """Build the module's variables and ops. A subclass defines it."""
        raise NotImplementedError(f"{type(self).__name__} must define _build_graph.")

    @contextlib.contextmanager
    def _building(self, scope: str | tf.VariableScope, reuse: bool) -> Iterator[tf.VariableScope]:
        """Enter the module's scope, and note which update ops are made within it."""
        patch_slim()
        updates = self._graph.get_collection_ref(tf.GraphKeys.UPDATE_OPS)
        self._update_spans.append(slice(len(updates), None))
        with tf.variable_scope(scope, reuse=reuse) as entered:
            yield entered
        self._update_spans[-1] = slice(self._update_spans[-1].start, len(updates))

    @property
    def global_variables(self) -> list[tf.Variable]:
        """Its variables, with those of its optimisers."""
        return variables_under(self._graph, self.scope, f"{self.scope}_opt", *self._optimizer_scopes)

    @property
    def trainable_variables(self) -> list[tf.Variable]:
        """Those of its variables that an optimiser trains."""
        return trainable_among(self.global_variables)

    @property
    def perturbable_variables(self) -> list[tf.Variable]:
        """Its trainable variables without those of layer norms, for parameter noise."""
        return [variable for variable in self.trainable_variables if "LayerNorm" not in name_of(variable)]

    @property
    def update_ops(self) -> list[tf.Operation]:
        """The module's own batch-norm updates."""
        updates = self._graph.get_collection(tf.GraphKeys.UPDATE_OPS)
        return [update for span in self._update_spans for update in updates[span]]

    @property
    def training(self) -> bool | tf.Tensor:
        """The batch norms' mode: ``self._training``, which a subclass may set, or else False."""
        return getattr(self, "_training", False)

    @property
    def trainable(self) -> bool:
        """Whether the layer helpers make trainable variables: ``self._trainable``, or else True."""
        return bool(getattr(self, "_trainable", True))

    @property
    def l2_regularizer(self) -> Regularizer:
        """The regulariser of the layer helpers, weighted by ``args["weight_decay"]``."""
        weight_decay = self._number("weight_decay", 0.0)
        return lambda weights: weight_decay * tf.nn.l2_loss(weights) if weight_decay else None

    @property
    def l2_loss(self) -> tf.Tensor:
        """The sum of the regularisation terms on the module's variables. Nothing adds it to a loss for you."""
        own = {variable.op for variable in self.global_variables}
        with self._graph.as_default():
            # Terms are told apart by what they read, since their names follow name scopes and not variable scopes.
            terms = [tf.convert_to_tensor(term) for term in tf.get_collection(tf.GraphKeys.REGULARIZATION_LOSSES)]
            own_terms = [term for term in terms if own & upstream([term])]
            return tf.add_n(own_terms) if own_terms else tf.zeros([])

    def optimize_op(
        self, loss: tf.Tensor, tvars: Sequence[tf.Variable] | None = None
    ) -> tuple[tf.Variable, tf.Operation]:
        """``(train_steps, opt_op)``, where the op updates batch norm, clips the gradients and applies Adam."""
        variables = self.trainable_variables if tvars is None else tvars
        with self._graph.as_default(), tf.variable_scope(f"{self.name}_opt") as scope:
            self._optimizer_scopes.append(scope.name)
            with tf.variable_scope(None, "optimizer"):
                train_steps = tf.get_variable("train_steps", [], tf.float32, tf.zeros_initializer(), trainable=False)
                rate = self._learning_rate(train_steps)
                adam = tf.train.AdamOptimizer(rate, self._number("beta1", 0.9), self._number("beta2", 0.999))
                clip_norm = self._number("clip_norm", 5.0)
                opt_op, gradients = gradient_step(
                    adam, loss, variables, max_norm=clip_norm, updates=self.update_ops, counter=train_steps
                )
            if self.log_tensorboard:
                with tf.name_scope(None):
                    for gradient, variable in gradients:
                        tf.summary.histogram(f"grads/{name_of(variable)}", gradient)
                        tf.summary.histogram(f"params/{name_of(variable)}", variable)
                    if tf.is_tensor(rate):
                        tf.summary.scalar("learning_rate_", rate)
        return train_steps, opt_op

    def _learning_rate(self, train_steps: tf.Variable) -> float | tf.Tensor:
        rate, decay = self._number("learning_rate", 1e-3), self._number("decay_rate", 1.0)
        return rate if decay == 1 else rate * decay ** tf.floor(train_steps / self._number("decay_steps", 1e6))

    def _number(self, key: str, default: float) -> float:
        value = self._args.get(key, default)
        try:
            return float(value)  # YAML 1.1 hands over 1e-3 as text
        except (TypeError, ValueError):
            raise Error(f"args[{key!r}] of {self.name} must be a number, but is {value!r}.") from None

    def _layer_options(self, initializer: Initializer | None, name: str | None, reuse: bool | None) -> dict[str, Any]:
        weights = {"kernel_initializer": initializer, "kernel_regularizer": self.l2_regularizer}
        return {**weights, "trainable": self.trainable, "name": name, "reuse": reuse}

    def _norm_activation(
        self, x: tf.Tensor, normalization: Normalization | None, activation: Activation | None
    ) -> tf.Tensor:
        return nn.norm_activation(x, normalization, activation, self.training, self.trainable)

    # fmt: off

    def _dense(
        self, x: tf.Tensor, units: int, kernel_initializer: Initializer | None = None,
        name: str | None = None, reuse: bool | None = None,
    ) -> tf.Tensor:
        """``nn.dense`` with the module's regulariser. A ``kernel_initializer`` of None is ``xavier_initializer()``.

        The other helpers do the same for ``nn.conv2d``, ``nn.conv2d_transpose`` and ``nn.noisy_dense``. Those that end
        in ``_norm_activation`` then apply ``nn.norm_activation``.
        """
        return nn.dense(x, units, **self._layer_options(kernel_initializer, name, reuse))

    def _dense_norm_activation(
        self, x: tf.Tensor, units: int, kernel_initializer: Initializer | None = None,
        normalization: Normalization | None = None, activation: Activation | None = None,
        name: str | None = None, reuse: bool | None = None,
    ) -> tf.Tensor:
        return self._norm_activation(self._dense(x, units, kernel_initializer, name, reuse), normalization, activation)

    def _conv(
        self, x: tf.Tensor, filters: int, kernel_size: Pair, strides: Pair = 1, padding: str = "same",
        kernel_initializer: Initializer | None = None, name: str | None = None, reuse: bool | None = None,
    ) -> tf.Tensor:
        options = self._layer_options(kernel_initializer, name, reuse)
        return nn.conv2d(x, filters, kernel_size, strides, padding, **options)

    def _conv_norm_activation(
        self, x: tf.Tensor, filters: int, kernel_size: Pair, strides: Pair = 1, padding: str = "same",
        kernel_initializer: Initializer | None = None, normalization: Normalization | None = None,
        activation: Activation | None = None, name: str | None = None, reuse: bool | None = None,
    ) -> tf.Tensor:
        x = self._conv(x, filters, kernel_size, strides, padding, kernel_initializer, name, reuse)
        return self._norm_activation(x, normalization, activation)

    def _convtrans(
        self, x: tf.Tensor, filters: int, kernel_size: Pair, strides: Pair = 1, padding: str = "same",
        kernel_initializer: Initializer | None = None, name: str | None = None, reuse: bool | None = None,
    ) -> tf.Tensor:
        options = self._layer_options(kernel_initializer, name, reuse)
        return nn.conv2d_transpose(x, filters, kernel_size, strides, padding, **options)

    def _convtrans_norm_activation(
        self, x: tf.Tensor, filters: int, kernel_size: Pair, strides: Pair = 1, padding: str = "same",
        kernel_initializer: Initializer | None = None, normalization: Normalization | None = None,
        activation: Activation | None = None, name: str | None = None, reuse: bool | None = None,
    ) -> tf.Tensor:
        x = self._convtrans(x, filters, kernel_size, strides, padding, kernel_initializer, name, reuse)
        return self._norm_activation(x, normalization, activation)

    def _noisy(
        self, x: tf.Tensor, units: int, kernel_initializer: Initializer | None = None,
        name: str | None = None, reuse: bool | None = None, sigma: float = 0.4,
    ) -> tf.Tensor:
        return nn.noisy_dense(x, units, sigma=sigma, **self._layer_options(kernel_initializer, name, reuse))

    def _noisy_norm_activation(
        self, x: tf.Tensor, units: int, kernel_initializer: Initializer | None = None,
        normalization: Normalization | None = None, activation: Activation | None = None,
        name: str | None = None, reuse: bool | None = None, sigma: float = 0.4,
    ) -> tf.Tensor:
        x = self._noisy(x, units, kernel_initializer, name, reuse, sigma)
        return self._norm_activation(x, normalization, activation)

    # fmt: on


class Model(Module):
    """A Module with a session and one checkpoint. The caller initialises or restores the variables."""

    def __init__(
        self,
        name: str,
        args: Mapping[str, Any],
        sess: tf.Session | None = None,
        reuse: bool = False,
        build_graph: bool = True,
        log_tensorboard: bool = False,
        save: bool = True,
    ) -> None:
        self.sess = sess or tf.get_default_session()
        self._saves = save
        self._checkpoint_writer: saving.CheckpointWriter | None = None
        if save:
            directory = _model_folder(args, "model_root_dir")
            self.model_name = str(args["model_name"])
            self.model_dir, self.model_file = str(directory), str(directory / self.model_name)
        super().__init__(name, args, reuse, build_graph, log_tensorboard)
        if save:
            directory.mkdir(parents=True, exist_ok=True)
        if log_tensorboard:
            self.writer = tf.summary.FileWriter(str(_model_folder(args, "tensorboard_root_dir")), self._graph)
            self._summary_count, self._merged_summary = 0, None

    @property
    def graph_summary(self) -> tf.Tensor | None:
        """All summaries merged, those of an optimiser made after the constructor included."""
        summaries = self._graph.get_collection(tf.GraphKeys.SUMMARIES)
        if len(summaries) != self._summary_count:
            with self._graph.as_default():
                self._summary_count, self._merged_summary = len(summaries), tf.summary.merge(summaries)
        return self._merged_summary

    def save(self) -> None:
        """Write the variables, with the optimiser's, to ``model_file``, in place of the previous save."""
        if not self._saves:
            return
        variables = self.global_variables
        with self._graph.as_default():
            if self._checkpoint_writer is None or self._checkpoint_writer.variable_count != len(variables):
                self._checkpoint_writer = saving.CheckpointWriter(variables)
            write = functools.partial(self._checkpoint_writer.write, self._session())
            saving.commit(Path(self.model_dir), self.model_name, write, keep=None)

    def restore(self) -> bool:
        """Load ``model_file``, and return whether there was one."""
        if not self._saves:
            raise Error(f"{self.name} was made with save=False, so it has no checkpoint to restore.")
        prefix = Path(self.model_file)
        if prefix not in saving.checkpoints_in(prefix.parent):
            notify(f"there is no checkpoint {shown(prefix)}, so {self.name} keeps its values.")
            return False
        restoring.assign(self._session(), self.global_variables, restoring.read_variables(prefix), prefix)
        notify(f"restored {shown(prefix)}.")
        return True

    def _session(self) -> tf.Session:
        if (sess := self.sess or tf.get_default_session()) is None:
            raise Error(f"{self.name} has no session. Pass sess=, or enter one with `with sess.as_default():`.")
        return sess


def _model_folder(args: Mapping[str, Any], root_key: str) -> Path:
    keys = (root_key, "model_dir", "model_name")
    if absent := [key for key in keys if key not in args]:
        raise Error(f"This Model needs {', '.join(absent)} in its args.")
    return absolute(Path(*(str(args[key]) for key in keys)))
