"""Choosing a reader by a file's content, and turning whatever goes wrong in it into a message."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from tf1rl.errors import DamagedFile, Error, abridged
from tf1rl.readers.archives import looks_like_zip, read_members
from tf1rl.readers.contents import Contents, NeedsHint, read_bytes
from tf1rl.readers.formats import baselines, frozen, keras_files, saved_model, saver, stable_baselines
from tf1rl.readers.pickles import looks_like_pickle, unpickle
from tf1rl.system.files import shown

_MOST_FILES_TRIED = 50


def open_checkpoint(path: Path) -> Contents:
    with reading(path):
        if contents := saved_model.read(path) or saver.read(path):
            return contents
        if path.is_file():
            return _open_file(path)
        # stable-baselines adds the ending by itself, and its zoo keeps a folder of the model's name beside the model.
        for suffix in (".zip", ".pkl"):
            if (completed := path.with_name(path.name + suffix)).is_file():
                return _open_file(completed)
        if not path.exists():
            raise Error(f"{shown(path)} does not exist.")
    return _only_checkpoint_in(path)


@contextlib.contextmanager
def reading(path: Path) -> Iterator[None]:
    """A reader may give just a reason, in lower case and about "it". This puts the file's name before that."""
    try:
        yield
    except Error as error:
        if (reason := str(error))[:1].islower() and not reason.endswith("."):
            error.args = (f"Cannot use {shown(path)}: {reason}.",)
        raise
    except PermissionError as error:
        raise Error(f"Cannot read {shown(path)}: {error.strerror}.") from None
    except Exception as error:  # damage surfaces as any of a dozen kinds, depending on where it lies
        raise DamagedFile(
            f"{shown(path)} is cut short or corrupt, or is laid out as no known checkpoint is."
        ) from error


def _open_file(path: Path) -> Contents:
    content = read_bytes(path)
    if keras_files.looks_like_hdf5(content):
        return keras_files.read(content)
    if looks_like_zip(content):
        members = read_members(content)
        contents = stable_baselines.from_zip(path, members)
        is_pytorch = any(name.endswith((".pth", "/data.pkl")) for name in members)
        kind = "a PyTorch or Stable-Baselines3 file" if is_pytorch else f"an archive of {abridged(list(members), 3)}"
    elif looks_like_pickle(content):
        unpickled = unpickle(content)
        contents = stable_baselines.from_pickle(path, unpickled.value) or baselines.from_pickle(unpickled)
        kind = f"a pickle of a {getattr(unpickled.value, 'name', type(unpickled.value).__name__)[:100]}"
    else:
        contents, kind = frozen.read(path), "of no known format"
    if contents is None:
        raise Error(f"{shown(path)} is not a TF1-era checkpoint: it is {kind}.")
    return contents


def _only_checkpoint_in(folder: Path) -> Contents:
    found = {}
    for path in sorted(path for path in folder.iterdir() if path.is_file())[:_MOST_FILES_TRIED]:
        with contextlib.suppress(Error), reading(path):
            found[path.name] = _open_file(path)
    if len(found) > 1:
        raise NeedsHint(f"{shown(folder)} holds several checkpoints. Name one: {abridged(list(found))}.")
    if not found:
        raise Error(f"{shown(folder)} holds no checkpoint.")
    return next(iter(found.values()))
