"""The modules of TensorFlow 1.15 and Keras 2.2, and what stands in for each."""

from tf1rl.compat.tables import Modules, each

_KERAS = "tf_keras.api._v1.keras"
_V1 = "tensorflow.compat.v1"
_CELLS = f"{_KERAS}.__internal__.legacy.rnn_cell"
_TFP = "the tensorflow-probability package"

MODULES: Modules = {
    "tensorflow": ("tf1rl.compat.graph_mode:version", "tf1rl.compat.tf1.internals:top_level", _V1),
    "tensorflow.version": ("tf1rl.compat.graph_mode:version", f"{_V1}.version"),
    "tensorflow.estimator": (
        "tf1rl.compat.tf1.internals:estimator",
        "tensorflow.python.training.basic_session_run_hooks",
        "tensorflow.python.training.session_run_hook",
    ),
    "tensorflow.compat": ("tensorflow.compat",),
    "tensorflow.layers": (f"{_KERAS}.__internal__.legacy.layers",),
    "tensorflow.nn": (f"{_V1}.nn",),
    "tensorflow.nn.rnn_cell": (_CELLS,),
    "tensorflow.contrib": (),
    "tensorflow.contrib.distributions": ("tf1rl.compat.tf1.contrib.distributions", f"{_V1}.distributions"),
    "tensorflow.contrib.framework": (
        "tf1rl.compat.tf1.contrib:framework",
        "tf_slim.ops.variables",
        "tf_slim.ops.arg_scope",
    ),
    "tensorflow.contrib.layers": tuple(
        f"tf_slim.layers.{name}"
        for name in ("layers", "initializers", "regularizers", "optimizers", "summaries", "normalization")
    ),
    "tensorflow.contrib.layers.python": (),
    "tensorflow.contrib.layers.python.layers": ("tf_slim.layers",),
    "tensorflow.contrib.losses": ("tf_slim.losses",),
    "tensorflow.contrib.rnn": ("tf1rl.compat.tf1.contrib:rnn", _CELLS),
    "tensorflow.contrib.slim": ("tf_slim",),
    "keras": (_KERAS,),
    "keras.layers": (f"{_KERAS}.layers",),
    **each(
        "keras.layers",
        "advanced_activations convolutional core merge normalization pooling recurrent",
        f"{_KERAS}.layers",
    ),
    "keras.utils": (f"{_KERAS}.utils",),
    "keras.utils.np_utils": (f"{_KERAS}.utils",),
}

ALIASES = {"tensorflow.compat.v1": "tensorflow", "tensorflow.keras": "keras", "tensorflow.contrib.keras": "keras"}

REPLACEMENTS = {
    "tensorflow.contrib.cudnn_rnn": "tf.nn.rnn_cell.LSTMCell with tf.nn.dynamic_rnn",
    "tensorflow.contrib.data": "tf.data.experimental",
    "tensorflow.contrib.distributions": _TFP,
    "tensorflow.contrib.eager": "TensorFlow 2 itself, without tf1rl run",
    "tensorflow.contrib.learn": "tf.train and tf.keras",
    "tensorflow.contrib.opt": "the optimisers in tf.train",
    "tensorflow.contrib.rnn": "LSTMCell, GRUCell or BasicRNNCell",
    "tensorflow.contrib.summary": "tf.summary",
    "tensorflow.contrib.training.HParams": "types.SimpleNamespace",
    "tensorflow.estimator": "a plain session loop",
    "tensorflow.examples": "tf.keras.datasets",
}
