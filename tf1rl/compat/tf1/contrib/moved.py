"""The names of ``tf.contrib`` that TensorFlow still has, in another place."""

from types import SimpleNamespace
from typing import Any

import tensorflow.compat.v1 as tf
from tensorflow.core.protobuf.trackable_object_graph_pb2 import TrackableObjectGraph
from tensorflow.python.checkpoint import checkpoint as object_checkpoints
from tensorflow.python.eager import backprop, context
from tensorflow.python.framework import ops, smart_cond, tensor_spec
from tensorflow.python.ops import confusion_matrix, data_flow_ops, init_ops, nn_ops, summary_ops_v2
from tensorflow.python.ops import rnn as rnn_ops
from tensorflow.python.ops.distributions import beta, exponential, gamma, laplace, normal, student_t, util
from tensorflow.python.ops.variable_scope import EagerVariableStore
from tensorflow.python.trackable import autotrackable, base, data_structures
from tensorflow.python.util import deprecation, nest
from tf_slim.layers import summaries, utils
from tf_slim.ops import framework_ops


def _names(*pairs: tuple[Any, str], **renamed: Any) -> SimpleNamespace:
    return SimpleNamespace(**{name: getattr(home, name) for home, names in pairs for name in names.split()}, **renamed)


checkpoint = _names(
    (tf.train, "CheckpointManager"),
    (data_structures, "List Mapping NoDependency"),
    (object_checkpoints, "capture_dependencies list_objects object_metadata"),
    Checkpointable=autotrackable.AutoTrackable,
    CheckpointableBase=base.Trackable,
    CheckpointableObjectGraph=TrackableObjectGraph,
    PythonStateWrapper=tf.train.experimental.PythonState,
)
distributions = _names(
    (beta, "BetaWithSoftplusConcentration"),
    (exponential, "ExponentialWithSoftplusRate"),
    (gamma, "GammaWithSoftplusConcentrationRate"),
    (laplace, "LaplaceWithSoftplusScale"),
    (normal, "NormalWithSoftplusScale"),
    (student_t, "StudentTWithAbsDfSoftplusScale"),
    (util, "fill_triangular fill_triangular_inverse matrix_diag_transform reduce_weighted_logsumexp"),
    (util, "softplus_inverse tridiag"),
)
eager = _names(
    (tf, "GradientTape TensorSpec custom_gradient enable_eager_execution executing_eagerly function make_template"),
    (tf.train, "Checkpoint"),
    (backprop, "gradients_function"),
    (context, "ASYNC SYNC async_clear_error async_wait execution_mode num_gpus set_execution_mode set_server_def"),
    (context, "DEVICE_PLACEMENT_EXPLICIT DEVICE_PLACEMENT_SILENT DEVICE_PLACEMENT_WARN"),
    Checkpointable=tf.Module,
    EagerVariableStore=EagerVariableStore,
    Iterator=iter,
    Variable=lambda *arguments, **keywords: tf.Variable(*arguments, **keywords, use_resource=True),
    defun=tf.function,
    implicit_gradients=backprop.implicit_grad,
    implicit_value_and_gradients=backprop.implicit_val_and_grad,
    in_eager_mode=tf.executing_eagerly,
    py_func=tf.py_function,
    value_and_gradients_function=backprop.val_and_grad_function,
)
framework = _names(
    (tf, "CriticalSection TensorSpec argsort assert_same_float_dtype assert_scalar is_tensor sort"),
    (tf, "convert_to_tensor_or_sparse_tensor"),
    (tf.train, "init_from_checkpoint list_variables load_checkpoint load_variable"),
    (confusion_matrix, "remove_squeezable_dimensions"),
    (data_flow_ops, "RecordInput"),
    (deprecation, "deprecated deprecated_arg_values deprecated_args"),
    (framework_ops, "get_graph_from_inputs get_name_scope"),
    (init_ops, "convolutional_delta_orthogonal convolutional_orthogonal_1d"),
    (init_ops, "convolutional_orthogonal_2d convolutional_orthogonal_3d"),
    (ops, "prepend_name_scope strip_name_scope"),
    (smart_cond, "smart_case smart_cond smart_constant_value"),
    (tensor_spec, "BoundedTensorSpec"),
    get_placeholders=lambda graph: [op.outputs[0] for op in graph.get_operations() if op.type == "Placeholder"],
    nest=nest,
    reduce_sum_n=tf.add_n,
)
layers = _names((tf.nn, "safe_embedding_lookup_sparse"), summaries=summaries, utils=utils)
nn = _names((tf.nn, "conv1d_transpose"), (nn_ops, "nth_element"))
rnn = _names(
    (tf.nn, "static_bidirectional_rnn static_rnn static_state_saving_rnn"),
    best_effort_input_batch_size=rnn_ops._best_effort_input_batch_size,  # noqa: SLF001
    transpose_batch_time=rnn_ops._transpose_batch_time,  # noqa: SLF001
)
staging = _names((data_flow_ops, "MapStagingArea StagingArea"))
summary = _names(
    (summary_ops_v2, "SummaryWriter always_record_summaries audio create_file_writer create_summary_file_writer"),
    (summary_ops_v2, "eval_dir generic histogram image import_event initialize never_record_summaries scalar"),
    (summary_ops_v2, "record_summaries_every_n_global_steps summary_writer_initializer_op"),
    all_summary_ops=summary_ops_v2.all_v2_summary_ops,
    flush=summary_ops_v2.legacy_raw_flush,
    graph=summary_ops_v2.graph_v1,
    should_record_summaries=summary_ops_v2._legacy_contrib_should_record_summaries,  # noqa: SLF001
)
