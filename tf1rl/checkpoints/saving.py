"""Writing, finding and pruning Saver checkpoints.

A save is staged in a folder of its own, and one rename of that folder commits it. Its files then move into place.
The next reader or writer finishes a committed save that was interrupted, so every save is atomic.
"""

import contextlib
import os
import re
import shutil
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path, PureWindowsPath

import tensorflow.compat.v1 as tf
from google.protobuf import text_format
from tensorflow.python.training.checkpoint_state_pb2 import CheckpointState

from tf1rl.errors import Error, RunFailed
from tf1rl.layout import (
    CHECKPOINT_LIST,
    COMMITTED_FOLDER,
    DAMAGED_LABEL,
    MODEL_FOLDER,
    SCORE_SUFFIX,
    STAGED_FOLDER,
    STATE_SUFFIX,
)
from tf1rl.system import files

KEEP = 5
# A comment, so TensorFlow reads past it. The checkpoints listed under it are the only ones that tf1rl may prune.
_FORMAT_HEADER = "# tf1rl checkpoint format 1\n"
_MEMBER = re.compile(rf"(.+)\.(index|meta|data-\d{{5}}-of-\d{{5}}|{re.escape(STATE_SUFFIX)}|{re.escape(SCORE_SUFFIX)})")
_V1_SHARD = re.compile(r"-[\d?]{5}-of-\d{5}$")
_TABLE_MAGIC = bytes.fromhex("57fb808b247547db")


class CheckpointWriter:
    """A Saver, with the ``.meta`` file that it would otherwise export again for every save."""

    def __init__(self, variables: Sequence[tf.Variable]) -> None:
        self.variable_count = len(variables)
        self.saver = tf.train.Saver(list(variables), max_to_keep=KEEP)
        self._meta, self._graph_version = b"", None

    def write(self, sess: tf.Session, prefix: Path) -> None:
        if self._graph_version != sess.graph.version:
            self._meta = self.saver.export_meta_graph(clear_devices=True).SerializeToString()
            self._graph_version = sess.graph.version
        try:
            self.saver.save(sess, str(prefix), write_meta_graph=False, write_state=False)
        except tf.errors.FailedPreconditionError as error:
            name = re.search(r"variable (\S+?)\.? ", error.message)
            raise Error(f"Cannot save {name[1] if name else 'a variable'}: it has not been initialised.") from None
        member(prefix, "meta").write_bytes(self._meta)


def member(prefix: Path, suffix: str) -> Path:
    return prefix.with_name(f"{prefix.name}.{suffix}")


def step_of(prefix: Path) -> int | None:
    """The number at the end of a name such as ``model-1731``."""
    number = re.search(r"-(\d+)$", prefix.name)
    return int(number[1]) if number else None


def commit(directory: Path, name: str, write: Callable[[Path], None], keep: int | None = KEEP) -> Path:
    """Make what ``write(prefix)`` writes the directory's newest checkpoint, and prune all but ``keep``."""
    staged = directory / STAGED_FOLDER
    with writing_in(directory):
        directory.mkdir(parents=True, exist_ok=True)
        finish_save(directory)
        shutil.rmtree(staged, ignore_errors=True)
        try:
            staged.mkdir()
            write(staged / name)
            (staged / CHECKPOINT_LIST).write_text(_state_text(directory, name, keep), encoding="utf-8")
            for path in [*staged.iterdir(), staged]:
                files.sync(path)
            files.rename(staged, directory / COMMITTED_FOLDER)
        finally:
            shutil.rmtree(staged, ignore_errors=True)
        files.sync(directory)
        finish_save(directory)
    return directory / name


@contextlib.contextmanager
def writing_in(directory: Path) -> Iterator[None]:
    """Report a failed write by its cause, such as a full disk."""
    try:
        yield
    except OSError as error:
        raise RunFailed(f"Cannot write in {files.shown(directory)}: {error.strerror or error}.") from None
    except tf.errors.OpError as error:  # "<path>; No space left on device", among lines about the graph
        reason = re.search(r"; ([A-Z][\w ]+)", error.message)
        cause = reason[1].strip() if reason else error.message.strip()
        raise RunFailed(f"Cannot write in {files.shown(directory)}: {cause}.") from None


def finish_save(directory: Path) -> None:
    """Move a committed save into place. Each step can be repeated, also by a reader beside the writer."""
    committed = directory / COMMITTED_FOLDER
    with contextlib.suppress(FileNotFoundError, NotADirectoryError):
        # The index goes last, because it is what makes a checkpoint visible.
        for path in sorted(committed.iterdir(), key=lambda path: path.suffix == ".index"):
            if path.name != CHECKPOINT_LIST:
                with contextlib.suppress(FileNotFoundError):
                    files.rename(path, directory / path.name)
        if kept := _listed(committed):
            for name in set(_listed(directory, ours_only=True)) - set(kept):
                with contextlib.suppress(PermissionError):  # Windows keeps a file that a reader has open
                    for path in members(directory / name):
                        path.unlink(missing_ok=True)
            with contextlib.suppress(FileNotFoundError):
                files.rename(committed / CHECKPOINT_LIST, directory / CHECKPOINT_LIST)
        committed.rmdir()


def members(prefix: Path) -> list[Path]:
    """A checkpoint's files, the index first."""
    found = [path for path in prefix.parent.iterdir() if _prefix_name(path) == prefix.name]
    return sorted(found, key=lambda path: path.suffix != ".index")


def v1_files(prefix: Path) -> list[Path]:
    """The file of a checkpoint in the V1 format, or its shards. tf1rl writes none, so they are never pruned."""
    return sorted(path for path in prefix.parent.iterdir() if _v1_name(path) == prefix.name and path.is_file())


def checkpoints_in(directory: Path) -> list[Path]:
    """The prefixes of the checkpoints in a directory, newest first, damaged ones included.

    The state file sets the order. It may name paths on another machine, so only the files beside it count.
    """
    with files.reading(directory):
        if not directory.is_dir():
            return []
        with contextlib.suppress(OSError):  # a reader may have no right to write
            finish_save(directory)
        present = {name for path in directory.iterdir() if (name := _prefix_name(path))}
        others = [path for path in directory.iterdir() if not _prefix_name(path) and path.is_file()]
    named = [_V1_SHARD.sub("", name) for name in reversed(_listed(directory))]
    present |= {_v1_name(path) for path in others if _v1_name(path) in named or is_v1_file(path)}
    listed = [name for name in named if name in present]
    by_step = sorted(present, key=lambda name: (step_of(Path(name)) or 0, name), reverse=True)
    return [directory / name for name in dict.fromkeys(listed + by_step)]


def find_checkpoints(path: Path) -> list[Path]:
    """The checkpoints that a path stands for, newest first: a run folder, a directory, a prefix or any file of one."""
    with files.reading(path):
        is_folder = path.is_dir()
    if is_folder:
        found = checkpoints_in(path) or checkpoints_in(path / MODEL_FOLDER)
    elif path.name == CHECKPOINT_LIST:
        found = checkpoints_in(path.parent)
    else:
        names = path.name, _prefix_name(path) or _v1_name(path)
        found = [prefix for prefix in checkpoints_in(path.parent) if prefix.name in names]
    if not found:
        problem = "holds no checkpoint" if path.exists() else "does not exist"
        raise Error(f"{files.shown(path)} {problem}.")
    return found


def set_aside(prefix: Path) -> Path:
    """Move a damaged checkpoint out of the way, so that it neither counts as one nor gets pruned."""
    destination = files.unused_name(prefix, DAMAGED_LABEL)
    destination.mkdir()
    for path in members(prefix):
        files.rename(path, destination / path.name)
    return destination


def _state_text(directory: Path, newest: str, keep: int | None) -> str:
    ours = [name for name in _listed(directory, ours_only=True) if member(directory / name, "index").exists()]
    if newest in ours or not member(directory / newest, "index").exists():  # never prune another program's
        ours = [*(name for name in ours if name != newest), newest][-(keep or 0) :]
    state = CheckpointState(model_checkpoint_path=newest, all_model_checkpoint_paths=ours)
    return _FORMAT_HEADER + str(text_format.MessageToString(state))


def _prefix_name(path: Path) -> str | None:
    match = _MEMBER.fullmatch(path.name)
    return match[1] if match and not path.name.startswith("._") else None  # macOS leaves ._ files on shared drives


def _v1_name(path: Path) -> str:
    return _V1_SHARD.sub("", path.name)


def is_v1_file(path: Path) -> bool:
    """Whether a file ends as a V1 checkpoint does. Its name says nothing."""
    with contextlib.suppress(OSError), path.open("rb") as file:
        file.seek(-len(_TABLE_MAGIC), os.SEEK_END)
        return file.read() == _TABLE_MAGIC and ".tempstate" not in path.name
    return False


def _listed(directory: Path, ours_only: bool = False) -> list[str]:
    """The names in a state file, oldest first. An unreadable one lists nothing."""
    try:
        text = (directory / CHECKPOINT_LIST).read_text(encoding="utf-8-sig")
        state = text_format.Merge(text, CheckpointState())
    except (OSError, UnicodeError, text_format.ParseError):
        return []
    if ours_only:
        paths = list(state.all_model_checkpoint_paths) if text.startswith(_FORMAT_HEADER) else []
    else:
        paths = [*state.all_model_checkpoint_paths, state.model_checkpoint_path]
    return [PureWindowsPath(path).name for path in paths if path]  # which splits at either kind of slash
