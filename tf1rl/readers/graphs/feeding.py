"""Running a cut graph on a batch, whatever shape and batch size it was written for. Trial runs find a layout."""

import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np
import tensorflow.compat.v1 as tf

from tf1rl.envs.spaces import Space, shape_of
from tf1rl.errors import Error
from tf1rl.readers.contents import LARGEST_FILE, NeedsHint
from tf1rl.readers.graphs.cut import NOISE, with_dynamic_batch
from tf1rl.readers.graphs.nodes import Nodes, full_name

LARGEST_INPUT = 50_000_000
"""In numbers, for one run of the graph."""
TRIAL_SECONDS = 20
_TRIAL_ROWS = 3
_USUAL_IMAGE_SIDES = 84, 80, 64, 96, 128, 42, 40, 32

Shape = tuple[int, ...]
_FAILURES = (tf.errors.OpError, ValueError, TypeError)


@dataclass(frozen=True)
class Feeder:
    """A cut graph, and how to feed it."""

    part: tf.GraphDef
    observation: str
    outputs: Mapping[str, str]
    row_shape: Shape
    fixed_batch: Shape | None = None
    """The leading axes of a graph that takes one observation at a time: none, or a batch size to fill with copies."""
    noise_width: int = 0
    is_guess: bool = False
    """Whether the row shape is only a usual one that happens to fit."""

    def __call__(self, observations: tf.Tensor, noise: tf.Tensor | None = None) -> dict[str, tf.Tensor]:
        """The outputs, in the default graph. Without noise they are the deterministic ones."""
        rows = tf.reshape(observations, [-1, *self.row_shape])
        noise = tf.zeros([tf.shape(rows)[0], self.noise_width]) if noise is None else noise
        if self.fixed_batch is None:
            return self.imported(rows, noise)
        types = dict.fromkeys(self.outputs, tf.float32)
        on_each = tf.autograph.experimental.do_not_convert(lambda row: self.on_one(*row))
        return tf.map_fn(on_each, (rows, noise), fn_output_signature=types)

    def on_one(self, row: tf.Tensor, noise: tf.Tensor) -> dict[str, tf.Tensor]:
        copies = math.prod(batch := self.fixed_batch or ())
        outputs = self.imported(tf.broadcast_to(row, [*batch, *self.row_shape]), noise[None])
        return {key: tf.cast(value if copies == 1 else value[0], tf.float32) for key, value in outputs.items()}

    def imported(self, rows: tf.Tensor, noise: tf.Tensor) -> dict[str, tf.Tensor]:
        return import_part(self.part, {self.observation: rows, NOISE: noise}, self.outputs)

    def trial(self, count: int = _TRIAL_ROWS, noise: float = 0.0) -> dict[str, np.ndarray]:
        """The outputs on a few random observations."""
        with tf.Graph().as_default():
            rows = tf.placeholder_with_default(self._random_observations(count), [count, *self.row_shape])
            return _run(self(rows, tf.fill([count, self.noise_width], noise)))

    def trial_one_by_one(self) -> dict[str, np.ndarray]:
        with tf.Graph().as_default():
            row = tf.placeholder(tf.float32, self.row_shape)
            outputs = self.on_one(row, tf.zeros([self.noise_width]))
            results = [_run(outputs, {row: value}) for value in self._random_observations(_TRIAL_ROWS)]
        return {key: np.stack([result[key] for result in results]) for key in outputs}

    def _random_observations(self, count: int) -> np.ndarray:
        return np.random.default_rng(0).random((count, *self.row_shape), np.float32)


def import_part(part: tf.GraphDef, feeds: Mapping[str, tf.Tensor], outputs: Mapping[str, str]) -> dict[str, tf.Tensor]:
    types = {node.name: tf.as_dtype(node.attr["dtype"].type) for node in part.node if node.name in feeds}
    inputs = {full_name(name): tf.cast(feeds[name], dtype) for name, dtype in types.items()}
    tensors = tf.import_graph_def(part, inputs, [*map(full_name, outputs.values())], name="stored")
    return dict(zip(outputs, tensors, strict=True))


def fit_feeder(nodes: Nodes, feeder: Feeder, space: Space | None) -> tuple[Feeder, dict[str, np.ndarray]]:
    """The feeder with a row shape that works, batched if that gives the same outputs, and its trial's outputs."""
    failures = []
    guesses = [((1,), shape) for shape in _usual_images(nodes, feeder.observation)] if space is None else []
    for batch, row_shape in [*_layouts(nodes, feeder.observation, space), *guesses]:
        if math.prod(batch + row_shape) > LARGEST_INPUT:
            raise Error(f"The graph's input has more than {LARGEST_INPUT:,} numbers, the limit for a stored graph.")
        single = replace(feeder, row_shape=row_shape, fixed_batch=batch, is_guess=(batch, row_shape) in guesses)
        try:
            expected = single.trial_one_by_one()
        except _FAILURES as error:
            failures.append(getattr(error, "message", str(error)))
            continue
        return next((batched for batched in _batched(nodes, single) if _agrees(batched, expected)), single), expected
    if len(failures) == len(guesses):
        message = f"The graph does not record the shape of {full_name(feeder.observation)}. Name its task with --env."
        raise NeedsHint(message, "--env", "ID")
    lines = re.sub(r"\{\{.*?\}\}|Graph execution error:|Detected at node.*", "", failures[0]).strip().splitlines()
    raise Error(f"The policy in the graph cannot be run: {''.join(lines[:1])[:200].rstrip('.')}.")


def _layouts(nodes: Nodes, observation: str, space: Space | None) -> Iterator[tuple[Shape, Shape]]:
    """The ways in which the input may divide into a batch axis and a row, the likeliest first."""
    declared = nodes.shape(observation)
    if declared is not None and all(size > 0 for size in declared[1:]):
        has_no_batch = len(declared) < 2 or any(nodes.op(name) == "ExpandDims" for name in nodes.consumers[observation])
        if all(size > 0 for size in declared) and has_no_batch:
            yield (), declared
        if declared:
            yield (max(declared[0], 1),), declared[1:]
        if declared and declared[0] > 1:
            yield (), declared
        return
    if declared is not None and len(declared) == 2 and declared[0] > 1:  # an observation in each column
        yield (), (declared[0], 1)
    if space is not None and space.shape is not None:
        yield from [((1,), shape_of(space)), ((1,), (*shape_of(space), 1))]
    for name in sorted(nodes.downstream(observation, through=lambda name: name not in nodes.layers)):
        for reader in nodes.consumers[name]:
            if nodes.op(reader) == "MatMul" and reader in nodes.layers:
                yield (1,), nodes.kernel_shape(reader)[:1]
            elif nodes.op(reader) == "Reshape" and (shape := nodes.value(nodes.operands(reader)[1])) is not None:
                yield from [((1,), tuple(shape[1:].tolist()))] * bool((shape[1:] > 0).all())


def _usual_images(nodes: Nodes, observation: str) -> list[Shape]:
    """Shapes to try where a convolution reads an input of no stated size. Its kernel gives only the channels."""
    declared = nodes.shape(observation)
    if declared is not None and (len(declared) != 4 or min(declared[1:]) > 0):
        return []
    first = next((layer for layer in nodes.layers if observation in nodes.sources[layer]), None)
    if first is None or nodes.op(first) != "Conv2D":
        return []
    return [(side, side, nodes.kernel_shape(first)[2]) for side in _USUAL_IMAGE_SIDES]


def _batched(nodes: Nodes, single: Feeder) -> Iterator[Feeder]:
    """The graph on whole batches: as it is, and then with the batch size taken out of its reshapes."""
    if not single.fixed_batch:
        return
    yield replace(single, fixed_batch=None)
    reshapes = {node.name: node.name for node in single.part.node if node.op == "Reshape" and nodes.sources[node.name]}
    if single.fixed_batch == (1,) and reshapes:
        results = replace(single, outputs=reshapes).trial_one_by_one()
        shapes = {name: value.shape[2:] for name, value in results.items() if value.shape[1:2] == (1,)}
        yield replace(single, part=with_dynamic_batch(single.part, shapes), fixed_batch=None)


def _agrees(batched: Feeder, expected: Mapping[str, np.ndarray]) -> bool:
    """Rows that affect each other, as under a mean over the batch, must be played one by one."""
    try:
        results = batched.trial()
    except _FAILURES:
        return False
    for key, wanted in expected.items():
        tolerance = 1e-5 * max(1.0, float(np.abs(wanted).max(initial=0)))
        if results[key].size != wanted.size or np.abs(results[key].ravel() - wanted.ravel()).max(initial=0) > tolerance:
            return False
    return True


def _run(outputs: dict[str, tf.Tensor], feeds: Mapping[tf.Tensor, np.ndarray] | None = None) -> dict[str, np.ndarray]:
    shapes = [tensor.shape for op in tf.get_default_graph().get_operations() for tensor in op.outputs]
    if any((shape.num_elements() or 0) * 4 > LARGEST_FILE for shape in shapes):
        raise Error("The graph computes a tensor of more than 2 GB, the limit for a stored graph.")
    config = tf.ConfigProto(device_count={"GPU": 0}, operation_timeout_in_ms=TRIAL_SECONDS * 1000)
    # A few runs do not repay optimising, and constant folding would not heed the time limit.
    config.graph_options.rewrite_options.disable_meta_optimizer = True
    config.graph_options.optimizer_options.opt_level = tf.OptimizerOptions.L0
    with tf.Session(config=config) as sess:
        return {key: np.asarray(value) for key, value in sess.run(outputs, feeds).items()}
