"""Network: a plain function as a Module."""

from collections.abc import Callable
from typing import Any

import tensorflow.compat.v1 as tf

from tf1rl.module import Module


class Network(Module):
    """Calls ``function`` under the scope ``name``. The first call makes the variables, and later ones share them."""

    def __init__(self, name: str, function: Callable[..., Any]) -> None:
        super().__init__(name, args={}, build_graph=False)
        self._function = function
        with tf.variable_scope(name, auxiliary_name_scope=False) as self._variable_scope:
            self._is_built = False

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        with self._building(self._variable_scope, reuse=self._is_built):
            self._is_built = True
            return self._function(*args, **kwargs)
