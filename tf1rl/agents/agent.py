"""Agent: a Base with an environment, settings, ``get_action`` and ``learn``."""

import contextlib
import functools
from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, NoReturn

import numpy as np
import tensorflow.compat.v1 as tf
from gymnasium import spaces

from tf1rl import nn
from tf1rl.agents import recording
from tf1rl.agents.parts import AgentParts
from tf1rl.agents.setup import NetworkLike, set_up
from tf1rl.base import Base, part_attribute, save_folder, start_session
from tf1rl.envs.making import EnvLike
from tf1rl.envs.vectors import vector_of
from tf1rl.errors import Error, WrongArguments
from tf1rl.module import Module
from tf1rl.nn.encoders import ACTIVATIONS, Observation
from tf1rl.nn.initializers import Initializer
from tf1rl.ops.calls import RawCall
from tf1rl.ops.optimize import gradient_step
from tf1rl.ops.subgraphs import Fetch
from tf1rl.replay import UniformReplay
from tf1rl.run_folder.folder import RunFolder
from tf1rl.run_folder.logs.episodes import FinishedEpisode
from tf1rl.system.files import PathLike, absolute
from tf1rl.system.settings import describe_settings, description_of
from tf1rl.system.stable_baselines_words import POLICY_NAME, Absent, equivalents
from tf1rl.training.collector import Step
from tf1rl.training.loops.base import Loop, LoopParts
from tf1rl.training.loops.sources import Source
from tf1rl.training.loops.transforms import Transform
from tf1rl.training.settings import AgentSettings

Callback = Callable[[Any], object]


class Agent(Base):
    """What all algorithms share. An algorithm subclasses ``OffPolicyAgent`` or ``OnPolicyAgent``.

    ``env`` is an id, an environment, a class or a function that makes one, a list of those, or a vector environment.
    The other keywords are settings. If ``save_path`` holds a run, the agent goes on from its newest checkpoint,
    unless ``fresh`` moves that run aside.
    ``preset`` names tuned settings: ``"auto"`` picks the environment's, and ``"none"`` or None picks none.
    ``network`` is a name or a function from observations to features. ``quiet`` turns the progress off. ``writer`` and
    ``disable_record`` are for ``record_scalar`` and ``record_image``. ``ray`` is the address of a Ray cluster whose
    actors step the environments.
    """

    @dataclass
    class Settings(AgentSettings):
        pass

    action_spaces: ClassVar[tuple[type, ...]] = (spaces.Discrete, spaces.MultiDiscrete, spaces.MultiBinary, spaces.Box)
    default_env: ClassVar[str] = "CartPole-v1"
    presets: ClassVar[Path | None] = None
    """A YAML file that maps an environment's id, or ``atari``, to tuned settings."""
    blueprint_kind: ClassVar[str | None] = None
    """The kind of ``Blueprint`` that ``init_from`` can put into a bundled algorithm's networks."""
    _tf1rl_earlier_settings: ClassVar[Mapping[str, Any]] = {}
    """For each setting that older runs and files do not record, the value under which they were trained."""

    settings: Settings = part_attribute("public_settings")
    """The values that this agent trains with."""
    rng: np.random.Generator = part_attribute("rng")
    """The generator of all of training's randomness. It is saved and restored with the run."""
    steps: int = part_attribute("collector.steps")
    """Environment steps so far."""
    updates: int = part_attribute("updater.updates")
    """Gradient steps so far."""
    replay: UniformReplay | None = None
    recent_episodes: Sequence[FinishedEpisode]
    """The last 100 training episodes, with the newest last. Each has ``reward``, ``length`` and its last ``info``."""

    if not TYPE_CHECKING:  # stable-baselines' names
        predict, load, num_timesteps, get_env, set_env, logger = (Absent() for _ in range(6))

    # Only the public names, the hooks and what starts with _tf1rl are ours. Every other name is a subclass's to use.
    _tf1rl: AgentParts[Any]

    def __init__(
        self,
        env: EnvLike | None = None,
        save_path: PathLike | None = None,
        *,
        fresh: bool = False,
        preset: str | None = "auto",
        network: NetworkLike | None = None,
        quiet: bool = False,
        ray: str | None = None,
        writer: Any = None,
        disable_record: bool = False,
        **settings: Any,
    ) -> None:
        if isinstance(env, str) and POLICY_NAME.fullmatch(env):
            raise Error(f"Leave {env} out, and give the environment first. Its observations choose the network.")
        folder = None if save_path is None else RunFolder(absolute(save_path), fresh)
        saved, path = (folder.saved, folder.path) if folder else (None, None)
        setup = set_up(type(self), env, preset, network, settings, saved, path)
        self._tf1rl = AgentParts(setup, folder, writer)
        first, vector = setup.first_env, vector_of(setup.first_env)
        self.env: Any = first if vector is None else vector.env
        self.env_name, self.gamma = setup.source.name, self.settings.gamma
        self.observation_space, self.action_space = first.observation_space, first.action_space
        self.quiet, self.disable_record, self.initialized = quiet, disable_record, False
        self.state: dict[str, Any] = {}
        """Whatever else an algorithm changes while it trains. It is saved and restored with the run."""
        try:
            self._tf1rl.start_environments(type(self), ray)
            super().__init__(save_path, self.settings.seed)
        except BaseException:
            self._tf1rl.resources.close()
            raise

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        with contextlib.suppress(Exception):  # a faulty Settings is reported when an agent is made
            cls.__doc__ = f"{description_of(cls)}\n\n{describe_settings(cls.Settings)}"

    def learn(self, steps: int | None = None, callback: Callback | None = None, **unknown: NoReturn) -> "Agent":
        """Train until there have been ``steps`` environment steps in all, by default the setting of that name.

        ``callback(agent)`` is called after every step, and stops the training by returning False.
        """
        if unknown:
            advice = equivalents(unknown, vars(self.settings)) or " It takes steps and callback."
            raise WrongArguments(f"learn has no keyword {next(iter(unknown))}.{advice}")
        if callback is not None and not callable(callback):
            raise WrongArguments(f"callback must be one function of the agent, and not a {type(callback).__name__}.")
        if self._tf1rl.runner.set_target(steps):
            self.initialized = True
            self._tf1rl.runner.learn(None if callback is None else functools.partial(callback, self), self.quiet)
        return self

    def get_action(self, observations: Any, deterministic: bool = True, action_masks: Any = None) -> np.ndarray:
        """Env-ready actions for a batch of raw observations, and under ``action_mask`` for a mask with each."""
        return self.policy.get_action(observations, deterministic, action_masks)

    def record_scalar(self, identifier: str, value: Any, step: int) -> None:
        """Log to ``progress.csv``, and to the ``writer`` given, or TensorFlow's default one, or the run's."""
        if not self.disable_record:
            recording.record(self._tf1rl, "scalar", identifier, value, step)

    def record_image(self, identifier: str, image: Any, step: int) -> None:
        """As ``record_scalar``. A given writer gets the image untouched; the others take bytes or floats in [0, 1]."""
        if not self.disable_record:
            recording.record(self._tf1rl, "image", identifier, image, step)

    def save_model(self) -> str:
        """Write a checkpoint that the run can go on from exactly, and return its prefix."""
        save_folder(self, "save")
        return str(self._tf1rl.run.save())

    def save(self, path: PathLike | None = None) -> None:
        """Write a run folder, which ``tf1rl.load`` plays and an agent resumes. By default it is the agent's own."""
        if path is None:
            self.save_model()
        else:
            self._tf1rl.run.save_as(absolute(path))

    def load_model(self) -> bool:
        """Go back to the newest checkpoint in the run folder, and return whether there was one."""
        return self._tf1rl.run.resume(self.quiet)

    def close(self) -> None:
        """Save what ``train`` has changed, then free the run folder, the environments and the session."""
        with self._tf1rl.resources:
            self._tf1rl.run.hand_over()

    # What an algorithm builds with. `self.observation`, `self.batch` and `self.progress` are its inputs.

    def _encode(self, observation: Observation, training: bool, initializer: Initializer | None = None) -> tf.Tensor:
        """The chosen ``network`` and ``trunk``, which give one row of features for each observation."""
        x = self._tf1rl.setup.encoder.build(observation, training, initializer)
        for width in self.settings.trunk:
            x = nn.dense(x, width, ACTIVATIONS[self.settings.trunk_activation], kernel_initializer=initializer)
        return x

    def _hidden_layers(
        self, x: tf.Tensor, dense: Callable[..., tf.Tensor] = nn.dense, widths: Sequence[int] | None = None
    ) -> tf.Tensor:
        """The dense layers that the settings ``hidden``, ``activation`` and ``layer_norm`` describe."""
        normalization = nn.layer_norm if self.settings.layer_norm else None
        for width in self.settings.hidden if widths is None else widths:
            x = nn.norm_activation(dense(x, width), normalization, ACTIVATIONS[self.settings.activation])
        return x

    def _schedule(self, start: float, end: float | None) -> float | tf.Tensor:
        """A value that goes linearly from ``start`` to ``end`` over the horizon. Without an end it is constant."""
        return start if end is None else start * (1 - self.progress) + end * self.progress

    def _minimize(self, loss: tf.Tensor, module: Module, learning_rate: float | None = None) -> tf.Operation:
        """A step on one network, with its regularisers and batch-norm updates. Another rate decays in proportion."""
        settings = self.settings
        rate = self._schedule(settings.learning_rate, settings.final_learning_rate)
        if learning_rate is not None:
            rate *= learning_rate / settings.learning_rate
        with tf.variable_scope(None, f"{module.name}_opt"):
            optimizer = settings.make_optimizer(rate)
            extras = {"max_norm": settings.max_grad_norm, "updates": module.update_ops, "penalty": module.l2_loss}
            return gradient_step(optimizer, loss, module.trainable_variables, **extras)[0]

    def _keep_state(self, size: int) -> tf.Tensor:
        """A recurrent policy's state, ``[batch, size]``. It is zero when an episode starts, and then ``next_state``."""
        return self._tf1rl.plan.keep_state(size)

    def _set_action_mask(self, key: str) -> None:
        """Declare the entry of the Dict observations that says which actions are legal, as ``action_mask`` does."""
        self._tf1rl.plan.set_action_mask(key)

    def _legal_actions(self, observation: Observation) -> tf.Tensor | None:
        """Booleans for ``ops.masked``, with a row for each observation. None if there is no mask."""
        return self._tf1rl.plan.legal_actions(observation)

    def _set_policy(
        self,
        action: tf.Tensor,
        sample: tf.Tensor | None = None,
        *,
        next_state: tf.Tensor | None = None,
        **outputs: tf.Tensor,
    ) -> None:
        """Declare the deterministic action, the stochastic one, and the tensors that ``outputs`` reports."""
        self._tf1rl.plan.set_policy(action, action if sample is None else sample, next_state, outputs)

    def _call(self, fetches: Sequence[Fetch], observed: bool = False, feeds: Sequence[Any] = ()) -> RawCall:
        """A quick function that runs ``fetches``, and feeds their noise and ``progress``.

        It takes a batch of observations if ``observed``, and then a value for each of ``feeds``. If the fetches need
        the recurrent state, a call is one step of every environment, and moves that state on.
        """
        return self._tf1rl.calls.add_fed(fetches, observed, feeds)

    def _add_transform(self, transform: Transform, episodes: bool = False) -> None:
        """Let ``transform(steps)`` edit each sample of the replay, or each rollout, before it is learned from.

        With ``episodes``, the replay records where they end. What the transform returns is logged.
        """
        self._tf1rl.loop.add_transform(transform, episodes)

    def _add_column(self, name: str, source: str | tf.Tensor, shape: Sequence[int] = ()) -> tf.Tensor:
        """Store a key of ``info`` of this ``shape``, or a tensor's value, with each step. Returns its placeholder."""
        return self._tf1rl.loop.add_column(name, source, shape)

    def _read_source(self, source: Source) -> Step:
        """Recorded steps, in columns like those that a transform gets. The run resumes only with the same ones."""
        return self._tf1rl.loop.sources.read(source, {})

    def _explore(self, observations: np.ndarray) -> np.ndarray:
        """The actions to take while training. By default, the policy's stochastic ones."""
        return self._tf1rl.sample(observations)[0]

    def _logs(self) -> Mapping[str, float]:
        """Values from outside the graph for each row of the logs, always under the same keys."""
        return {}

    @property
    def fraction_done(self) -> float:
        """The value of the ``progress`` placeholder: 0 at the start, and 1 from the horizon on."""
        return self._tf1rl.collector.fraction_done

    @property
    def episode_starts(self) -> list[bool]:
        """For each environment, whether the next action is an episode's first."""
        return self._tf1rl.collector.at_episode_start()

    @abstractmethod
    def _tf1rl_loop(self, parts: LoopParts) -> Loop:
        """The off-policy loop, or the on-policy one."""

    def _tf1rl_roles(self) -> Mapping[str, str]:
        """For ``init_from``, the scope of the layers that take each part of a ``Blueprint``."""
        return {}

    def _tf1rl_write_file(self, name: str, content: bytes) -> None:
        """Put a file into the run folder, if there is one and the agent still holds it."""
        self._tf1rl.run.write_file(name, content)

    def _tf1rl_prepare_options(self) -> None:
        """What settings add to any algorithm before its own hooks run: columns, and transforms that come first."""

    def _tf1rl_add_options(self) -> None:
        """What settings add to any algorithm, once its own hooks have run."""

    def _tf1rl_build(self) -> None:
        parts = self._tf1rl
        hooks = lambda batch: self._explore(batch), lambda: self.fraction_done
        parts.begin_graph(type(self).__name__, self.global_step, *hooks, self._tf1rl_loop)
        self.observation, self.progress, self.batch = parts.plan.observation, parts.plan.progress, parts.loop.batch
        self._tf1rl_prepare_options()
        self._build_network()
        self._build_algorithm()
        self._tf1rl_add_options()
        parts.loop.replay = self.replay  # so that one which an on-policy algorithm has made is saved too
        parts.finish_graph()
        start_session(self, parts, self.settings.threads, parts.plan.train_step.path.is_parallel)
        parts.connect(self.sess, lambda: self.state, lambda: self._logs(), lambda: self.writer)
        self.policy = parts.policy
        if not hasattr(type(self), "recent_episodes"):  # a subclass may have had that name first
            vars(self).setdefault("recent_episodes", parts.run.history.recent)
        parts.start_from_earlier_agent(self._tf1rl_roles)  # before the folder is touched, since this may be refused
        self.load_model()


def parts_of(agent: Agent) -> AgentParts[Any]:
    """For the commands and benchmarks, which need more than an agent's public names."""
    return agent._tf1rl  # noqa: SLF001
