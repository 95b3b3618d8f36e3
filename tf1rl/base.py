"""Base: the graph, Saver, session and summaries of one algorithm."""

import contextlib
import functools
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import tensorflow.compat.v1 as tf

from tf1rl.checkpoints import restoring, saving
from tf1rl.errors import Error, notify
from tf1rl.layout import MODEL_FOLDER, checkpoint_name, new_events_suffix
from tf1rl.nn.slim import patch_slim
from tf1rl.ops.calls import make_session
from tf1rl.readers.opening import open_checkpoint
from tf1rl.system.files import PathLike, absolute, shown

SomeBase = TypeVar("SomeBase", bound="Base")


class Base(ABC):
    """The parent of an algorithm. A subclass stores its settings first, and calls this constructor last.

    The constructor makes a graph, calls ``_build_network`` and ``_build_algorithm`` in it, starts a session, and
    restores the newest checkpoint under ``save_path`` if there is one.
    """

    def __init__(self, save_path: PathLike | None = None, seed: int | None = None) -> None:
        self.save_path = None if save_path is None else str(absolute(save_path))
        self.graph = _new_graph()
        self.graph.seed = seed
        self._writer: tf.summary.FileWriter | None = None
        patch_slim()
        with self.graph.as_default():
            tf.get_variable_scope().set_use_resource(True)
            collections = [tf.GraphKeys.GLOBAL_VARIABLES, tf.GraphKeys.GLOBAL_STEP]
            self.global_step = tf.get_variable(
                "global_step", [], tf.int32, tf.zeros_initializer(), trainable=False, collections=collections
            )
            self.increment_global_step = self.global_step.assign_add(1)
            self._build()
            self._prepare()

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if "train" in vars(cls):
            cls.train = _within_defaults(cls.train)  # type: ignore[method-assign]

    @abstractmethod
    def _build_network(self) -> None:
        """Build the inputs and the networks."""

    @abstractmethod
    def _build_algorithm(self) -> None:
        """Build the losses and the training ops."""

    @abstractmethod
    def train(self, datas: Any, training_epoches: int, batch_size: int) -> Any:
        """Make ``training_epoches`` passes over the data, in minibatches of ``batch_size``."""

    @contextlib.contextmanager
    def as_default(self) -> Iterator[None]:
        """A context in which this agent's graph and session are the defaults."""
        with self.graph.as_default(), self.sess.as_default():
            yield

    @property
    def writer(self) -> tf.summary.FileWriter:
        """A summary writer on ``save_path``. It opens its file, which holds the graph, on first use."""
        if self._writer is None:
            folder = self._save_folder("write summaries")
            with self.as_default():
                self._writer = tf.summary.FileWriter(str(folder), self.graph, filename_suffix=new_events_suffix())
        return self._writer

    def save_model(self) -> str:
        """Write ``<save_path>/model/model-<global_step>``, keep the newest five, and return the prefix."""
        directory = self._save_folder("save") / MODEL_FOLDER
        return str(saving.commit(directory, checkpoint_name(self.sess.run(self.global_step)), self._write_variables))

    def load_model(self) -> bool:
        """Restore the newest checkpoint under ``save_path``, and return whether there was one."""
        if self.save_path is None:
            return False
        directory = Path(self.save_path, MODEL_FOLDER)
        if not (prefixes := saving.checkpoints_in(directory)):
            notify(f"there is no checkpoint in {shown(directory)}, so the variables keep their values.")
            return False
        prefix, values = restoring.newest_readable(prefixes, restoring.read_variables)
        report = self._assign(_with_step(values, saving.step_of(prefix)), prefix)
        notify(f"restored {shown(prefix)}.{report}")
        return True

    def restore(
        self, path: PathLike, rename: restoring.Rename | None = None, partial: bool = False
    ) -> restoring.RestoreReport:
        """Take variables from any checkpoint that tf1rl reads, by name. If that fails, nothing changes.

        ``rename`` maps the file's names or scopes to this graph's, or is a function of a name. With ``partial``,
        a variable that the file lacks, or has in another shape, keeps its value.
        """
        source = absolute(path)
        contents = open_checkpoint(source)
        values = restoring.renamed(contents.variables, rename)
        # The step alone must not make a file that shares no name with this graph count as a partial fit.
        report = self._assign(values if partial else _with_step(values, contents.step), source, partial)
        notify(f"restored {len(report.restored)} variables from {shown(source)}.{report}")
        return report

    def close(self) -> None:
        """Free the session and the summary writer."""
        self._close_writer()
        self.sess.close()

    def __enter__(self: SomeBase) -> SomeBase:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _build(self) -> None:
        self._build_network()
        self._build_algorithm()

    def _prepare(self) -> None:
        self.summary = tf.summary.merge_all()
        self._make_saver()
        self._start_session()
        self.load_model()

    def _start_session(self, threads: int | None = None) -> None:
        self.sess = make_session(self.graph, threads)
        self.sess.run([tf.global_variables_initializer(), tf.local_variables_initializer()])

    def _make_saver(self) -> None:
        self._checkpoint_writer = saving.CheckpointWriter(self._variables())
        self.saver = self._checkpoint_writer.saver

    def _variables(self) -> list[tf.Variable]:
        return list(self.graph.get_collection(tf.GraphKeys.GLOBAL_VARIABLES))

    def _write_variables(self, prefix: Path) -> None:
        with self.as_default():
            if len(self._variables()) != self._checkpoint_writer.variable_count:  # made after the constructor
                self._make_saver()
            self._checkpoint_writer.write(self.sess, prefix)

    def _assign(self, values: restoring.Arrays, source: Path, partial: bool = False) -> restoring.RestoreReport:
        return restoring.assign(self.sess, self._variables(), values, source, partial)

    def _save_folder(self, action: str) -> Path:
        if self.save_path is None:
            raise Error(f"Cannot {action}: this {type(self).__name__} was made without a save_path.")
        return Path(self.save_path)

    def _close_writer(self) -> None:
        if self._writer is not None:
            writer, self._writer = self._writer, None
            writer.close()


def _new_graph() -> tf.Graph:
    """A fresh default graph, which TF1 idioms expect, or a private one inside someone else's ``with`` block."""
    try:
        tf.reset_default_graph()
    except AssertionError:
        return tf.Graph()
    return tf.get_default_graph()


def _with_step(values: restoring.Arrays, step: int | None) -> restoring.Arrays:
    """Some old files have the step in their name only."""
    return {"global_step": np.asarray(step or 0), **values}


def _within_defaults(method: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(method)
    def wrapper(self: Base, *args: Any, **kwargs: Any) -> Any:
        with self.as_default():
            return method(self, *args, **kwargs)

    return wrapper
