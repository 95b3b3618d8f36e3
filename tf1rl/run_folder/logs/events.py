"""TensorBoard's event files."""

import os
from collections.abc import Mapping
from pathlib import Path

import tensorflow.compat.v1 as tf

from tf1rl.layout import EVENTS_PATTERN, new_events_suffix


class EventLog:
    """A summary writer that opens its file, which holds the graph, on first use and again after ``close``."""

    def __init__(self) -> None:
        self._writer: tf.summary.FileWriter | None = None

    def writer(self, folder: Path, graph: tf.Graph) -> tf.summary.FileWriter:
        if self._writer is None:
            with graph.as_default():
                self._writer = tf.summary.FileWriter(str(folder), graph, filename_suffix=new_events_suffix())
        return self._writer

    def sizes(self, folder: Path) -> dict[str, int]:
        """How far each file has come, for ``cut_back``."""
        if self._writer is not None:
            self._writer.flush()
        return {path.name: path.stat().st_size for path in sorted(folder.glob(EVENTS_PATTERN))}

    def cut_back(self, folder: Path, sizes: Mapping[str, int]) -> None:
        self.close()
        for name, size in self.sizes(folder).items():
            if name not in sizes:
                (folder / name).unlink()
            elif size > sizes[name]:
                os.truncate(folder / name, sizes[name])

    def close(self) -> None:
        if self._writer is not None:
            writer, self._writer = self._writer, None
            writer.close()
