"""Importing this turns the process's TensorFlow into that of version 1.15."""

import importlib.util
import logging
import warnings
from types import SimpleNamespace

from tf1rl.errors import missing_extra

if importlib.util.find_spec("tf_keras") is None:
    raise ImportError(str(missing_extra("Running TensorFlow 1 code", "compat")))

import tensorflow.compat.v1 as tf

from tf1rl.compat.options import chosen
from tf1rl.compat.quick_session.calls import speed_up_sessions
from tf1rl.compat.tf1.internals import restore_internals
from tf1rl.compat.tf1.meanings import restore_meanings
from tf1rl.nn.slim import patch_slim

__all__ = ["tf"]


def _is_not_deprecation(record: logging.LogRecord) -> bool:
    """Whoever runs TensorFlow 1 code knows that it is deprecated."""
    return "deprecated" not in record.getMessage()


tf.get_logger().addFilter(_is_not_deprecation)
warnings.filterwarnings("ignore", ".* is deprecated", module="tensorflow|tf_keras|tf_slim")
warnings.filterwarnings(
    "ignore", r"`(tf\.(nn\.rnn_cell|layers)\.\w+|layer\.\w+|Model\.state_updates)` .*(is deprecated|will be removed)"
)
tf.disable_v2_behavior()
restore_meanings()
restore_internals()
patch_slim()
if not chosen().plain_session:
    speed_up_sessions()
# Scripts branch on the version, and this is the one whose names they get.
version = SimpleNamespace(__version__="1.15.5", VERSION="1.15.5")
