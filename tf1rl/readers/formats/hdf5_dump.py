"""A script that turns a Keras HDF5 file on standard input into an ``.npz`` on standard output.

It runs in a process of its own, because the HDF5 library can crash or hang on a damaged file.
"""

import io
import json
import sys
from typing import Any

import h5py
import numpy as np


def _text(value: Any) -> str:
    return value.decode() if isinstance(value, bytes) else str(value)


def _inside(group: Any, name: str) -> Any:
    """A member, reached without any link that could lead to another file."""
    for part in name.split("/"):
        if not isinstance(group.get(part, getlink=True), h5py.HardLink):
            sys.exit(f"{name} is missing, or links to somewhere else")
        group = group[part]
    return group


def main(most_bytes: int) -> None:
    arrays: dict[str, Any] = {}
    layers = []
    with h5py.File(io.BytesIO(sys.stdin.buffer.read())) as file:
        root = _inside(file, "model_weights") if file.get("model_weights", getlink=True) else file
        if "layer_names" not in root.attrs:
            sys.exit("it is an HDF5 file, but not one of Keras 1 or 2")
        for layer in map(_text, root.attrs["layer_names"]):
            group = _inside(root, layer)
            names = [_text(name) for name in group.attrs["weight_names"]]
            layers.append((layer, names))
            for name in names:
                data = _inside(group, name)
                most_bytes -= data.nbytes
                if data.external or data.is_virtual or data.dtype.kind not in "fiu":
                    sys.exit(f"{name} is not an array of numbers within the file")
                if most_bytes < 0:
                    sys.exit("its arrays are larger than 2 GB, the limit")
                arrays[str(len(arrays))] = data[()]
        config = json.loads(_text(file.attrs["model_config"])) if "model_config" in file.attrs else None
        backend = _text(root.attrs.get("backend", ""))
    description = json.dumps({"layers": layers, "config": config, "backend": backend}).encode()
    np.savez(output := io.BytesIO(), description=np.frombuffer(description, np.uint8), **arrays)
    sys.stdout.buffer.write(output.getvalue())


if __name__ == "__main__":
    main(int(sys.argv[1]))
