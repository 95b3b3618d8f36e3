"""Paths, reading files with errors that name the true cause, and writing them so that a crash loses nothing."""

import contextlib
import errno
import os
import re
import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import BinaryIO

import chardet

from tf1rl.errors import DamagedFile, Error, InvalidValue, UnreadableFile

PathLike = str | os.PathLike[str]
PARTIAL_SUFFIX = ".tf1rl-partial"

_ADDRESS = re.compile(r"[A-Za-z][A-Za-z0-9+.-]+:/")  # with one slash, which is all that Path leaves of the two
# Unicode, and what Windows calls ANSI. With the other Latin code pages, a short text in cp1252 is often misread.
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252", "cp1251", "gb18030", "big5hkscs", "cp932", "cp949")
_PAUSES_BETWEEN_RENAMES = (0.01, 0.05, 0.2, 0.5, 1.0, 2.0)


def absolute(path: PathLike) -> Path:
    """The path as it is meant now, whatever the working directory becomes."""
    text = os.fspath(path)
    if _ADDRESS.match(text):
        raise InvalidValue(f"{text} is an address, and tf1rl takes only local paths. Mount it, or copy it here.")
    expanded = Path(os.path.expanduser(text))
    if text.startswith("~") and expanded == Path(text) and not os.path.lexists(expanded.parts[0]):
        raise InvalidValue(f"Cannot find {text}: there is no user {expanded.parts[0][1:]} with a home folder.")
    try:
        return Path(os.path.realpath(expanded if expanded.is_absolute() else working_folder() / expanded))
    except ValueError as error:
        raise InvalidValue(f"{text!r} is not a path: {error}.") from None


def working_folder() -> Path:
    try:
        return Path.cwd()
    except FileNotFoundError:
        raise Error("The working folder has been deleted. Change to another one, or enter it again.") from None


def shown(path: Path) -> str:
    """The path as a message gives it: relative, when it lies under the working directory."""
    with contextlib.suppress(ValueError, OSError):
        return str(path.relative_to(Path.cwd()))
    return str(path)


@contextlib.contextmanager
def reading(path: Path) -> Iterator[None]:
    """Report what the system refuses by its cause, such as a missing permission. That says nothing of the content."""
    try:
        yield
    except OSError as error:
        refused = Path(error.filename) if isinstance(error.filename, str | Path) else path
        raise UnreadableFile(f"Cannot read {shown(refused)}: {error.strerror or error}.") from None
    except MemoryError:
        raise UnreadableFile(f"Cannot read {shown(path)}: there is not enough memory.") from None


@contextlib.contextmanager
def parsing(path: Path, *damage: type[Exception], parts: Iterable[Path] = ()) -> Iterator[None]:
    """Around the call that decodes a file, and no more. Only the exceptions in ``damage`` mean that it is damaged.

    TensorFlow and HDF5 raise the same for a file that they may not open. Such a library's files go in ``parts``.
    """
    with reading(path):
        try:
            yield
        except Error:
            raise
        except FileNotFoundError as error:
            raise DamagedFile(f"{shown(Path(error.filename or path))} is missing.") from None
        except damage as error:
            if isinstance(error, OSError) and error.errno not in (None, errno.EINVAL):  # EINVAL: a seek to nowhere
                raise
            require_readable(parts)
            raise DamagedFile(f"{shown(path)} is cut short or corrupt.") from error


def require_readable(paths: Iterable[Path]) -> None:
    """Raise if the system withholds any byte of those files that exist."""
    for path in paths:
        with reading(path), contextlib.suppress(FileNotFoundError), path.open("rb") as file:
            while file.read(1 << 20):
                pass


def decoded(content: bytes) -> str:
    """A text file's content, in the encodings that editors and spreadsheets save."""
    encoding = chardet.detect(content, max_bytes=len(content) + 1, include_encodings=_ENCODINGS)["encoding"]
    return content.decode(encoding or "utf-8", "replace")


def sync(path: Path) -> None:
    """Push a file, or a directory's entries, to the disk."""
    if not path.is_dir():
        with path.open("rb+") as file:
            os.fsync(file.fileno())
        return
    # Windows and some network file systems cannot sync a directory.
    with contextlib.suppress(OSError):
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def rename(source: Path, target: Path) -> None:
    """``os.replace``, with patience: Windows refuses it while a virus scanner or an indexer has either file open."""
    for pause in _PAUSES_BETWEEN_RENAMES:
        try:
            return os.replace(source, target)
        except PermissionError:
            if not os.access(target.parent, os.W_OK):  # no wait will help
                raise
            time.sleep(pause)
    return os.replace(source, target)


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A file to write to, which takes the place of ``path`` only once it is whole."""
    partial = path.with_name(path.name + PARTIAL_SUFFIX)
    try:
        with partial.open("wb") as file:
            yield file
        sync(partial)
        rename(partial, path)
    finally:
        partial.unlink(missing_ok=True)


def write_whole(path: Path, content: str | bytes) -> None:
    data = content.encode() if isinstance(content, str) else content
    with contextlib.suppress(OSError):
        if path.stat().st_size == len(data) and path.read_bytes() == data:  # so it may stay open in an editor
            return
    with replacing(path) as file:
        file.write(data)


def unused_name(path: Path, label: str) -> Path:
    """``<path>.<label>-1``, or the first higher number that is free."""
    number = 1
    while (candidate := path.with_name(f"{path.name}.{label}-{number}")).exists():
        number += 1
    return candidate
