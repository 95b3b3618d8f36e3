"""The part of an agent's graph that acts, kept in the run folder so that playing needs none of the user's code."""

import json
import re
import zlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import tensorflow.compat.v1 as tf
from google.protobuf.message import DecodeError

from tf1rl.envs.spaces import ActionCodec, ObservationCodec, from_plain, to_plain
from tf1rl.errors import DamagedFile, Error, abridged
from tf1rl.layout import GRAPH_FILE, SIGNATURE_FILE
from tf1rl.ops.noise import noise_needed, register_noise
from tf1rl.ops.subgraphs import all_nodes, extract, names_called
from tf1rl.system.files import parsing, shown, write_whole

_ROLES, _RECURRENT_ROLES = ("observation", "action", "sample"), ("state", "next_state")
_NOT_A_SIGNATURE = ValueError, LookupError, TypeError, AttributeError, AssertionError  # the last is Gymnasium's

# TensorFlow's op libraries that only compute, and the control flow that joins them.
_PURE_LIBRARY = re.compile(
    r"tensorflow\.python\.ops\.gen_(array|bitwise|image|linalg|list|manip|math|nn|optional|random|resource_variable"
    r"|special_math|spectral|stateless_random)_ops(_v2)?"
)
_IMPURE_AMONG_THEM = {"ImmutableConst"}  # which maps a file
_CONTROL_FLOW = {
    *("Assert", "Case", "If", "NoOp", "PartitionedCall", "StatefulPartitionedCall", "StatelessCase", "StatelessIf"),
    *("Enter", "Exit", "LoopCond", "Merge", "NextIteration", "StatelessWhile", "Switch", "While"),
}


@dataclass(frozen=True)
class ActingGraph:
    observation: tf.Tensor
    action: tf.Tensor
    sample: tf.Tensor
    outputs: dict[str, tf.Tensor]
    observation_codec: ObservationCodec
    action_codec: ActionCodec
    state: tf.Tensor | None = None
    """A recurrent policy's input: one row for each observation, which is zero at the start of an episode."""
    next_state: tf.Tensor | None = None

    @property
    def inputs(self) -> list[tf.Tensor]:
        return [self.observation] if self.state is None else [self.observation, self.state]

    @property
    def fetches(self) -> list[tf.Tensor]:
        carried = [] if self.next_state is None else [self.next_state]
        return [*self.inputs, self.action, self.sample, *self.outputs.values(), *carried]

    def zero_state(self, rows: int) -> np.ndarray:
        return np.zeros((rows, 0 if self.state is None else self.state.shape[1]), np.float32)

    def write(self, folder: Path) -> None:
        content = extract(self.fetches).SerializeToString(deterministic=True)
        signature = {
            **{role: getattr(self, role).name for role in _ROLES + _RECURRENT_ROLES * (self.state is not None)},
            "outputs": {name: tensor.name for name, tensor in self.outputs.items()},
            "noise": {noise.placeholder.name: noise.kind for noise in noise_needed(self.fetches)},
            "observation_space": to_plain(self.observation_codec.space, with_bounds=False),
            "action_space": to_plain(self.action_codec.space, with_bounds=True),
            "graph_crc32": zlib.crc32(content),
        }
        write_whole(folder / GRAPH_FILE, content)
        write_whole(folder / SIGNATURE_FILE, json.dumps(signature, indent=1))


def read_acting_graph(folder: Path) -> ActingGraph:
    """Import a run's acting graph into the default graph."""
    graph_file, signature_file = folder / GRAPH_FILE, folder / SIGNATURE_FILE
    tensor = tf.get_default_graph().get_tensor_by_name
    try:
        with parsing(signature_file, *_NOT_A_SIGNATURE):
            signature = json.loads(signature_file.read_bytes())
            checksum = signature["graph_crc32"]
        with parsing(graph_file, DecodeError):
            if zlib.crc32(content := graph_file.read_bytes()) != checksum:
                raise DamagedFile(f"{GRAPH_FILE} or {SIGNATURE_FILE} in {shown(folder)} is damaged.")
            graph_def = tf.GraphDef.FromString(content)
        if impure := impure_ops(graph_def):
            raise Error(f"{shown(graph_file)} has ops that could run code or touch files: {abridged(impure)}.")
        try:
            tf.import_graph_def(graph_def, name="")
        except (ValueError, tf.errors.OpError) as error:
            raise Error(f"TensorFlow {tf.__version__} cannot import {shown(graph_file)}: {error}") from None
        with parsing(signature_file, *_NOT_A_SIGNATURE):
            noise = {tensor(name): kind for name, kind in signature["noise"].items()}
            roles = {role: tensor(signature[role]) for role in _ROLES + _RECURRENT_ROLES * ("state" in signature)}
            outputs = {name: tensor(tensor_name) for name, tensor_name in signature["outputs"].items()}
            observed, acted = from_plain(signature["observation_space"]), from_plain(signature["action_space"])
    except DamagedFile as error:
        raise DamagedFile(f"{error} Running its training command again writes it anew.") from error
    for placeholder, kind in noise.items():
        register_noise(placeholder, kind)
    return ActingGraph(
        **roles, outputs=outputs, observation_codec=ObservationCodec(observed), action_codec=ActionCodec(acted)
    )


def impure_ops(graph_def: tf.GraphDef) -> list[str]:
    """The graph's ops that are not known to only compute."""
    functions = {function.signature.name for function in graph_def.library.function}

    def is_pure(name: str) -> bool:
        if (op := getattr(tf.raw_ops, name, None)) is None:
            return name in functions
        is_in_pure_library = _PURE_LIBRARY.fullmatch(getattr(op, "__module__", "")) is not None
        return name in _CONTROL_FLOW or (is_in_pure_library and name not in _IMPURE_AMONG_THEM)

    used = {name for node in all_nodes(graph_def) for name in names_called(node)}
    return sorted(name for name in used if not is_pure(name))
