"""Keras 2.2's optimisers: tf-keras' own, with the old defaults and the old forms of ``get_updates``."""

import abc
from typing import Any

from tf_keras.api._v1.keras import optimizers
from tf_keras.src.optimizers import optimizer_v1


class Optimizer(optimizer_v1.Optimizer, metaclass=abc.ABCMeta):
    """The base of one's own optimisers, which define ``get_updates``."""


Optimizer.register(optimizers.Optimizer)


def _old_form(base: type, **defaults: Any) -> type:
    """``defaults`` has Keras 2.2's arguments in their order."""

    def initialize(self: Any, *arguments: Any, **keywords: Any) -> None:
        if len(arguments) > len(defaults):
            raise TypeError(f"{base.__name__} takes only {', '.join(defaults)} by position")
        settings = {**defaults, **dict(zip(defaults, arguments, strict=False)), **keywords}
        settings.setdefault("learning_rate", settings.pop("lr"))
        if settings.get("clipnorm"):  # it limited the norm of all gradients together
            settings["global_clipnorm"] = settings.pop("clipnorm")
        if base is optimizers.Adagrad:
            settings.setdefault("initial_accumulator_value", 0.0)
        base.__init__(self, **settings)  # type: ignore[misc]

    def get_updates(self: Any, *arguments: Any, **keywords: Any) -> list[Any]:
        """Takes ``loss, params``, or ``params, constraints, loss`` as until Keras 2.0.6."""
        is_older = len(arguments) == 3 or (arguments and isinstance(arguments[0], list | tuple))
        order = ("params", "constraints", "loss") if is_older else ("loss", "params")
        given = dict(zip(order, arguments, strict=False), **keywords)
        self.updates = base.get_updates(self, given["loss"], given["params"])  # type: ignore[attr-defined]
        return self.updates

    def get_config(self: Any) -> dict[str, Any]:
        config = base.get_config(self)  # type: ignore[attr-defined]
        return {"lr" if name == "learning_rate" else name: value for name, value in config.items()}

    methods = {"__init__": initialize, "get_updates": get_updates, "get_config": get_config}
    return type(base)(base.__name__, (base,), {**methods, "__module__": __name__})


_MOMENTS = {"beta_1": 0.9, "beta_2": 0.999, "epsilon": None}
SGD = sgd = _old_form(optimizers.SGD, lr=0.01, momentum=0.0, decay=0.0, nesterov=False)
RMSprop = rmsprop = _old_form(optimizers.RMSprop, lr=0.001, rho=0.9, epsilon=None, decay=0.0)
Adagrad = adagrad = _old_form(optimizers.Adagrad, lr=0.01, epsilon=None, decay=0.0)
Adadelta = adadelta = _old_form(optimizers.Adadelta, lr=1.0, rho=0.95, epsilon=None, decay=0.0)
Adam = adam = _old_form(optimizers.Adam, lr=0.001, **_MOMENTS, decay=0.0, amsgrad=False)
Adamax = adamax = _old_form(optimizers.Adamax, lr=0.002, **_MOMENTS, decay=0.0)
Nadam = nadam = _old_form(optimizers.Nadam, lr=0.002, **_MOMENTS, schedule_decay=0.004)
_BY_NAME = {one.__name__.lower(): one for one in (SGD, RMSprop, Adagrad, Adadelta, Adam, Adamax, Nadam)}


def deserialize(config: dict[str, Any], custom_objects: dict[str, Any] | None = None) -> Any:
    name = config["class_name"]
    if name in (custom_objects or {}) or name.lower() not in _BY_NAME:
        return optimizers.deserialize(config, custom_objects)
    return _BY_NAME[name.lower()].from_config(config["config"])  # type: ignore[attr-defined]


def get(identifier: Any) -> Any:
    if isinstance(identifier, str) and identifier.lower() in _BY_NAME:
        return _BY_NAME[identifier.lower()]()
    return deserialize(identifier) if isinstance(identifier, dict) else optimizers.get(identifier)
