"""Writing files so that a crash leaves either the old content or the new."""

import codecs
import contextlib
import os
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

PathLike = str | os.PathLike[str]
PARTIAL_SUFFIX = ".tf1rl-partial"


def absolute(path: PathLike) -> Path:
    """The path as it is meant now, whatever the working directory becomes."""
    return Path(path).expanduser().resolve()


def shown(path: Path) -> str:
    """The path as a message gives it: relative, when it lies under the working directory."""
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)


def decoded(content: bytes) -> str:
    """A text file's content, in the encodings that editors and spreadsheets save."""
    try:
        return content.decode("utf-16" if content[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE) else "utf-8-sig")
    except UnicodeDecodeError:
        return content.decode("cp1252", "replace")  # what Windows calls ANSI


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


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A file to write to, which takes the place of ``path`` only once it is whole."""
    partial = path.with_name(path.name + PARTIAL_SUFFIX)
    try:
        with partial.open("wb") as file:
            yield file
        sync(partial)
        os.replace(partial, path)
    finally:
        partial.unlink(missing_ok=True)


def write_whole(path: Path, content: str | bytes) -> None:
    with replacing(path) as file:
        file.write(content.encode() if isinstance(content, str) else content)


def unused_name(path: Path, label: str) -> Path:
    """``<path>.<label>-1``, or the first higher number that is free."""
    number = 1
    while (candidate := path.with_name(f"{path.name}.{label}-{number}")).exists():
        number += 1
    return candidate
