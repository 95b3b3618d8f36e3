"""The modules of TensorFlow 1.15 and Keras 2.2, and what stands in for each."""

from tf1rl.compat.tables import Modules, each
from tf1rl.compat.tf1.unsupplied import REPLACEMENTS, UNSUPPLIED

__all__ = ["ALIASES", "MODULES", "REPLACEMENTS", "UNSUPPLIED"]

_OURS = "tf1rl.compat.tf1"
_V1 = "tensorflow.compat.v1"
_KERAS = "tf_keras.api._v1.keras"
_KERAS_SOURCE = "tf_keras.src"
_VERSION = "tf1rl.compat.graph_mode:version"
_LAYERS = f"{_KERAS}.__internal__.legacy.layers"
_CELLS = f"{_KERAS}.__internal__.legacy.rnn_cell"
_ALL_CELLS = _CELLS, f"{_KERAS_SOURCE}.layers.rnn.legacy_cells"


def _under(package: str, modules: Modules, *first: str) -> Modules:
    return {f"{package}.{module}".rstrip("."): (*first, *sources) for module, sources in modules.items()}


def _same(modules: str, *sources: str) -> Modules:
    return dict.fromkeys(modules.split(), sources)


def _real(package: str, modules: str) -> Modules:
    return {module: (f"{package}.{module}",) for module in modules.split()}


_PUBLIC: Modules = {
    "": (_VERSION, f"{_OURS}.internals:top_level", _V1),
    "compat": ("tensorflow.compat",),
    "config": (f"{_OURS}.internals:config", f"{_V1}.config"),
    "estimator": (
        f"{_OURS}.internals:estimator",
        "tensorflow.python.training.basic_session_run_hooks",
        "tensorflow.python.training.session_run_hook",
    ),
    **_same("estimator.experimental estimator.export estimator.inputs estimator.tpu estimator.tpu.experimental"),
    **_same("examples examples.tutorials examples.tutorials.mnist examples.tutorials.mnist.input_data"),
    "layers": (_LAYERS,),
    "lite.experimental.nn": (),
    "math": (f"{_OURS}.internals:math", f"{_V1}.math"),
    "nn.rnn_cell": (_CELLS,),
    "random": (f"{_OURS}.internals:random", f"{_V1}.random"),
    "version": (_VERSION, f"{_V1}.version"),
    # These are stand-ins only so that they can hold other stand-ins, or names that are not supplied.
    **_real(_V1, "data data.experimental lite lite.experimental nn raw_ops tpu tpu.experimental"),
}

# TensorFlow keeps private copies of these, whose classes are not those of tf.layers and tf.nn.rnn_cell.
_INTERNAL: Modules = {
    "": ("tensorflow.python",),
    "layers": ("tensorflow.python.layers",),
    **{
        f"layers.{module}": (f"{_KERAS_SOURCE}.legacy_tf_layers.{module}", _LAYERS)
        for module in ["base", "convolutional", "core", "normalization", "pooling"]
    },
    "ops": ("tensorflow.python.ops",),
    **_same("ops.rnn_cell ops.rnn_cell_impl", *_ALL_CELLS, "tensorflow.python.ops.rnn_cell_impl"),
}

_MOVED = f"{_OURS}.contrib.moved"
_TFP = f"{_OURS}.contrib.probability"
_DISTRIBUTIONS = f"{_OURS}.contrib.distributions", f"{_V1}.distributions", f"{_MOVED}:distributions"
_FRAMEWORK = f"{_MOVED}:framework", "tf_slim.ops.variables", "tf_slim.ops.arg_scope"
_SLIM_LAYERS = "layers initializers regularizers optimizers summaries normalization rev_block_lib"
_CONTRIB_LAYERS = (
    f"{_MOVED}:layers",
    *(f"tf_slim.layers.{module}" for module in _SLIM_LAYERS.split()),
    f"{_OURS}.contrib.sequences",
)
_RNN = f"{_MOVED}:rnn", f"{_OURS}.contrib.rnn:core", f"{_OURS}.contrib.rnn", *_ALL_CELLS
_TRAINING = f"{_OURS}.contrib.hparams", "tf_slim.training.training", "tf_slim.training.evaluation"
_CONTRIB: Modules = {
    # Each part kept its code in python.ops or the like, from where scripts imported it too.
    "": (),
    **_same("framework.python layers.python rnn.python slim.python training.python"),
    **_same("opt.python seq2seq.python"),
    "checkpoint": (f"{_MOVED}:checkpoint",),
    "data": (f"{_V1}.data.experimental",),
    "distributions": (*_DISTRIBUTIONS, _TFP, f"{_TFP}:renamed", "tensorflow_probability:distributions"),
    "distributions.bijectors": (f"{_TFP}:renamed_bijectors", "tensorflow_probability:bijectors"),
    **_same("eager eager.python eager.python.tfe", f"{_MOVED}:eager"),
    **_same("framework framework.python.framework framework.python.framework.checkpoint_utils", *_FRAMEWORK),
    **_same("framework.python.ops framework.python.ops.variables", *_FRAMEWORK),
    "graph_editor": (f"{_OURS}.contrib.graph_editor",),
    "layers": _CONTRIB_LAYERS,
    "layers.python.layers": ("tf_slim.layers", *_CONTRIB_LAYERS),
    "losses": ("tf_slim.losses",),
    "metrics": ("tf_slim.metrics",),
    "nn": (f"{_MOVED}:nn",),
    **_same("opt opt.python.training opt.python.training.weight_decay_optimizers", f"{_OURS}.contrib.opt"),
    **_same("rnn rnn.python.ops", *_RNN),
    **each("rnn.python.ops", "core_rnn core_rnn_cell core_rnn_cell_impl gru_ops lstm_ops rnn rnn_cell", *_RNN),
    **_same("seq2seq seq2seq.python.ops seq2seq.python.ops.loss", f"{_OURS}.contrib.sequences"),
    **_same("slim slim.python.slim", "tf_slim", *_CONTRIB_LAYERS, f"{_MOVED}:framework"),
    **_same("slim.nets slim.python.slim.nets", f"{_OURS}.contrib.nets"),
    "staging": (f"{_MOVED}:staging",),
    "summary": (f"{_MOVED}:summary",),
    **_same("training training.python.training training.python.training.hparam", *_TRAINING),
}

_RENAMED = f"{_OURS}.keras.moved"
_KERAS_LAYERS = """advanced_activations convolutional convolutional_recurrent core cudnn_recurrent embeddings
    local merge noise normalization pooling recurrent wrappers"""
_UTILS = "conv_utils data_utils generic_utils io_utils layer_utils np_utils vis_utils"


def _keras(*own_layers: str) -> Modules:
    """The layout that ``keras`` and ``tensorflow.python.keras`` shared."""
    layers = *own_layers, f"{_KERAS}.layers", f"{_RENAMED}:layers"
    backend = f"{_KERAS}.backend", f"{_RENAMED}:backend", f"{_KERAS_SOURCE}.backend"
    utils = f"{_KERAS}.utils", f"{_RENAMED}:utils"
    return {
        **_same("backend backend.common backend.tensorflow_backend", *backend),
        **{module: (f"{_KERAS}.{module}", f"{_RENAMED}:{module}") for module in ("constraints", "initializers")},
        **_real(_KERAS, "applications datasets experimental mixed_precision"),
        "applications.mobilenetv2": (f"{_KERAS}.applications.mobilenet_v2",),
        "datasets.cifar": (f"{_KERAS_SOURCE}.datasets.cifar",),
        **_same("engine engine.network engine.topology", f"{_RENAMED}:engine"),
        **{
            f"engine.{module}": (f"{_RENAMED}:engine", f"{_KERAS_SOURCE}.engine.{module}")
            for module in ("base_layer", "input_layer", "input_spec", "sequential")
        },
        "engine.saving": (f"{_KERAS}.models", f"{_KERAS_SOURCE}.saving.legacy.hdf5_format"),
        **_same(
            "engine.training engine.training_utils", f"{_RENAMED}:engine", f"{_KERAS_SOURCE}.engine.training_utils_v1"
        ),
        **_same("engine.training_arrays engine.training_generator mixed_precision.experimental"),
        "layers": (*layers, *utils, f"{_KERAS_SOURCE}.utils.generic_utils"),
        **each("layers", _KERAS_LAYERS, *layers),
        "objectives": (f"{_KERAS}.losses",),
        "utils": (*utils, f"{_KERAS_SOURCE}.utils.layer_utils"),
        **{f"utils.{module}": (*utils, f"{_KERAS_SOURCE}.utils.{module}") for module in _UTILS.split()},
        **_same("utils.multi_gpu_utils utils.training_utils wrappers wrappers.scikit_learn"),
    }


_TF_KERAS: Modules = {"": (f"{_RENAMED}:tf_version", _KERAS), **_keras()}
_STANDALONE: Modules = {
    "": (f"{_RENAMED}:version", _KERAS),
    **_keras(f"{_OURS}.keras.layers"),
    "optimizers": (f"{_OURS}.keras.optimizers", f"{_KERAS}.optimizers", f"{_RENAMED}:optimizers"),
}

MODULES: Modules = {
    **_under("tensorflow", _PUBLIC),
    **_under("tensorflow.python", _INTERNAL),
    **_under("tensorflow.contrib", _CONTRIB),
    "tensorflow_probability": ("tensorflow_probability",),
    "tensorflow_probability.bijectors": ("tensorflow_probability:bijectors", f"{_TFP}:renamed_bijectors"),
    "tensorflow_probability.distributions": ("tensorflow_probability:distributions", _TFP, f"{_TFP}:renamed"),
    # The first source has no names. It is there to be imported.
    **_under("tensorflow.keras", _TF_KERAS, f"{_OURS}.keras"),
    **_under("keras", _STANDALONE, f"{_OURS}.keras.standalone"),
}

ALIASES = {
    "tensorflow.compat.v1": "tensorflow",
    **dict.fromkeys(["tensorflow.python.keras", "tensorflow.contrib.keras"], "tensorflow.keras"),
}
