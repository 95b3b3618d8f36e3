"""Layers and initialisers, written on ``get_variable`` and with TensorFlow 1's variable names."""

from tf1rl.nn.initializers import kaiming_initializer, xavier_initializer
from tf1rl.nn.layers import conv2d, conv2d_transpose, dense, flatten
from tf1rl.nn.noisy import factorised_noisy_dense, noisy_dense
from tf1rl.nn.normalization import batch_norm, layer_norm, norm_activation

__all__ = [
    "batch_norm",
    "conv2d",
    "conv2d_transpose",
    "dense",
    "factorised_noisy_dense",
    "flatten",
    "kaiming_initializer",
    "layer_norm",
    "noisy_dense",
    "norm_activation",
    "xavier_initializer",
]
