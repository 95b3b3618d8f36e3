"""Agent: a Base with an environment, settings, ``get_action`` and ``learn``."""

import functools
from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import tensorflow.compat.v1 as tf
from gymnasium import spaces

from tf1rl import nn
from tf1rl.agents import recording
from tf1rl.agents.setup import NetworkLike, require_fitting_actions, set_up, start_workers
from tf1rl.base import Base
from tf1rl.envs.making import EnvLike, names_code
from tf1rl.envs.preprocessing import Preprocessor
from tf1rl.envs.spaces import ActionCodec, ObservationCodec, summary
from tf1rl.errors import Error, notify
from tf1rl.module import Module
from tf1rl.nn.encoders import ACTIVATIONS, Observation
from tf1rl.nn.initializers import Initializer
from tf1rl.ops.calls import Call, RawCall
from tf1rl.ops.optimize import gradient_step
from tf1rl.ops.scopes import name_of
from tf1rl.ops.subgraphs import Fetch, extract, stateful_random_ops, upstream
from tf1rl.play.inference import Policy, Task
from tf1rl.replay import UniformReplay
from tf1rl.run_folder.acting_graph import ActingGraph
from tf1rl.run_folder.folder import RunFolder
from tf1rl.system.files import PathLike, absolute
from tf1rl.training.collector import EnvGroup, Step
from tf1rl.training.run import Run
from tf1rl.training.runner import Callback, Learner
from tf1rl.training.settings import AgentSettings
from tf1rl.training.updater import Updater
from tf1rl.workers.env_workers import Workers

_RECURRENT_STATE = "tf1rl.recurrent_state"


class Agent(Base):
    """What all algorithms share. An algorithm subclasses ``OffPolicyAgent`` or ``OnPolicyAgent``.

    ``env`` is an id, an environment or a function that makes one, and the other keywords are settings. If
    ``save_path`` holds a run, the agent goes on from its newest checkpoint, unless ``fresh`` moves that run aside.
    ``writer`` and ``disable_record`` are for ``record_scalar`` and ``record_image``. ``ray`` is the address of a
    Ray cluster whose actors step the environments.
    """

    @dataclass
    class Settings(AgentSettings):
        pass

    action_spaces: ClassVar[tuple[type, ...]] = (spaces.Discrete, spaces.MultiDiscrete, spaces.MultiBinary, spaces.Box)
    default_env: ClassVar[str] = "CartPole-v1"
    presets: ClassVar[Path | None] = None
    """A YAML file that maps an environment's id, or ``atari``, to tuned settings."""

    _kind: ClassVar[str | None] = None
    """The kind of ``Blueprint`` that ``init_from`` can put into this algorithm's networks."""

    settings: Settings
    replay: UniformReplay | None = None
    _state_input: tf.Tensor | None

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
        folder = None if save_path is None else RunFolder(absolute(save_path), fresh)
        saved, path = (folder.saved, folder.path) if folder else (None, None)
        self._setup = set_up(type(self), env, preset, network, settings, saved, path)
        self.settings, self.quiet = self._setup.settings, quiet
        self.env, self.env_name, self.gamma = self._setup.first_env, self._setup.source.name, self.settings.gamma
        self._given_writer, self.disable_record, self.initialized = writer, disable_record, False
        self.steps = self.updates = 0
        self.state: dict[str, Any] = {}
        """Whatever else an algorithm changes while it trains. It is saved and restored with the run."""
        self.rng, episode_seeds = np.random.default_rng(self.settings.seed).spawn(2)
        self._run = Run(self, folder)
        self._learner = Learner(self, self._run)
        self._envs = [self._setup.first_env]
        self._workers: Workers | None = None
        try:
            self._adopt_environments(episode_seeds, ray)
            super().__init__(save_path, self.settings.seed)
        except BaseException:
            self._release()
            raise

    def learn(self, steps: int | None = None, callback: Callback | None = None) -> "Agent":
        """Train until there have been ``steps`` environment steps in all, by default the setting of that name.

        ``callback(agent)`` is called after every step, and stops the training by returning False.
        """
        self._learner.learn(steps, callback)
        return self

    def get_action(self, observations: Any, deterministic: bool = True) -> np.ndarray:
        """Env-ready actions for a batch of raw observations."""
        return self.policy.get_action(observations, deterministic)

    def record_scalar(self, identifier: str, value: Any, step: int) -> None:
        """Log to the ``writer`` given, which is like tensorboardX's, or TensorFlow's default one, or the run's."""
        recording.record(self, "scalar", identifier, value, step)

    def record_image(self, identifier: str, image: Any, step: int) -> None:
        """As ``record_scalar``. A given writer gets the image untouched; the others take bytes or floats in [0, 1]."""
        recording.record(self, "image", identifier, image, step)

    def save_model(self) -> str:
        """Write a checkpoint that the run can go on from exactly, and return its prefix."""
        self._save_folder("save")
        return str(self._run.save())

    def load_model(self) -> bool:
        """Go back to the newest checkpoint in the run folder, and return whether there was one."""
        return self._run.resume()

    def close(self) -> None:
        """Save what ``train`` has changed, then free the run folder, the environments and the session."""
        try:
            self._run.give_way()
        finally:
            self._release()

    # What an algorithm builds with. `self.observation`, `self.batch` and `self.progress` are its inputs.

    def _encode(self, observation: Observation, training: bool, initializer: Initializer | None = None) -> tf.Tensor:
        """The chosen ``network`` and ``trunk``, which give one row of features for each observation."""
        x = self._setup.encoder.build(observation, training, initializer)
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
        self._trained_modules.append(module)
        rate = self._schedule(settings.learning_rate, settings.final_learning_rate)
        if learning_rate is not None:
            rate *= learning_rate / settings.learning_rate
        with tf.variable_scope(None, f"{module.name}_opt"):
            optimizer = settings.make_optimizer(rate)
            extras = {"max_norm": settings.max_grad_norm, "updates": module.update_ops, "penalty": module.l2_loss}
            return gradient_step(optimizer, loss, module.trainable_variables, **extras)[0]

    def _keep_state(self, size: int) -> tf.Tensor:
        """A recurrent policy's state, ``[batch, size]``. It is zero when an episode starts, and then ``next_state``."""
        self._state_input = tf.placeholder(tf.float32, [None, size], "state")
        self.state[_RECURRENT_STATE] = np.zeros((self.settings.n_envs, size), np.float32)
        return self._state_input

    def _set_policy(
        self,
        action: tf.Tensor,
        sample: tf.Tensor | None = None,
        *,
        next_state: tf.Tensor | None = None,
        **outputs: tf.Tensor,
    ) -> None:
        """Declare the deterministic action, the stochastic one, and the tensors that ``outputs`` reports."""
        if (next_state is None) != (self._state_input is None):
            raise Error(
                "A recurrent policy calls _keep_state, and gives _set_policy its next_state. Do both or neither."
            )
        codec = self._action_codec
        action, sample = (tf.cast(tensor, codec.dtype) for tensor in (action, action if sample is None else sample))
        for tensor in (action, sample):
            if not tensor.shape.is_compatible_with([None, *codec.shape]):
                wanted = [None, *codec.shape]
                raise Error(f"Actions of {summary(codec.space)} need the shape {wanted}, but have {tensor.shape}.")
        outputs = {name: tf.convert_to_tensor(tensor) for name, tensor in outputs.items()}
        codecs, states = (self._observation_codec, codec), (self._state_input, next_state)
        self._acting = ActingGraph(self._stored_observation, action, sample, outputs, *codecs, *states)

    def _call(self, fetches: Sequence[Fetch], observed: bool = False) -> RawCall:
        """A quick function that runs ``fetches``, on a batch of observations if ``observed``, and feeds their noise.

        If they need the recurrent state, a call is one step of every environment, and moves that state on.
        """
        call = self._deferred(fetches, lambda: self._prepare_call(fetches, observed))
        return lambda *observations: call()(self.rng, *observations)

    def _explore(self, observations: np.ndarray) -> np.ndarray:
        """The actions to take while training. By default, the policy's stochastic ones."""
        return self._sample(observations)[0]

    def _logs(self) -> Mapping[str, float]:
        """Values from outside the graph for each row of the logs, always under the same keys."""
        return {}

    @property
    def fraction_done(self) -> float:
        """The value of the ``progress`` placeholder: 0 at the start, and 1 from the horizon on."""
        return min(1.0, self.steps / (self.settings.horizon or self.settings.steps))

    @property
    def episode_starts(self) -> list[bool]:
        """For each environment, whether the next action is an episode's first."""
        return self._group.at_episode_start()

    # What each of the two loops supplies.

    @abstractmethod
    def _build_batch(self) -> None:
        """Make the placeholders of a minibatch."""

    @abstractmethod
    def _advance(self) -> None:
        """Step every environment once, and make the updates that are then due."""

    @abstractmethod
    def _end_episode(self, env: int) -> None:
        """Count the last step of an environment as truncated."""

    def _weights_change_seldom(self) -> bool:
        """Whether several steps of the environments pass between two changes."""
        return True

    def _get_loop_state(self) -> dict[str, Any]:
        return {}

    def _set_loop_state(self, state: Mapping[str, Any]) -> None:
        pass

    def _start_fresh(self) -> None:
        """Called once the variables have their first values."""

    # The inside.

    def _adopt_environments(self, episode_seeds: np.random.Generator, ray: str | None) -> None:
        env, source, settings = self._setup.first_env, self._setup.source, self.settings
        self.observation_space, self.action_space = env.observation_space, env.action_space
        require_fitting_actions(type(self), self._setup)
        codecs = ObservationCodec(self.observation_space), ActionCodec(self.action_space)
        self._observation_codec, self._action_codec = codecs
        self._workers = start_workers(source, settings, ray)
        while self._workers is None and len(self._envs) < settings.n_envs:
            self._envs.append(source.make(settings, settings.env_kwargs))
        clips_rewards = source.is_atari and settings.clip_rewards
        self._group = EnvGroup(self._workers or self._envs, *codecs, episode_seeds, clips_rewards)

    def _build(self) -> None:
        self._fetched: list[Fetch] = []
        self._unprepared_calls: list[Callable[[], object]] = []
        self._state_input = None
        self._trained_modules: list[Module] = []
        standardise, clip = self.settings.normalize_observations, self.settings.observation_clip
        self._preprocessor = Preprocessor(
            self._observation_codec, standardise, clip, not self._setup.encoder.takes_codes
        )
        self._stored_observation = self._preprocessor.placeholder("observation")
        self.observation = self._preprocessor(self._stored_observation)
        self.progress = tf.placeholder(tf.float32, [], "progress")
        self._build_batch()
        super()._build()
        self._require_declared(_acting="_set_policy", _updater="_set_update")
        self._sample = self._call([self._acting.sample], observed=True)
        if random_ops := stateful_random_ops(extract([*self._fetched, *self._acting.fetches])):
            notify(
                f"{random_ops[0]} draws random numbers inside TensorFlow, so a resumed run is not exact, and an update "
                "that needs it is not compiled. fed_noise and fed_sample avoid both."
            )

    def _deferred(self, fetches: Sequence[Fetch], prepare: Callable[[], RawCall]) -> Callable[[], RawCall]:
        """The hooks run before there is a session, so their calls are prepared once it has started."""
        self._fetched += fetches
        self._unprepared_calls.append(call := functools.cache(prepare))
        return call

    def _prepare_call(self, fetches: Sequence[Fetch], observed: bool) -> RawCall:
        is_a_step = observed and self._state_input is not None and self._state_input.op in upstream(fetches)
        if is_a_step:
            call = Call(self.sess, [*fetches, self._acting.next_state], self._acting.inputs)
        else:
            call = Call(self.sess, fetches, [self._stored_observation] if observed else [])
        if observed and self.settings.xla:
            with self.graph.as_default():
                call.speed_up(self.settings.n_envs, self._weights_change_seldom())

        def step(rng: np.random.Generator, observations: np.ndarray) -> Sequence[np.ndarray]:
            *results, self.state[_RECURRENT_STATE] = call(rng, observations, self._recurrent_state())
            return results

        return step if is_a_step else call

    def _recurrent_state(self) -> np.ndarray:
        """What the policy remembers in each environment, as it meets the observation there."""
        return np.where(np.array(self.episode_starts)[:, None], np.float32(0), self.state[_RECURRENT_STATE])

    def _statistics_update(self) -> Callable[..., object]:
        return self._call([self._preprocessor.update(self._stored_observation)], observed=True)

    def _require_declared(self, **hooks: str) -> None:
        for attribute, hook in hooks.items():
            if not hasattr(self, attribute):
                raise Error(f"{type(self).__name__} must call self.{hook}(...) while it builds its graph.")

    def _declare_update(
        self, train_op: Fetch, logs: Mapping[str, tf.Tensor], errors: tf.Tensor | None, **shape: Any
    ) -> None:
        train_op = tf.group(train_op)
        if not logs:
            raise Error("_set_update needs at least one value to log, such as the loss, in order to notice a NaN.")
        if self.global_step.op in upstream([train_op]):
            raise Error("An agent sets global_step only when it saves. Use self.progress, or a counter of your own.")
        self._fetched.append(train_op)
        self._updater = Updater(train_op, logs, errors, progress=self.progress, xla=self.settings.xla, **shape)

    def _start_session(self, threads: int | None = None) -> None:
        settings = self.settings
        settings.threads = settings.threads or self._updater.threads
        super()._start_session(settings.threads)
        self._updater.connect(self.sess)
        while self._unprepared_calls:  # now, so that the graph does not grow later
            self._unprepared_calls.pop()()
        source = self._setup.source
        task = Task(source.name, settings.env_kwargs, settings)
        self.policy = Policy(self.sess, self._acting, task, self._variable_values, settings.seed)
        if names_code(source.name):
            self.policy.default_env = functools.partial(source.make, settings, settings.env_kwargs)
        self._start_fresh()
        if self._setup.warm_start is not None:  # before the folder is touched, since this may yet be refused
            self._setup.warm_start.apply(self)
            self._run.history.reported_steps = -1  # so that the first report, with its evaluation, is due at step 0

    def _variable_values(self) -> dict[str, np.ndarray]:
        return dict(self.sess.run({name_of(variable): variable for variable in self._variables()}))

    def _step_environments(self, actions: np.ndarray) -> Step:
        step = self._group.step(np.array(actions, self._action_codec.dtype))
        self.steps += len(actions)
        return step

    def _update(self, columns: Sequence[np.ndarray], count: int) -> np.ndarray:
        result = self._updater.run(columns, count, self.fraction_done, self.rng)
        self.updates += count
        return result

    def _update_logs(self) -> dict[str, float]:
        """What the last update logged, or nothing before the first."""
        values = () if self._updater.logs is None else self._updater.logs.tolist()
        return dict(zip(self._updater.log_names, values, strict=False))

    def _release(self) -> None:
        self._run.release()
        self._learner.close()
        if self._workers is not None:
            self._workers.close()
        while self._envs:
            self._setup.source.close(self._envs.pop())
        if hasattr(self, "sess"):
            super().close()
