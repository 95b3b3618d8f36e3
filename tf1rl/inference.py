"""A policy: an acting graph in a session. An agent has one, and ``tf1rl.load`` makes one from a file."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import tensorflow.compat.v1 as tf

from tf1rl import restoring
from tf1rl.acting_graph import ActingGraph
from tf1rl.envs.atari import AtariSettings
from tf1rl.envs.making import Env, EnvLike, EnvSource, names_code
from tf1rl.envs.spaces import ActionCodec, fits, summary
from tf1rl.errors import Error
from tf1rl.ops.calls import Call


@dataclass(frozen=True)
class Task:
    """The environment that a policy was trained on, and how it was made."""

    env: str | None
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

    def seeded(self, deterministic: bool, seed: int, env: Env) -> Callable[[list[Any]], Sequence[Any]]:
        """A function from an environment's observations to its actions, with a generator of its own."""
        rng, decode = np.random.default_rng(seed), ActionCodec(env.action_space).decode_each
        return lambda observations: decode(self._actions(observations, deterministic, rng))

    def env_source(self, env: EnvLike | None) -> EnvSource:
        env = self.default_env if env is None else env
        if env is None and self._task.env is None:
            raise Error(f"This file does not record its environment. Give one with --env or env=. The policy {self}.")
        if env is None and names_code(str(self._task.env)):
            raise Error(
                f"This policy was trained on your own environment, {self._task.env}. tf1rl imports nothing on a "
                "file's word, so give it again with --env or env=."
            )
        return EnvSource(self._task.env if env is None else env)

    def make_env(self, source: EnvSource, **keywords: Any) -> Env:
        """An environment with the keywords and the preprocessing of training, checked to fit."""
        if source.is_named and source.name.rpartition(":")[2] == str(self._task.env).rpartition(":")[2]:
            keywords = {**(self._task.keywords or {}), **keywords}
        env = source.make(self._task.preprocessing, keywords)
        try:
            self.require_fit(env, source.name)
        except Error:
            source.close(env)
            raise
        return env

    def require_fit(self, env: Any, name: str) -> None:
        if not (fits(self.observation_space, env.observation_space) and fits(self.action_space, env.action_space)):
            raise Error(f"The policy {self}, but an agent in {name} {_described(env)}.")

    def __str__(self) -> str:
        return _described(self)

    def _actions(self, observations: Any, deterministic: bool, rng: np.random.Generator) -> np.ndarray:
        return self._run((self._acting.action if deterministic else self._acting.sample,), observations, rng)[0]

    def _run(self, fetches: tuple[tf.Tensor, ...], observations: Any, rng: np.random.Generator) -> Sequence[np.ndarray]:
        if self._sess._closed:
            raise Error("This policy is closed. Open its file again with tf1rl.load.")
        batch = self._acting.observation_codec.encode_batch(observations)
        return self._call(*fetches)(rng, batch) if fetches else ()


def _described(holder: Any) -> str:
    return f"observes {summary(holder.observation_space)} and acts in {summary(holder.action_space)}"
