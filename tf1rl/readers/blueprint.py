"""A network as plain layers with their weights."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
import tensorflow.compat.v1 as tf


@dataclass(frozen=True)
class Layer:
    """``activation(layer_norm(x @ kernel + bias))``, or a convolution if the kernel has four axes."""

    kernel: np.ndarray
    bias: np.ndarray
    activation: str | None = None
    """A key of ``layering.ACTIVATIONS``."""
    norm: tuple[np.ndarray, np.ndarray] | None = None
    """Layer norm's beta and gamma."""
    stride: int = 1
    padding: str = "VALID"
    is_norm_last: bool = False
    """Whether the layer norm follows the activation."""

    @property
    def width(self) -> int:
        return int(self.kernel.shape[-1])

    @property
    def is_convolution(self) -> bool:
        return self.kernel.ndim == 4

    def __str__(self) -> str:
        shape = self.kernel.shape
        text = f"conv {shape[0]}x{shape[1]}/{self.stride} {shape[2]}" if self.is_convolution else f"dense {shape[0]}"
        return ", ".join(
            [f"{text} -> {self.width}", *["layer norm"] * bool(self.norm), *filter(None, [self.activation])]
        )


@dataclass(frozen=True)
class Cell:
    """A recurrent layer, with its gates in the order in which Keras has them."""

    kind: Literal["lstm", "gru", "rnn"]
    kernel: np.ndarray
    recurrent_kernel: np.ndarray
    bias: np.ndarray
    """A GRU that applies its reset gate after the product has a second row, for that product."""
    norms: tuple[np.ndarray, ...] = ()
    """In an LSTM with layer norm, beta and gamma for the input, for ``h`` and for the cell."""
    gate: str = "sigmoid"
    activation: str = "tanh"
    start: tuple[np.ndarray, ...] = ()
    """``h`` and ``c`` as an episode starts, where they are not zeros."""

    @property
    def width(self) -> int:
        return len(self.recurrent_kernel)

    def __str__(self) -> str:
        return f"{self.kind} {len(self.kernel)} -> {self.width}" + ", layer norm" * bool(self.norms)


@dataclass(frozen=True)
class Statistics:
    mean: np.ndarray
    variance: np.ndarray
    count: float
    epsilon: float = 1e-8


@dataclass
class Blueprint:
    """Observations are shifted, divided, standardised and clipped. They then pass the trunk, the cell and each tower.

    ``kind`` says what the towers are:

    - ``q``: ``policy`` gives Q-values, or advantages if there is a ``value`` tower too;
    - ``categorical``: ``policy`` gives, for each action in turn, logits over the returns in ``support``;
    - ``stochastic``: ``policy`` gives logits, or a Gaussian's mean if there is a ``log_std``;
    - ``squashed``: ``policy`` gives an action before its tanh, and the ``critics`` take that action in [-1, 1];
    - ``plain``: ``policy`` gives a real-valued action as it is.
    """

    kind: Literal["q", "categorical", "stochastic", "squashed", "plain"]
    policy: list[Layer]
    trunk: list[Layer] = field(default_factory=list)
    value: list[Layer] | None = None
    log_std: np.ndarray | Layer | list[Layer] | None = None
    """A constant, a second head on the policy's last hidden layer, or a tower of its own."""
    finish_log_std: Callable[[tf.Tensor], tf.Tensor] = tf.identity
    cell: Cell | None = None
    sees_last_action: bool = False
    """Whether the cell's input ends in the last action, with a choice as a one-hot vector."""
    action_bounds: tuple[np.ndarray, np.ndarray] | None = None
    """What -1 and 1 are scaled to."""
    critics: dict[str, list[Layer]] = field(default_factory=dict)
    action_layer: int = 0
    """The layer of each critic whose input ends in the action."""
    origin: float | np.ndarray = 0.0
    divisor: float | np.ndarray = 1.0
    statistics: Statistics | None = None
    clip: tuple[float, float] | None = None
    return_statistics: Statistics | None = None
    gamma: float | None = None
    support: np.ndarray | None = None
    settings: dict[str, Any] = field(default_factory=dict)
    """What else the values were learned under, by the names of tf1rl's settings."""

    @property
    def path(self) -> list[Layer | Cell]:
        """What lies between the observation and the action."""
        return [*self.trunk, *filter(None, [self.cell]), *self.policy]
