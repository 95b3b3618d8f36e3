"""One gradient step."""

from collections.abc import Sequence

import tensorflow.compat.v1 as tf

from tf1rl.errors import Error

OPTIMIZER_VARIABLES = ("tf1rl", "optimizer_variables")
"""The collection of what ``gradient_step`` keeps between steps. A key that is no text stays out of ``.meta`` files."""


def gradient_step(
    optimizer: tf.train.Optimizer,
    loss: tf.Tensor,
    variables: Sequence[tf.Variable],
    *,
    max_norm: float | None,
    updates: Sequence[tf.Operation],
    penalty: tf.Tensor | None = None,
    counter: tf.Variable | None = None,
) -> tuple[tf.Operation, list[tuple[tf.Tensor, tf.Variable]]]:
    """An op that runs ``updates`` and applies the clipped gradients, and those gradients with their variables."""
    if loss.shape.rank not in (None, 0):
        raise Error(f"The loss must be a scalar, but has the shape {loss.shape}. Take its tf.reduce_mean.")
    pairs = zip(tf.gradients(loss, list(variables)), variables, strict=True) if variables else ()
    reached = [(gradient, variable) for gradient, variable in pairs if gradient is not None]
    if not reached:
        raise Error("The loss does not depend on any of the variables that it should train.")
    if penalty is not None:
        # Only on what the loss trains: Adam makes full steps of a penalty alone, and would wipe the other weights out.
        penalty_gradients = tf.gradients(penalty, [variable for _, variable in reached])
        reached = [
            (gradient if extra is None else extra + gradient, variable)
            for (gradient, variable), extra in zip(reached, penalty_gradients, strict=True)
        ]
    if max_norm is not None:
        clipped, _ = tf.clip_by_global_norm([gradient for gradient, _ in reached], max_norm)
        reached = [(gradient, variable) for gradient, (_, variable) in zip(clipped, reached, strict=True)]
    graph = variables[0].graph  # within a tf.cond, not the default one
    variable_count = len(graph.get_collection(tf.GraphKeys.GLOBAL_VARIABLES))
    # Waiting for the loss keeps a reported value from reading half-updated weights.
    with tf.control_dependencies([loss, *updates]):
        step = optimizer.apply_gradients(reached, global_step=counter)
    slots = graph.get_collection(tf.GraphKeys.GLOBAL_VARIABLES)[variable_count:]
    graph.get_collection_ref(OPTIMIZER_VARIABLES).extend(slots if counter is None else [*slots, counter])
    return step, reached
