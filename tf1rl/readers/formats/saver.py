"""Checkpoints of ``tf.train.Saver``, in its V1 and V2 formats."""

import functools
from pathlib import Path

import tensorflow.compat.v1 as tf

from tf1rl.checkpoints import saving
from tf1rl.checkpoints.restoring import Arrays, newest_readable, read_variables
from tf1rl.errors import Error
from tf1rl.readers.contents import LARGEST_FILE, Contents, Hints, OldPolicy, read_bytes
from tf1rl.readers.formats import bare_weights, keras_files, tensorforce
from tf1rl.readers.graphs.nodes import damage_in
from tf1rl.readers.graphs.policy import find_policy


def read(path: Path) -> Contents | None:
    try:
        prefixes = [prefix for prefix in saving.find_checkpoints(path) if not _is_unrelated_meta(prefix)]
    except Error:
        return None
    if not prefixes:
        return None
    prefix, variables = newest_readable(prefixes, functools.partial(read_variables, most_bytes=LARGEST_FILE))
    meta = _graph_file(prefix)
    if not meta and (
        known := tensorforce.from_variables(prefix, variables) or keras_files.from_checkpoint(prefix, variables)
    ):
        return known
    return Contents(
        format=f"Saver {'V2' if saving.member(prefix, 'index').exists() else 'V1'} checkpoint",
        variables=variables,
        find_policy=(
            functools.partial(_find_policy, prefix, meta, variables)
            if meta
            else functools.partial(bare_weights.find_policy, variables)
        ),
        step=_step(prefix, variables),
    )


def _is_unrelated_meta(prefix: Path) -> bool:
    """Unity writes a text file named ``.meta`` beside every asset, frozen graphs included."""
    meta = saving.member(prefix, "meta")
    if saving.members(prefix) != [meta] or any(map(saving.is_v1_file, saving.v1_files(prefix))):
        return False
    if not meta.is_file():
        return True
    with meta.open("rb") as file:
        start = file.read(32)
    return bool(start) and not start.startswith((b"\x0a", b"\x12", b"version https://git-lfs"))


def _graph_file(prefix: Path) -> Path | None:
    """The checkpoint's ``.meta``. Scripts that write the graph only once leave it with another step of the run."""
    run = prefix.name if saving.step_of(prefix) is None else prefix.name.rpartition("-")[0]
    others = [
        other for other in saving.checkpoints_in(prefix.parent) if run in (other.name, other.name.rpartition("-")[0])
    ]
    candidates = [prefix, *others] if saving.step_of(prefix) is not None else [prefix]
    return next((meta for other in candidates if (meta := saving.member(other, "meta")).is_file()), None)


def _find_policy(prefix: Path, meta: Path, variables: Arrays, hints: Hints) -> OldPolicy:
    with damage_in(meta):
        graph_def = tf.MetaGraphDef.FromString(read_bytes(meta)).graph_def
        if not graph_def.node:
            raise ValueError("it has no nodes")
    policy = find_policy(meta, graph_def, variables, hints)
    if meta != saving.member(prefix, "meta"):
        policy.notes.append(f"{prefix.name} has no graph of its own, so the one in {meta.name} is used")
    return policy


def _step(prefix: Path, variables: Arrays) -> int | None:
    counter = variables.get("global_step")
    is_counted = counter is not None and counter.shape == () and counter.dtype.kind == "i" and counter > 0
    return int(counter) if counter is not None and is_counted else saving.step_of(prefix)
