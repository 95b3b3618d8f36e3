"""What a policy carries from one step to the next, as one row of numbers that is zero as an episode starts."""

import math
from collections.abc import Callable

import tensorflow.compat.v1 as tf

Shape = tuple[int, ...]


class Memory:
    """Each part of a network takes the next columns of the state, and then says what to keep in them."""

    def __init__(self) -> None:
        self._state: tf.Tensor | None = None
        self._size = 0
        self._updates: dict[object, Callable[[tf.Tensor], tf.Tensor]] = {}
        self._parts: list[tf.Tensor] = []

    def take(self, *shape: int) -> tf.Tensor:
        if self._state is None:
            with tf.name_scope(None):
                self._state = tf.placeholder(tf.float32, [None, None], "state")
        start, self._size = self._size, self._size + math.prod(shape)
        self._parts.append(tf.reshape(self._state[:, start : self._size], [-1, *shape]))
        return self._parts[-1]

    def keep(self, part: tf.Tensor, value: tf.Tensor) -> None:
        self._updates[part.ref()] = lambda action: value

    def last_action(self, shape: Shape, is_one_hot: bool) -> tf.Tensor:
        part = self.take(*shape)
        self._updates[part.ref()] = lambda action: tf.one_hot(action, shape[-1]) if is_one_hot else action
        return part

    def state(self) -> tf.Tensor | None:
        """The input, once the whole network is built, or None if nothing is carried."""
        if self._state is not None:
            self._state.set_shape([None, self._size])
        return self._state

    def next_state(self, action: tf.Tensor) -> tf.Tensor | None:
        rows = [
            tf.reshape(tf.cast(self._updates[part.ref()](action), tf.float32), [-1, part.shape[1:].num_elements()])
            for part in self._parts
        ]
        return tf.concat(rows, axis=1) if rows else None
