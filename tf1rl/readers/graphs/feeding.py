"""Running a cut graph on a batch, whatever shape and batch size it was written for. Trial runs find a layout."""

import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace

import numpy as np
import tensorflow.compat.v1 as tf

from tf1rl.envs.spaces import Space, shape_of
from tf1rl.errors import Error
from tf1rl.readers.building import LARGEST_INPUT, USUAL_IMAGE_SIDES
from tf1rl.readers.contents import LARGEST_FILE, NeedsCode, NeedsHint
from tf1rl.readers.graphs.cut import NOISE, cut, with_dynamic_batch
from tf1rl.readers.graphs.nodes import PLACEHOLDERS, Nodes, State, full_name
from tf1rl.readers.memory import Memory

TRIAL_SECONDS = 20
_TRIAL_ROWS = 3

Shape = tuple[int, ...]
Tensors = dict[str, tf.Tensor]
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
    states: Mapping[str, tuple[State, Shape]] = field(default_factory=dict)
    """The inputs that the policy feeds itself, each with the shape of one row."""

    def step(self, observations: tf.Tensor, memory: Memory, is_choice: bool) -> tuple[Tensors, Tensors]:
        """The deterministic outputs, and the states that they were computed from."""
        states = {}
        for name, (state, shape) in self.states.items():
            if state.next is None:
                states[name] = memory.last_action(shape, is_one_hot=is_choice and math.prod(shape) > 1)
            else:
                states[name] = memory.take(*shape) if state.is_kept else tf.zeros([tf.shape(observations)[0], *shape])
        results = self(observations, states=states)
        for name, (state, _) in self.states.items():
            if state.next is not None and state.is_kept:
                memory.keep(states[name], results[name])
        return {key: value for key, value in results.items() if key not in states}, states

    def __call__(self, observations: tf.Tensor, states: Tensors, noise: tf.Tensor | None = None) -> Tensors:
        """The outputs, in the default graph. Without noise they are the deterministic ones."""
        rows = tf.reshape(observations, [-1, *self.row_shape])
        noise = tf.zeros([tf.shape(rows)[0], self.noise_width]) if noise is None else noise
        feeds = {self.observation: rows, NOISE: noise, **states}
        if self.fixed_batch is None:
            return import_part(self.part, feeds, self.outputs)
        types = dict.fromkeys(self.outputs, tf.float32)
        return tf.map_fn(tf.autograph.experimental.do_not_convert(self.on_one), feeds, fn_output_signature=types)

    def on_one(self, row: Tensors) -> Tensors:
        copies = math.prod(batch := self.fixed_batch or ())
        feeds = {name: tf.broadcast_to(row[name], [copies, *shape]) for name, (_, shape) in self.states.items()}
        feeds[self.observation] = tf.broadcast_to(row[self.observation], [*batch, *self.row_shape])
        outputs = import_part(self.part, {**feeds, NOISE: row[NOISE][None]}, self.outputs)
        return {key: tf.cast(value if copies == 1 else value[0], tf.float32) for key, value in outputs.items()}

    def trial(self, count: int = _TRIAL_ROWS, noise: float = 0.0) -> dict[str, np.ndarray]:
        """The outputs on a few random observations and states."""
        with tf.Graph().as_default():
            feeds = {name: tf.placeholder_with_default(rows, rows.shape) for name, rows in self._random(count).items()}
            return _run(self(feeds.pop(self.observation), feeds, tf.fill([count, self.noise_width], noise)))

    def trial_one_by_one(self) -> dict[str, np.ndarray]:
        with tf.Graph().as_default():
            values = self._random(_TRIAL_ROWS)
            row = {name: tf.placeholder(tf.float32, rows.shape[1:]) for name, rows in values.items()}
            outputs = self.on_one({**row, NOISE: tf.zeros([self.noise_width])})
            results = [_run(outputs, {row[name]: values[name][place] for name in row}) for place in range(_TRIAL_ROWS)]
        return {key: np.stack([result[key] for result in results]) for key in outputs}

    def _random(self, count: int) -> dict[str, np.ndarray]:
        shapes = {self.observation: self.row_shape} | {name: shape for name, (_, shape) in self.states.items()}
        rng = np.random.default_rng(0)
        return {name: rng.random((count, *shape), np.float32) for name, shape in shapes.items()}


def cut_feeder(nodes: Nodes, observation: str, tensors: Mapping[str, str], noise: str | None = None) -> Feeder:
    """A feeder for the tensors, and for each next state under the name of its input. Its row shape is still open."""
    states = nodes.states_for(*tensors.values())
    outputs = {**tensors, **{name: state.next for name, state in states.items() if state.next is not None}}
    part = cut(nodes, [*outputs.values()], [observation, *states], noise)
    return Feeder(
        part, observation, outputs, (), states={name: (state, _row_of(nodes, state)) for name, state in states.items()}
    )


def _row_of(nodes: Nodes, state: State) -> Shape:
    """The shape of one episode's state, as TensorFlow infers it from what the graph declares."""
    fed = [name for name in nodes.upstream(state.first) if nodes.op(name) in PLACEHOLDERS]
    with tf.Graph().as_default():
        feeds = {}
        for name in fed:
            shape = nodes.shape(name)
            feeds[name] = tf.placeholder(tf.float32, shape and [None if size < 0 else size for size in shape])
        first = feeds.get(state.first)
        first = import_part(cut(nodes, [state.first], fed), feeds, {"": state.first})[""] if first is None else first
    if not first.shape.rank or not first.shape[1:].is_fully_defined():
        raise NeedsCode(f"its graph does not record the size of the state {full_name(state.first)}")
    if first.shape[1:].num_elements() > LARGEST_INPUT:
        raise Error(f"The graph's state has more than {LARGEST_INPUT:,} numbers, the limit for a stored graph.")
    return tuple(first.shape.as_list()[1:])


def import_part(part: tf.GraphDef, feeds: Mapping[str, tf.Tensor], outputs: Mapping[str, str]) -> dict[str, tf.Tensor]:
    types = {node.name: tf.as_dtype(node.attr["dtype"].type) for node in part.node if node.name in feeds}
    inputs = {full_name(name): tf.cast(feeds[name], dtype) for name, dtype in types.items()}
    tensors = tf.import_graph_def(part, inputs, [*map(full_name, outputs.values())], name="stored")
    return dict(zip(outputs, tensors, strict=True))


def fit_feeder(nodes: Nodes, feeder: Feeder, space: Space | None) -> tuple[Feeder, dict[str, np.ndarray]]:
    """The feeder with a row shape that works, batched if that gives the same outputs, and its trial's outputs."""
    failures = []
    guesses = [((1,), shape) for shape in _usual_images(nodes, feeder.observation)]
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
        message = f"The graph does not record the shape of {full_name(feeder.observation)}. Give --env or --obs-shape."
        raise NeedsHint(message)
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
    if declared is not None and len(declared) == 3 and declared[2] > 0:  # with an axis of time, of open length
        if space is not None and len(shape_of(space)) == 2:
            yield (max(declared[0], 1),), shape_of(space)
        yield (max(declared[0], 1),), (1, declared[2])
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
    return [(side, side, nodes.kernel_shape(first)[2]) for side in USUAL_IMAGE_SIDES]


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
        batched.trial(_TRIAL_ROWS + 2)  # lest the graph's own batch size be just that of the trial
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
