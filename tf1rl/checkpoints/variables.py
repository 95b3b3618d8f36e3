"""All the variables of a graph, with the Saver that writes them."""

from pathlib import Path

import tensorflow.compat.v1 as tf

from tf1rl.checkpoints import restoring, saving
from tf1rl.ops.scopes import name_of


class GraphVariables:
    """It includes those that are made after it."""

    def __init__(self, graph: tf.Graph) -> None:
        self._graph = graph
        self._make_saver()

    def all(self) -> list[tf.Variable]:
        return list(self._graph.get_collection(tf.GraphKeys.GLOBAL_VARIABLES))

    def values(self, sess: tf.Session) -> restoring.Arrays:
        return dict(sess.run({name_of(variable): variable for variable in self.all()}))

    def write(self, sess: tf.Session, prefix: Path) -> None:
        with self._graph.as_default():
            if len(self.all()) != self._writer.variable_count:
                self._make_saver()
            self._writer.write(sess, prefix)

    def _make_saver(self) -> None:
        self._writer = saving.CheckpointWriter(self.all())
        self.saver = self._writer.saver
