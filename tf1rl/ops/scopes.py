"""Finding variables by scope. Scopes match as whole path components, never as text prefixes."""

import tensorflow.compat.v1 as tf

from tf1rl.errors import Error


def require_graph_mode(what: str) -> None:
    if tf.executing_eagerly():
        raise Error(
            f"{what} is graph code. Build it inside `with tf.Graph().as_default():` or `with agent.as_default():`, "
            "or call tf.compat.v1.disable_v2_behavior() first."
        )


def name_of(variable: tf.Variable) -> str:
    """The name that a checkpoint knows the variable by."""
    return str(variable.op.name)


def full_scope(name: str) -> str:
    """The scope that ``tf.variable_scope(name)`` would open here."""
    outer = tf.get_variable_scope().name
    return f"{outer}/{name}" if outer else name


def variables_under(graph: tf.Graph, *scopes: str) -> list[tf.Variable]:
    """The variables under any of the scopes, in the order of their creation."""
    prefixes = tuple(f"{scope.rstrip('/')}/" for scope in scopes)
    everything = graph.get_collection(tf.GraphKeys.GLOBAL_VARIABLES)
    return [variable for variable in everything if name_of(variable).startswith(prefixes)]


def trainable_among(variables: list[tf.Variable]) -> list[tf.Variable]:
    return [variable for variable in variables if variable.trainable]
