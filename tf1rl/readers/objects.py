"""The tree of objects in a checkpoint that ``tf.train.Checkpoint`` or Keras wrote.

A variable's key is only one of the paths that lead to it, so variables are found by walking the tree.
"""

import json
from dataclasses import dataclass
from typing import Any

import numpy as np
from tensorflow.core.protobuf.trackable_object_graph_pb2 import TrackableObjectGraph

from tf1rl.checkpoints.restoring import Arrays

TREE_KEY = "_CHECKPOINTABLE_OBJECT_GRAPH"
VALUE_SUFFIX = "/.ATTRIBUTES/VARIABLE_VALUE"


@dataclass(frozen=True)
class SavedObject:
    nodes: Any
    variables: Arrays
    place: int = 0

    @classmethod
    def root_of(cls, variables: Arrays) -> "SavedObject | None":
        if TREE_KEY not in variables:
            return None
        return cls(TrackableObjectGraph.FromString(variables[TREE_KEY].tobytes()).nodes, variables)

    @property
    def children(self) -> dict[str, "SavedObject"]:
        references = self.nodes[self.place].children
        return {child.local_name: SavedObject(self.nodes, self.variables, child.node_id) for child in references}

    def find(self, path: str) -> "SavedObject | None":
        found: SavedObject | None = self
        for name in path.split("/"):
            found = found and found.children.get(name)
        return found

    def array(self, path: str) -> np.ndarray | None:
        found = self.find(path)
        return None if found is None else found.attribute("VARIABLE_VALUE")

    def attribute(self, name: str) -> np.ndarray | None:
        keys = [entry.checkpoint_key for entry in self.nodes[self.place].attributes if entry.name == name]
        return self.variables.get(keys[0]) if keys else None

    @property
    def description(self) -> Any:
        """A Keras model's, which some versions of TensorFlow 1 saved with the weights."""
        text = self.attribute("OBJECT_CONFIG_JSON")
        return json.loads(text.item()) if text is not None and text.item() else None
