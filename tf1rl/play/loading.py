"""``tf1rl.load``: a policy from a run folder or from an old checkpoint."""

import contextlib
import dataclasses
import functools
import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import tensorflow.compat.v1 as tf
from gymnasium import spaces

from tf1rl.checkpoints import restoring, saving
from tf1rl.envs.atari import AtariSettings
from tf1rl.envs.ids import id_in_path
from tf1rl.envs.making import EnvLike, EnvSource
from tf1rl.envs.preprocessing import Preprocessor
from tf1rl.envs.spaces import ActionCodec, ObservationCodec, Space, fits
from tf1rl.errors import Error, notify
from tf1rl.layout import BEST_FOLDER, MODEL_FOLDER, SIGNATURE_FILE
from tf1rl.ops.calls import make_session
from tf1rl.play.inference import Policy, Task
from tf1rl.readers.contents import Contents, Hints, OldPolicy
from tf1rl.readers.opening import open_checkpoint, reading
from tf1rl.run_folder.acting_graph import ActingGraph, read_acting_graph
from tf1rl.run_folder.config import RunConfig
from tf1rl.system.files import PathLike, absolute, shown
from tf1rl.system.settings import Rules, Setting, declared, read_all


@dataclass(frozen=True)
class RunCheckpoint:
    """A checkpoint within a run folder."""

    folder: Path
    config: RunConfig
    prefix: Path
    variables: restoring.Arrays


def load(
    path: PathLike,
    env: EnvLike | None = None,
    input: str | None = None,
    output: str | None = None,
    activation: str | None = None,
    obs_scale: float | None = None,
    statistics: PathLike | None = None,
) -> Policy:
    """The policy in a run folder, or in any old checkpoint. Nothing in the file gets to run code.

    ``env`` is where ``evaluate`` will play it, and helps to find the policy in an old file. The other arguments say
    what such a file leaves open: the tensors of a bare graph, the activation of bare weights, a factor by which
    the observations were multiplied outside the graph, and the file of stable-baselines' statistics, or "none".
    """
    path = absolute(path)
    hints = Hints(input, output, activation, statistics=None if statistics is None else os.fspath(statistics))
    if (run := find_run(path)) is not None:
        policy = run_policy(run, hints, obs_scale)
    else:
        policy, found = old_policy(path, open_checkpoint(path), env, hints, obs_scale)
        for note in found.notes:
            notify(note)
    policy.default_env = env
    return policy


def find_run(path: Path) -> RunCheckpoint | None:
    """The checkpoint that a path names, if it lies in a run folder."""
    for folder in (path, *path.parents[:2]):
        try:
            config = RunConfig.read(folder)
        except Error:
            if os.path.exists(folder / SIGNATURE_FILE):
                raise
            continue  # someone else's config.yml, such as the zoo's
        if config is not None and path.relative_to(folder).parts[:1] in ((), (MODEL_FOLDER,), (BEST_FOLDER,)):
            prefixes = saving.find_checkpoints(path)
            return RunCheckpoint(folder, config, *restoring.newest_readable(prefixes, restoring.read_variables))
    return None


def run_policy(run: RunCheckpoint, hints: Hints, obs_scale: float | None = None) -> Policy:
    settings = run.config.settings
    given = {**vars(hints), "obs_scale": obs_scale}
    for name, value in given.items():
        if value not in (None, settings.get(name)):
            raise Error(f"{shown(run.folder)} records its whole network, and {name}={value} conflicts with it.")
    with tf.Graph().as_default() as graph:
        acting = read_acting_graph(run.folder)
        sess = make_session(graph, threads=1)
        _fill_variables(sess, run.variables, run.prefix)
    known = declared(AtariSettings)
    preprocessing = AtariSettings(**read_all({name: settings[name] for name in known if name in settings}, known, ""))
    return Policy(sess, acting, Task(run.config.env, settings.get("env_kwargs"), preprocessing), run.variables.copy, 0)


def old_policy(
    path: Path, contents: Contents, env: EnvLike | None, hints: Hints, obs_scale: float | None = None
) -> tuple[Policy, OldPolicy]:
    scale = Setting("obs_scale", float, True, Rules()).read(obs_scale)
    env_spaces = None if env is None else _spaces_of(env)
    with reading(path):
        found = _find_for_named_env(path, contents, hints) if env is None else None
        found = found or _find(contents, hints, env_spaces)
        with tf.Graph().as_default() as graph:
            acting = _acting_graph(found, scale)
        task = Task(found.env_id, None, AtariSettings())
        policy = Policy(make_session(graph, threads=1), acting, task, contents.variables.copy, 0)
        # A graph that cannot run should say so now, and not in the middle of an evaluation.
        zeros = np.zeros((2, *acting.observation_codec.shape), acting.observation_codec.dtype)
        policy.call(acting.action, *acting.outputs.values())(np.random.default_rng(0), zeros)
    return policy, found


def _find_for_named_env(path: Path, contents: Contents, hints: Hints) -> OldPolicy | None:
    """Few files record their environment, but many are named after it. That counts only if the policy fits."""
    with contextlib.suppress(Error):
        if (env_id := id_in_path(path)) is not None:
            observed, acted = env_spaces = _spaces_of(env_id)
            found = _find(contents, hints, env_spaces)
            if found.env_id is None and fits(found.observation_space, observed) and fits(found.action_space, acted):
                found.notes.append(f"going by its path, the environment is {env_id}. --env names another.")
                return dataclasses.replace(found, env_id=env_id)
    return None


def _find(contents: Contents, hints: Hints, env_spaces: tuple[Space, Space] | None) -> OldPolicy:
    if env_spaces is None:
        return contents.find_policy(hints)
    observed, acted = env_spaces
    found = contents.find_policy(dataclasses.replace(hints, observation_space=observed, action_space=acted))
    own = found.action_space
    lacks_bounds = isinstance(own, spaces.Box) and not own.is_bounded()
    return dataclasses.replace(found, action_space=acted) if lacks_bounds and fits(own, acted) else found


def _spaces_of(env: EnvLike) -> tuple[Space, Space]:
    source = EnvSource(env)
    made = source.make(AtariSettings())
    source.close(made)
    return made.observation_space, made.action_space


def _acting_graph(found: OldPolicy, scale: float | None) -> ActingGraph:
    codecs = observation_codec, action_codec = (
        ObservationCodec(found.observation_space),
        ActionCodec(found.action_space),
    )
    preprocessor = Preprocessor(observation_codec)
    observation = preprocessor.placeholder("observation")
    # Choices become one-hot here. How to scale bytes is for the file's own network to say.
    x = (
        tf.cast(observation, tf.float32)
        if isinstance(found.observation_space, spaces.Box)
        else preprocessor(observation)
    )
    heads = found.build(x if scale is None else x * tf.constant(scale, name="input/scale"))
    as_action = functools.partial(tf.cast, dtype=action_codec.dtype)
    sample = heads.action if heads.sample is None else heads.sample
    return ActingGraph(observation, as_action(heads.action), as_action(sample), heads.outputs, *codecs)


def _fill_variables(sess: tf.Session, values: restoring.Arrays, prefix: Path) -> None:
    assignments, feeds = [], {}
    for op in [op for op in sess.graph.get_operations() if op.type == "VarHandleOp"]:
        if op.name not in values or not tf.TensorShape(op.get_attr("shape")).is_compatible_with(values[op.name].shape):
            raise Error(f"{shown(prefix)} does not fit its run's network: it has no {op.name} of that shape.")
        value = tf.placeholder(op.get_attr("dtype"))
        assignments.append(tf.raw_ops.AssignVariableOp(resource=op.outputs[0], value=value))
        feeds[value] = values[op.name]
    sess.run(assignments, feeds)
