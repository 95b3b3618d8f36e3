"""SavedModels of TensorFlow 1, among them Spinning Up's and tf1rl's own exports."""

import contextlib
import functools
import json
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import tensorflow.compat.v1 as tf
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel
from tensorflow.python.keras.protobuf.saved_metadata_pb2 import SavedMetadata

from tf1rl.checkpoints import saving
from tf1rl.checkpoints.restoring import Arrays, read_variables
from tf1rl.errors import Error
from tf1rl.readers.contents import LARGEST_FILE, Contents, Hints, OldPolicy, read_bytes, read_json
from tf1rl.readers.formats import keras_files
from tf1rl.readers.graphs.nodes import constant_arrays, damage_in
from tf1rl.readers.graphs.policy import Signature, find_policy

GRAPH_FILE = "saved_model.pb"
_SPINNING_UP_FOLDER = re.compile(r"(?:simple|tf1)_save(\d*)")
_SAVED_MODEL_ENTRIES = {GRAPH_FILE, "model_info.pkl", "fingerprint.pb", "keras_metadata.pb", "variables", "assets"}

Names = dict[str, str]


def read(path: Path) -> Contents | None:
    if (folder := _model_folder(path)) is None:
        return None
    graph_file, prefix = folder / GRAPH_FILE, folder / "variables" / "variables"
    with damage_in(graph_file):
        graphs = SavedModel.FromString(read_bytes(graph_file)).meta_graphs
        meta = next((graph for graph in graphs if "serve" in graph.meta_info_def.tags), graphs[0])
        inputs, outputs = _serving_names(meta)
        has_variables = meta.HasField("saver_def") or saving.member(prefix, "index").exists()
        has_variables = has_variables and any("Var" in node.op for node in meta.graph_def.node)
        saved = read_variables(prefix, LARGEST_FILE) if has_variables else {}
        shown_variables = saved or constant_arrays(meta.graph_def)
        description = _keras_description(folder, meta)
    if description and (model := keras_files.from_checkpoint(prefix, saved, description)):
        return model
    is_spinning_up = "x" in inputs and "pi" in outputs
    signature = _signature(inputs, outputs, any(node.name.startswith("to_env/") for node in meta.graph_def.node))
    find = functools.partial(_find_policy, graph_file, meta.graph_def, saved, signature)
    if not is_spinning_up:
        return Contents("SavedModel", shown_variables, find)
    config = _config(folder.parent / "config.json")
    return Contents(
        "Spinning Up SavedModel",
        shown_variables,
        lambda hints: replace(find(hints), env_id=_env_id(config)),
        algorithm=_algorithm(outputs, config),
    )


def _model_folder(path: Path) -> Path | None:
    """The folder with the graph file, given itself, anything that belongs to it, or a Spinning Up experiment."""
    owners = [path] + [inner.parent for inner in (path, path.parent) if inner.name in _SAVED_MODEL_ENTRIES]
    if path.is_dir():
        saves = {save: match[1] for save in path.iterdir() if (match := _SPINNING_UP_FOLDER.fullmatch(save.name))}
        owners += sorted(saves, key=lambda save: int(saves[save] or -1), reverse=True)
    return next((folder for folder in owners if (folder / GRAPH_FILE).is_file()), None)


def _keras_description(folder: Path, meta: tf.MetaGraphDef) -> Any:
    """What tf.keras says of a model, in a file of its own from TensorFlow 2.5 on."""
    texts = [node.user_object.metadata for node in meta.object_graph_def.nodes[:1]]
    if (path := folder / "keras_metadata.pb").is_file():
        texts = [node.metadata for node in SavedMetadata.FromString(read_bytes(path)).nodes if node.node_path == "root"]
    return json.loads(texts[0]) if texts and texts[0] else None


def _serving_names(meta: tf.MetaGraphDef) -> tuple[Names, Names]:
    keys = [key for key in sorted(meta.signature_def) if not key.startswith("__")]
    if "serving_default" not in keys and len(keys) != 1:
        return {}, {}
    signature = meta.signature_def["serving_default" if "serving_default" in keys else keys[0]]
    inputs, outputs = (
        {key: tensor.name.removesuffix(":0") for key, tensor in side.items()}
        for side in (signature.inputs, signature.outputs)
    )
    return inputs, outputs


def _signature(inputs: Names, outputs: Names, is_ours: bool) -> Signature:
    if "observations" in inputs and "action" in outputs:
        others = {key: name for key, name in outputs.items() if key not in ("action", "next_state")}
        state = "reset" if is_ours else None  # whose recurrent layers, if it has no state, read whole windows
        if "state" in inputs and "next_state" in outputs:
            state = f"{inputs['state']}={outputs['next_state']}"
        return Signature(inputs["observations"], outputs["action"], exported=others, state=state)
    if "x" in inputs and "pi" in outputs:  # with its noise at zero, SAC's pi is its mu
        critics = {key: name for key, name in outputs.items() if key in ("q", "q1", "q2")}
        return Signature(inputs["x"], outputs["pi"], outputs.get("v"), critics, inputs.get("a"))
    actions = [name for key, name in outputs.items() if key in ("action", "actions") or len(outputs) == 1]
    return Signature(next(iter(inputs.values())) if len(inputs) == 1 else None, actions[0] if actions else None)


def _find_policy(path: Path, graph_def: tf.GraphDef, saved: Arrays, signature: Signature, hints: Hints) -> OldPolicy:
    is_overruled = hints.output is not None or hints.input is not None
    stated = Signature(output=signature.output, state=signature.state) if is_overruled else signature
    return find_policy(path, graph_def, saved, hints, stated)


def _config(path: Path) -> dict[str, Any]:
    with contextlib.suppress(OSError, Error):
        if isinstance(config := read_json(path), dict):
            return config
    return {}


def _env_id(config: dict[str, Any]) -> str | None:
    """Spinning Up records the task only if it was a named option, or in the text of the environment's object."""
    named = [config.get(key) for key in ("env_name", "env_id", "env")]
    texts = [f"<{name}>" for name in named if isinstance(name, str)] + [json.dumps(config)]
    return next((match[1] for text in texts if (match := re.search(r"<([\w/]+-v\d+)>", text))), None)


def _algorithm(outputs: Names, config: dict[str, Any]) -> str | None:
    by_output = {"mu": "SAC", "q2": "TD3", "q": "DDPG"}
    by_setting = {"clip_ratio": "PPO", "backtrack_iters": "TRPO", "train_v_iters": "VPG"}
    from_outputs = [name for key, name in by_output.items() if key in outputs]
    return next(iter(from_outputs + [name for key, name in by_setting.items() if key in config]), None)
