"""Ops that move a target network towards its source."""

from typing import Protocol

import tensorflow.compat.v1 as tf

from tf1rl.errors import InvalidValue, abridged
from tf1rl.ops.scopes import name_of, variables_under


class HasScope(Protocol):
    @property
    def scope(self) -> str: ...


Scoped = str | HasScope


def hard_update(target: Scoped, source: Scoped) -> tf.Operation:
    """An op that copies every variable of ``source`` to ``target``.

    Each is a Module or a full scope name, and their variables pair by name.
    """
    return soft_update(target, source, tau=1.0)


def soft_update(target: Scoped, source: Scoped, tau: float) -> tf.Operation:
    """An op for ``target = tau * source + (1 - tau) * target``, on networks as in ``hard_update``.

    Built under ``tf.control_dependencies([train_op])``, it reads the weights that ``train_op`` left.
    """
    if not 0 < tau <= 1:
        raise InvalidValue(f"tau must be above 0 and at most 1, but got {tau}.")
    assignments = []
    for old, new in paired_variables(target, source):
        value = new.read_value()
        if tau < 1 and old.dtype.is_floating:
            value = tau * value + (1 - tau) * old.read_value()
        assignments.append(old.assign(value, read_value=False))
    return tf.group(assignments, name="update_target")


def paired_variables(target: Scoped, source: Scoped) -> list[tuple[tf.Variable, tf.Variable]]:
    """The variables of two scopes, paired by their names within the scope."""
    targets, sources = _by_relative_name(target), _by_relative_name(source)
    unpaired = [name_of(sources.get(name, targets.get(name))) for name in sorted(targets.keys() ^ sources.keys())]
    if unpaired:
        raise InvalidValue(f"The two networks differ. These variables have no partner: {abridged(unpaired)}.")
    for name, variable in targets.items():
        if variable.shape.as_list() != sources[name].shape.as_list():
            raise InvalidValue(f"The two networks differ: {name} is {variable.shape} and {sources[name].shape}.")
    return [(variable, sources[name]) for name, variable in targets.items()]


def _by_relative_name(scoped: Scoped) -> dict[str, tf.Variable]:
    scope = scoped.rstrip("/") if isinstance(scoped, str) else scoped.scope
    optimiser_scope = f"{scope}/{scope.rpartition('/')[2]}_opt/"
    variables = {name_of(variable): variable for variable in variables_under(tf.get_default_graph(), scope)}
    if not variables:
        raise InvalidValue(f"There are no variables under {scope}/. Build the network before its update op.")
    # An optimiser keeps its slots under the variable's own name, or under a Module's optimiser scope.
    return {
        name.removeprefix(f"{scope}/"): variable
        for name, variable in variables.items()
        if name.rpartition("/")[0] not in variables and not name.startswith(optimiser_scope)
    }
