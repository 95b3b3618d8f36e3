"""Zip archives, read in memory. A member's name is never used as a path."""

import io
import zipfile
from typing import Any

import numpy as np

from tf1rl.checkpoints.restoring import Arrays
from tf1rl.errors import Error
from tf1rl.readers.contents import LARGEST_FILE

MOST_MEMBERS = 10_000


def looks_like_zip(content: bytes) -> bool:
    return content.startswith(b"PK\x03\x04")


def read_members(content: bytes) -> dict[str, bytes]:
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        entries = archive.infolist()
        if len(entries) > MOST_MEMBERS or sum(entry.file_size for entry in entries) > LARGEST_FILE:
            raise Error(f"its archive unpacks to more than 2 GB or {MOST_MEMBERS:,} members, the limits")
        members = {}
        for entry in entries:
            with archive.open(entry) as member:  # reading by the declared size keeps a false one from mattering
                members[entry.filename] = member.read(entry.file_size + 1)
        return members


def read_npz(content: bytes) -> Arrays:
    arrays = {}
    for name, data in read_members(content).items():
        file = io.BytesIO(data)
        version = np.lib.format.read_magic(file)
        read_header: Any = (
            np.lib.format.read_array_header_1_0 if version == (1, 0) else np.lib.format.read_array_header_2_0
        )
        shape, is_fortran, dtype = read_header(file)
        # Not np.load, which would allocate whatever memory the header asks for.
        array = np.frombuffer(data, dtype, offset=file.tell()).reshape(shape, order="F" if is_fortran else "C")
        arrays[name.removesuffix(".npy")] = array
    return arrays
