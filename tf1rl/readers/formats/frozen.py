"""Frozen graphs: one binary GraphDef, with its weights as constants."""

import functools
import re
from pathlib import Path

import tensorflow.compat.v1 as tf

from tf1rl.readers.contents import Contents, read_bytes
from tf1rl.readers.graphs.nodes import constant_arrays, damage_in
from tf1rl.readers.graphs.policy import find_policy

# A GraphDef has no magic number, but opens with a node: its length, its name and its op.
_FIRST_NODE = re.compile(rb"\x0a[\x80-\xff]{0,4}[\x00-\x7f]\x0a[\x80-\xff]?[\x00-\x7f][\w./>-]+\x12[\x01-\x7f][A-Z]\w")


def read(path: Path) -> Contents | None:
    if not path.is_file():
        return None
    with path.open("rb") as file:
        if not _FIRST_NODE.match(file.read(4096)):
            return None
    with damage_in(path):
        graph_def = tf.GraphDef.FromString(read_bytes(path))
        weights = constant_arrays(graph_def)
    return Contents("frozen graph", weights, functools.partial(find_policy, path, graph_def, {}))
