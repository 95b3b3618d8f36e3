"""Puts back the names that have left the modules of ``tensorflow.python``."""

import importlib
from types import SimpleNamespace
from typing import Any

import tensorflow.compat.v1 as tf
from tensorflow.python import pywrap_tensorflow
from tensorflow.python.saved_model.model_utils.mode_keys import EstimatorModeKeys

from tf1rl.compat.tables import unsupplied
from tf1rl.compat.tf1.meanings import Tensor, maximum, minimum, random_gamma
from tf1rl.compat.tf1.unsupplied import REPLACEMENTS, UNSUPPLIED

# For each module, the names that it has lost, by where they are now. None stands for the public interface.
_MOVED: dict[str, dict[str | None, str]] = {
    "framework.graph_util": {"framework.convert_to_constants": "convert_variables_to_constants"},
    "framework.ops": {
        None: "IndexedSlices disable_tensor_equality enable_tensor_equality register_tensor_conversion_function",
        "framework.indexed_slices": """IndexedSlicesValue convert_n_to_tensor_or_indexed_slices
            convert_to_tensor_or_indexed_slices internal_convert_n_to_tensor_or_indexed_slices
            internal_convert_to_tensor_or_indexed_slices""",
        "framework.stack": "default_session",
        "framework.tensor_conversion": "convert_to_tensor_v2",
    },
    "framework.tensor_util": {"ops.shape_util": "maybe_set_static_shape shape_tensor"},
    "ops.array_ops": {None: "stack unstack"},
    "ops.control_flow_ops": {
        None: "Assert case cond switch_case while_loop",
        "ops.cond": "cond_for_tf_v2",
        "ops.control_flow_case": "case_v2",
        "ops.while_loop": "while_loop_v2",
    },
    "ops.nn": {"ops.rnn": "bidirectional_dynamic_rnn dynamic_rnn raw_rnn static_rnn static_state_saving_rnn"},
    "ops.nn_impl": {"ops.nn_impl_distribute": "compute_average_loss scale_regularization_loss"},
    "ops.random_ops": {None: "random_crop"},
    "ops.standard_ops": {None: "is_variable_initialized random_crop stack unstack"},
    "ops.variable_scope": {
        None: "disable_resource_variables enable_resource_variables resource_variables_enabled",
        "ops.ref_variable": "default_variable_creator",
        "ops.resource_variable_ops": "default_variable_creator_v2",
    },
    "ops.variables": {
        None: "is_variable_initialized",
        "ops.ref_variable": "RefVariable default_variable_creator",
        "ops.variable_v1": "VariableV1",
    },
    "pywrap_tensorflow": {
        "client._pywrap_events_writer": "EventsWriter",
        "training.py_checkpoint_reader": "CheckpointReader NewCheckpointReader",
    },
}
_RENAMED: dict[str, dict[str, Any]] = {
    "framework.ops": {"Tensor": Tensor},
    "framework.tensor_shape": {
        "scalar": lambda: tf.TensorShape([]),
        "vector": lambda length: tf.TensorShape([length]),
        "matrix": lambda rows, cols: tf.TensorShape([rows, cols]),
    },
    "ops.variable_scope": {"variable": tf.Variable},
    "util.nest": {"is_sequence": tf.nest.is_nested},
}

# What the public modules take from the internal ones.
math = SimpleNamespace(maximum=maximum, minimum=minimum)
top_level = SimpleNamespace(**vars(math), Tensor=Tensor, pywrap_tensorflow=pywrap_tensorflow, random_gamma=random_gamma)
random = SimpleNamespace(gamma=random_gamma)
config = SimpleNamespace(experimental_list_devices=lambda: [one.name for one in tf.config.list_logical_devices()])
estimator = SimpleNamespace(ModeKeys=EstimatorModeKeys, VocabInfo=tf.train.VocabInfo)


def restore_internals() -> None:
    found = [(module, name, value) for module, values in _RENAMED.items() for name, value in values.items()]
    for module, homes in _MOVED.items():
        for home, names in homes.items():
            owner = tf if home is None else _internal(home)
            found += [(module, name, getattr(owner, name)) for name in names.split()]
    for dotted, names in UNSUPPLIED.items():
        if (module := dotted.removeprefix("tensorflow.python.")) != dotted:
            advice = REPLACEMENTS["tensorflow.python"]
            found += [(module, name, unsupplied(f"{dotted}.{name}", advice)) for name in names.split()]
    for module, name, value in found:
        vars(_internal(module)).setdefault(name, value)


def _internal(name: str) -> Any:
    return importlib.import_module(f"tensorflow.python.{name}")
