"""Reading Saver checkpoints, and filling a graph's variables from them. A restore that fails changes nothing."""

import contextlib
import math
import re
import shutil
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import numpy as np
import tensorflow.compat.v1 as tf

from tf1rl.checkpoints.old_names import renamed_cells
from tf1rl.checkpoints.saving import checkpoints_in, member, members, v1_files
from tf1rl.errors import DamagedFile, Error, UnreadableFile, abridged, notify
from tf1rl.ops.scopes import name_of
from tf1rl.system.files import reading, require_readable, shown

Arrays = dict[str, np.ndarray]
Rename = Mapping[str, str] | Callable[[str], str | None]
Content = TypeVar("Content")

_V2_PART = re.compile(r"\.(index|data-\d{5}-of-\d{5})$")
_LFS_POINTER = b"version https://git-lfs"
_NOT_ARRAYS = tf.variant, tf.resource  # such as an input pipeline's position
_SYSTEM_REFUSALS = re.compile(
    "Too many open files|Cannot allocate memory|OOM when|Input/output error|Permission denied"
)
_MOST_ATTEMPTS = 5


@dataclass(frozen=True)
class RestoreReport:
    """How a checkpoint's names matched a graph's."""

    restored: tuple[str, ...]
    missing: tuple[str, ...]
    unused: tuple[str, ...]
    wrong_shape: tuple[str, ...]

    def __str__(self) -> str:
        groups = {"missing from the file": self.missing, "unused": self.unused, "wrong shape": self.wrong_shape}
        return "".join(f"\n  {label}: {abridged(names)}" for label, names in groups.items() if names)


def read_variables(prefix: Path, most_bytes: float = math.inf) -> Arrays:
    """Every variable of a checkpoint, in the V2 or V1 format. TensorFlow verifies each one's checksum."""
    for _ in range(_MOST_ATTEMPTS):
        before = _stamps(prefix)
        try:
            return _read_variables(prefix, most_bytes)
        except DamagedFile:
            checkpoints_in(prefix.parent)  # which finishes a save that is under way
            if _stamps(prefix) == before:
                raise
    raise UnreadableFile(f"{shown(prefix)} keeps changing while it is read. Try again when its writer has stopped.")


def _read_variables(prefix: Path, most_bytes: float) -> Arrays:
    with reading(prefix):
        is_v2 = member(prefix, "index").exists()
        parts = [path for path in members(prefix) if _V2_PART.search(path.name)] if is_v2 else v1_files(prefix)
    if not parts:
        raise DamagedFile(f"{shown(member(prefix, 'index'))} is missing.")
    with _under_a_plain_name(prefix, parts) as path:
        with _decoding(prefix, parts):
            reader = tf.train.NewCheckpointReader(str(path) if is_v2 or parts == [prefix] else f"{path}-?????-of-?????")
            shapes, types = reader.get_variable_to_shape_map(), reader.get_variable_to_dtype_map()
        names = sorted(name for name in shapes if types[name] not in _NOT_ARRAYS)
        if sum(math.prod(shapes[name]) * types[name].size for name in names) > most_bytes:
            raise Error(f"The checkpoint {shown(prefix)} holds more than {most_bytes / 1e9:g} GB, the limit.")
        with _decoding(prefix, parts):
            return {name: np.asarray(reader.get_tensor(name)) for name in names}


@contextlib.contextmanager
def _decoding(prefix: Path, parts: Sequence[Path]) -> Iterator[None]:
    """TensorFlow's reader raises the same few kinds for damage and for what the system refuses."""
    try:
        with reading(prefix):
            yield
    except (tf.errors.OpError, RuntimeError, ValueError, IndexError) as error:
        require_readable(parts)
        message = str(getattr(error, "message", error)).replace(str(prefix), "")
        if isinstance(error, tf.errors.UnimplementedError) or _SYSTEM_REFUSALS.search(message):
            raise UnreadableFile(f"TensorFlow cannot read {shown(prefix)}: {message.strip().rstrip('.')}.") from None
        raise DamagedFile(_describe_damage(prefix, parts)) from None


def _stamps(prefix: Path) -> dict[Path, tuple[int, int, int]]:
    stamps = {}
    with reading(prefix), contextlib.suppress(FileNotFoundError):
        for path in members(prefix):
            stamps[path] = (status := path.stat()).st_ino, status.st_size, status.st_ctime_ns
    return stamps


def newest_readable(prefixes: Sequence[Path], read: Callable[[Path], Content]) -> tuple[Path, Content]:
    """The first checkpoint that ``read`` finds undamaged, with a notice if that is not the newest."""
    problems: list[str] = []
    for prefix in prefixes:
        try:
            content = read(prefix)
        except DamagedFile as error:
            if (present := checkpoints_in(prefix.parent)) and prefix not in present:
                notify(f"{prefix.name} has just been pruned by its run, so {present[0].name} takes its place.")
                return newest_readable(present, read)
            problems.append(str(error))
            continue
        if problems:
            notify(f"{' '.join(problems)} Falling back to {prefix.name}.")
        return prefix, content
    raise DamagedFile(problems[0] + (" No earlier checkpoint is whole either." if len(problems) > 1 else ""))


def renamed(values: Arrays, rename: Rename | None) -> Arrays:
    """Apply a function of names, or a mapping from the file's names or scopes to the graph's. None drops a name."""
    if rename is None:
        return values
    result: Arrays = {}
    for name, value in values.items():
        new_name = rename(name) if callable(rename) else _with_new_scope(name, rename)
        if new_name in result:
            raise Error(f"rename gives two variables the name {new_name}.")
        if new_name is not None:
            result[new_name] = value
    return result


def assign(
    sess: tf.Session, variables: Sequence[tf.Variable], values: Arrays, source: Path, partial: bool = False
) -> RestoreReport:
    """Set variables by name. Unless ``partial``, every one of them must be there in its own shape."""
    by_name = {name_of(variable): variable for variable in variables}
    renamings = renamed_cells(values, by_name)
    values = {renamings.get(name, name): value for name, value in values.items()}
    shapes = {name: tuple(by_name[name].shape.as_list()) for name in by_name if name in values}
    report = RestoreReport(
        restored=tuple(name for name, shape in shapes.items() if values[name].shape == shape),
        missing=tuple(name for name in by_name if name not in values),
        unused=tuple(name for name in values if name not in by_name),
        wrong_shape=tuple(name for name, shape in shapes.items() if values[name].shape != shape),
    )
    if (by_name and not report.restored) or (not partial and (report.missing or report.wrong_shape)):
        sizes = [f"{name} is {values[name].shape} there and {shapes[name]} here" for name in report.wrong_shape]
        detail = f" ({sizes[0]})" if sizes else ""
        raise Error(f"{shown(source)} does not fit this graph, so nothing was restored.{report}{detail}")
    if renamings:
        pairs = [f"{old} as {new}" for old, new in renamings.items()]
        notify(f"TensorFlow 1.2 renamed the variables of recurrent cells. Reading {abridged(pairs, 2)}.")
    # Feeding each variable's own initialiser adds no op to the graph.
    initializers = [by_name[name].initializer for name in report.restored]
    sess.run(initializers, {op.inputs[1]: values[name] for op, name in zip(initializers, report.restored, strict=True)})
    return report


def _with_new_scope(name: str, rename: Mapping[str, str]) -> str:
    for old in sorted(rename, key=len, reverse=True):
        scope = old.strip("/")
        if not scope or name == scope or name.startswith(f"{scope}/"):
            return f"{rename[old].strip('/')}/{name[len(scope) :].lstrip('/')}".strip("/")
    return name


def _describe_damage(prefix: Path, parts: Sequence[Path]) -> str:
    """Why TensorFlow could not read a checkpoint from these files."""
    for path in parts:
        with contextlib.suppress(OSError), path.open("rb") as file:
            if not (start := file.read(len(_LFS_POINTER))):
                return f"The checkpoint {shown(prefix)} is cut short or corrupt: {path.name} is empty."
            if start == _LFS_POINTER:
                return f"{shown(path)} is a Git LFS pointer, not the file itself. Fetch it with: git lfs pull"
    shards = [match for path in parts if (match := re.fullmatch(r"(.*-)\d{5}-of-(\d{5})", path.name))]
    if shards:
        stem, count = shards[0].groups()
        names = [f"{stem}{number:05}-of-{count}" for number in range(int(count))]
        if lost := [name for name in names if not prefix.with_name(name).exists()]:
            return f"The checkpoint {shown(prefix)} has lost a shard: {abridged(lost)}."
    problem = "has lost its .data file" if parts == [member(prefix, "index")] else "is cut short or corrupt"
    return f"The checkpoint {shown(prefix)} {problem}."


@contextlib.contextmanager
def _under_a_plain_name(prefix: Path, parts: Sequence[Path]) -> Iterator[Path]:
    """TensorFlow reads a path as a pattern in UTF-8, so a checkpoint in ``run [1]`` is read from a copy."""
    if not re.search(r"[\[\]*?\\\udc80-\udcff]", prefix.as_posix()):
        yield prefix
        return
    with tempfile.TemporaryDirectory() as folder:
        for path in parts:
            with reading(path), contextlib.suppress(FileNotFoundError):
                shutil.copyfile(path, Path(folder, "copy" + path.name.removeprefix(prefix.name)))
        yield Path(folder, "copy")
