"""Importing this gives tf-keras back the methods that both ``tf.keras`` and ``keras`` had in 2019."""

from typing import Any

import tensorflow.compat.v1 as tf
from tf_keras.src.backend import GraphExecutionFunction
from tf_keras.src.engine import base_layer, base_layer_v1, sequential


def _apply(self: Any, inputs: Any, *arguments: Any, **keywords: Any) -> Any:
    return self(inputs, *arguments, **keywords)


def _predict_proba(self: Any, x: Any, batch_size: int = 32, verbose: int = 0) -> Any:
    return self.predict(x, batch_size, verbose)


def _predict_classes(self: Any, x: Any, batch_size: int = 32, verbose: int = 0) -> Any:
    chances = self.predict(x, batch_size, verbose)
    return chances.argmax(-1) if chances.shape[-1] > 1 else (chances > 0.5).astype("int32")


def _add_update(self: Any, updates: Any, inputs: Any = None) -> None:
    """Which inputs an update depends on is now read from the graph."""
    _plain_add_update(self, updates)


def _initialize_function(self: Any, inputs: Any, outputs: Any, *arguments: Any, **keywords: Any) -> None:
    """A function could have updates and no outputs."""
    has_outputs = bool(tf.nest.flatten(outputs))
    _plain_initialize_function(self, inputs, outputs if has_outputs else [tf.zeros([])], *arguments, **keywords)
    if not has_outputs:
        self.outputs = self._outputs_structure = []


_plain_initialize_function, GraphExecutionFunction.__init__ = GraphExecutionFunction.__init__, _initialize_function
_plain_add_update, base_layer_v1.Layer.add_update = base_layer_v1.Layer.add_update, _add_update
base_layer.Layer.apply = base_layer_v1.Layer.apply = _apply
sequential.Sequential.predict_proba = _predict_proba
sequential.Sequential.predict_classes = _predict_classes
