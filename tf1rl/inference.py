"""A policy: an acting graph in a session. An agent has one, and ``load`` makes one from a run folder."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow.compat.v1 as tf

from tf1rl import restoring, saving
from tf1rl.acting_graph import ActingGraph, read_acting_graph
from tf1rl.envs.atari import AtariSettings
from tf1rl.envs.making import Env, EnvLike, EnvSource, names_code
from tf1rl.envs.spaces import summary
from tf1rl.errors import Error
from tf1rl.files import PathLike, absolute, shown
from tf1rl.ops.calls import Call, make_session
from tf1rl.settings import declared, read_all
from tf1rl.training.config import RunConfig


@dataclass(frozen=True)
class Task:
    """The environment that a policy was trained on, and how it was made."""

    env: str
    keywords: dict[str, Any] | None
    preprocessing: AtariSettings


class Policy:
    """Raw observations in, env-ready actions out. Acting never changes a variable or a training run."""

    def __init__(
        self, sess: tf.Session, acting: ActingGraph, task: Task, variables: Callable[[], restoring.Arrays], seed: int
    ) -> None:
        self.observation_space, self.action_space = acting.observation_codec.space, acting.action_codec.space
        self._sess, self._acting, self._task, self._variables = sess, acting, task, variables
        self._rng = np.random.default_rng(seed)
        self.default_env: EnvLike | None = None
        self._call = functools.cache(lambda *fetches: Call(sess, fetches, [acting.observation]))

    def get_action(self, observations: Any, deterministic: bool = True) -> np.ndarray:
        """One action for each of a batch of observations."""
        return self._acting.action_codec.decode(self._actions(observations, deterministic, self._rng))

    def outputs(self, observations: Any) -> dict[str, np.ndarray]:
        """What the network computes for a batch of observations, such as ``q_values`` or ``logits``."""
        outputs = self._acting.outputs
        return dict(zip(outputs, self._run(tuple(outputs.values()), observations, self._rng), strict=True))

    @property
    def variables(self) -> restoring.Arrays:
        return self._variables()

    def close(self) -> None:
        self._sess.close()

    def seeded(self, deterministic: bool, seed: int) -> Callable[[list[Any]], Sequence[Any]]:
        """A function from observations to actions, with a generator of its own."""
        rng, decode = np.random.default_rng(seed), self._acting.action_codec.decode_each
        return lambda observations: decode(self._actions(observations, deterministic, rng))

    def env_source(self, env: EnvLike | None) -> EnvSource:
        env = self.default_env if env is None else env
        if env is None and names_code(self._task.env):
            raise Error(
                f"This policy was trained on your own environment, {self._task.env}. tf1rl imports nothing on a "
                "file's word, so give it again with --env or env=."
            )
        return EnvSource(self._task.env if env is None else env)

    def make_env(self, source: EnvSource, **keywords: Any) -> Env:
        """An environment with the keywords and the preprocessing of training, checked to fit."""
        if source.is_named and source.name.rpartition(":")[2] == self._task.env.rpartition(":")[2]:
            keywords = {**(self._task.keywords or {}), **keywords}
        env = source.make(self._task.preprocessing, keywords)
        ours = f"observes {summary(self.observation_space)} and acts in {summary(self.action_space)}"
        theirs = f"observes {summary(env.observation_space)} and acts in {summary(env.action_space)}"
        if ours != theirs:
            source.close(env)
            raise Error(f"The policy {ours}, but an agent in {source.name} {theirs}.")
        return env

    def _actions(self, observations: Any, deterministic: bool, rng: np.random.Generator) -> np.ndarray:
        return self._run((self._acting.action if deterministic else self._acting.sample,), observations, rng)[0]

    def _run(self, fetches: tuple[tf.Tensor, ...], observations: Any, rng: np.random.Generator) -> Sequence[np.ndarray]:
        if self._sess._closed:
            raise Error("This policy is closed. Open its run folder again with tf1rl.load.")
        batch = self._acting.observation_codec.encode_batch(observations)
        return self._call(*fetches)(rng, batch) if fetches else ()


def load(
    path: PathLike,
    env: EnvLike | None = None,
    input: str | None = None,
    output: str | None = None,
    activation: str | None = None,
    obs_scale: float | None = None,
) -> Policy:
    """The policy in a run folder: its newest checkpoint, or the one that ``path`` names, such as ``best``.

    ``env`` takes the place of the run's own environment in ``evaluate``. A run folder records everything that the
    other arguments could say, so they may only agree with it.
    """
    path = absolute(path)
    prefixes = saving.find_checkpoints(path)
    folder = prefixes[0].parent.parent
    if (config := RunConfig.read(folder)) is None:
        raise Error(f"{shown(path)} is not part of a tf1rl run folder: there is no config.yml of tf1rl's above it.")
    recorded = {"activation": config.settings.get("activation")}
    for name, value in {"input": input, "output": output, "activation": activation, "obs_scale": obs_scale}.items():
        if value not in (None, recorded.get(name)):
            raise Error(f"{shown(folder)} records its whole network, and {name}={value} conflicts with it.")

    prefix, values = restoring.newest_readable(prefixes, restoring.read_variables)
    with tf.Graph().as_default() as graph:
        acting = read_acting_graph(folder)
        sess = make_session(graph, threads=1)
        _fill_variables(sess, values, prefix)
    policy = Policy(sess, acting, _task(config), lambda: dict(values), seed=0)
    policy.default_env = env
    return policy


def _task(config: RunConfig) -> Task:
    known = declared(AtariSettings)
    preprocessing = read_all({name: config.settings[name] for name in known if name in config.settings}, known, "")
    return Task(config.env, config.settings.get("env_kwargs"), AtariSettings(**preprocessing))


def _fill_variables(sess: tf.Session, values: restoring.Arrays, prefix: Path) -> None:
    assignments, feeds = [], {}
    for op in [op for op in sess.graph.get_operations() if op.type == "VarHandleOp"]:
        if op.name not in values or not tf.TensorShape(op.get_attr("shape")).is_compatible_with(values[op.name].shape):
            raise Error(f"{shown(prefix)} does not fit its run's network: it has no {op.name} of that shape.")
        value = tf.placeholder(op.get_attr("dtype"))
        assignments.append(tf.raw_ops.AssignVariableOp(resource=op.outputs[0], value=value))
        feeds[value] = values[op.name]
    sess.run(assignments, feeds)
