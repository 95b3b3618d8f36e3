"""Putting an agent together from its parts, in three stages: the environments, the graph and the session."""

import contextlib
import copy
import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Generic, TypeVar

import numpy as np
import tensorflow.compat.v1 as tf

from tf1rl.agents.environments import start_workers
from tf1rl.agents.setup import Setup, require_fitting_actions
from tf1rl.base import BaseParts
from tf1rl.envs.making import names_code
from tf1rl.envs.vectors import vector_of
from tf1rl.envs.wrappers.settings import EnvironmentSettings
from tf1rl.errors import Error, RunFailed, notify
from tf1rl.ops.calls import Session
from tf1rl.ops.subgraphs import extract, stateful_random_ops
from tf1rl.play.inference import Policy, Task
from tf1rl.run_folder.folder import RunFolder
from tf1rl.system.settings import option_value
from tf1rl.training.calls import SessionCalls
from tf1rl.training.collector import Collector
from tf1rl.training.loops.base import Loop, LoopParts
from tf1rl.training.plan import GraphPlan
from tf1rl.training.reporter import Reporter
from tf1rl.training.run import Run
from tf1rl.training.runner import Runner
from tf1rl.training.saturation import SaturationWatch
from tf1rl.training.updater import Updater
from tf1rl.training.vector_collector import VectorCollector

SomeLoop = TypeVar("SomeLoop", bound=Loop)


class AgentParts(BaseParts, Generic[SomeLoop]):
    """All that an agent keeps to itself. No part holds the agent: its hooks reach them as functions."""

    def __init__(self, setup: Setup, folder: RunFolder | None, given_writer: Any) -> None:
        super().__init__()
        self.setup, self.given_writer, self.folder = setup, given_writer, folder
        self.settings: Any = setup.settings
        self.public_settings = copy.copy(setup.settings)
        self._rng, self._episode_seeds = np.random.default_rng(setup.settings.seed).spawn(2)
        self.resources = contextlib.ExitStack()
        """Closing it frees whatever has been made so far."""
        self.resources.callback(setup.close)

    @property
    def public_settings(self) -> Any:
        """``agent.settings``, which a user may replace and put back. The parts' one object shares its attributes."""
        return self._public_settings

    @public_settings.setter
    def public_settings(self, settings: Any) -> None:
        self._public_settings, self.settings.__dict__ = settings, vars(settings)

    @property
    def rng(self) -> np.random.Generator:
        return self._rng

    @rng.setter
    def rng(self, rng: np.random.Generator) -> None:
        self._rng = self.calls.rng = self.updater.rng = self.loop.rng = rng

    def start_environments(self, agent_class: type, ray: str | None) -> None:
        setup = self.setup
        require_fitting_actions(agent_class, setup)
        if (workers := start_workers(setup.source, setup.first_env, self.settings, ray)) is not None:
            self.resources.callback(workers.close)
        arguments = self.settings, setup.source, setup.first_env, workers, self._episode_seeds
        vector = vector_of(setup.first_env)
        self.collector: Collector = Collector(*arguments) if vector is None else VectorCollector(vector, *arguments)
        self.collector.make_environments(self.resources)

    def begin_graph(
        self,
        algorithm: str,
        global_step: tf.Variable,
        explore: Callable[[np.ndarray], np.ndarray],
        progress: Callable[[], float],
        make_loop: Callable[[LoopParts], SomeLoop],
    ) -> None:
        """The inputs, which the algorithm's hooks then build on."""
        settings, rng, collector = self.settings, self.rng, self.collector
        codecs = collector.observation_codec, collector.action_codec
        self.plan = GraphPlan(algorithm, settings, codecs, global_step, not self.setup.encoder.takes_codes)
        self.calls = SessionCalls(settings, rng, self.plan, collector, progress)
        self.updater = Updater(self.plan, rng)
        parts = LoopParts(settings, rng, self.plan, self.calls, collector, self.updater, explore, progress)
        self.loop = make_loop(parts)

    def finish_graph(self) -> None:
        plan = self.plan
        plan.require_declared(*self.loop.required_hooks)
        self.sample = self.calls.add_observed([plan.acting.sample])
        self.loop.finish_graph()
        if random_ops := stateful_random_ops(extract([*self.calls.fetches, plan.train_step.op, *plan.acting.fetches])):
            notify(
                f"{random_ops[0]} draws random numbers inside TensorFlow, so a resumed run is not exact, and an update "
                "that needs it is not compiled. fed_noise and fed_sample avoid both."
            )
        self.settings.threads = self.settings.threads or plan.train_step.path.threads

    def connect(
        self,
        sess: Session,
        own_state: Callable[[], dict[str, Any]],
        own_logs: Callable[[], Mapping[str, float]],
        writer: Callable[[], tf.summary.FileWriter],
    ) -> None:
        """The parts that need a session. The run folder is still untouched afterwards."""
        settings, source, collector, updater = self.settings, self.setup.source, self.collector, self.updater
        self.resources.callback(sess.close)
        self.resources.callback(self.events.close)
        self.plan.freeze(sess)
        self.calls.connect(sess, self.loop.weights_change_seldom)
        self.loop.start_fresh()
        self.policy = self._make_policy(sess)
        self.run = Run(
            self.folder,
            functools.partial(self.setup.config, self.plan.algorithm),
            settings_class=type(settings),
            info_keys=option_value(settings, "info_keys") or (),
            sess=sess,
            variables=self.variables,
            events=self.events,
            writer=writer,
            plan=self.plan,
            collector=collector,
            updater=updater,
            loop=self.loop,
            other_parts=[self.calls, self.loop.transforms, self.loop.sources, _AgentState(lambda: self.rng, own_state)],
        )
        watch = SaturationWatch(self.policy, self.loop.some_observations)
        logs = lambda: {**own_logs(), **{f"train/{name}": value for name, value in self.loop.transforms.logs.items()}}  # noqa: E731
        reporter = Reporter(
            settings,
            source,
            self.policy,
            collector,
            updater,
            self.run,
            logs,
            watch,
            self.setup.evaluation_envs,
            self.loop.is_offline,
        )
        self.runner = Runner(settings, self.loop, collector, updater, self.run, reporter)
        if self.folder is not None:
            self.resources.callback(self.folder.release)

    def start_from_earlier_agent(self, roles: Callable[[], Mapping[str, str]]) -> None:
        if (warm_start := self.setup.warm_start) is not None:
            warm_start.apply(self.policy, self.plan.algorithm, self.setup.source.name, roles, self.loop.start_fresh)
            self.run.history.reported_steps = -1  # so that the first report, with its evaluation, is due at step 0

    def train(self, datas: Sequence[Any], training_epoches: int, batch_size: int | None) -> dict[str, float]:
        self.run.require_usable()
        with self.run.inconsistent_on(RunFailed):  # each update is whole, so only a divergence spoils the state
            self.loop.train(datas, training_epoches, batch_size)
        return self.updater.logs

    def _make_policy(self, sess: Session) -> Policy:
        settings, source = self.settings, self.setup.source
        first, vector = self.setup.first_env, vector_of(self.setup.first_env)
        held = [first] if vector is None else [first, vector.env]
        task = Task(source.name, settings.env_kwargs, EnvironmentSettings.of(settings))
        policy = Policy(sess, self.plan.acting, task, functools.partial(self.variables.values, sess), settings.seed)
        policy.is_training_in = lambda env: (
            self.run.is_learning and (source.is_object(env) or any(env is own for own in held))
        )
        policy.wrappers = source.wrappers
        if names_code(source.name):
            policy.default_env = source
        return policy


class _AgentState:
    """The generator and ``agent.state``. They come as functions, since an algorithm may replace either."""

    def __init__(self, rng: Callable[[], np.random.Generator], own_state: Callable[[], dict[str, Any]]) -> None:
        self._rng, self._own_state = rng, own_state

    def get_state(self) -> dict[str, Any]:
        if not isinstance(own := self._own_state(), dict):
            raise Error(f"Cannot save this {type(own).__name__}: an agent's state is a dict. Give yours another name.")
        return {"rng": self._rng().bit_generator.state, "algorithm": dict(own)}

    def set_state(self, state: Mapping[str, Any]) -> None:
        self._rng().bit_generator.state = state["rng"]
        self._own_state().update(state["algorithm"])
