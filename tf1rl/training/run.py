"""Saving an agent's whole state in its run folder, and going on from it."""

import contextlib
import dataclasses
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from tf1rl.checkpoints.saving import writing_in
from tf1rl.errors import Error, RunFailed, abridged, notify
from tf1rl.ops.calls import Call
from tf1rl.ops.subgraphs import extract, stateful_random_ops
from tf1rl.run_folder.acting_graph import impure_ops
from tf1rl.run_folder.checkpoints import Checkpoint, RunCheckpoints, conditions
from tf1rl.run_folder.config import RunConfig
from tf1rl.run_folder.folder import RunFolder
from tf1rl.run_folder.logs import csv_log
from tf1rl.run_folder.logs.history import History
from tf1rl.system.files import shown

if TYPE_CHECKING:
    from tf1rl.agents.agent import Agent


class Run:
    """An agent's dealings with its folder. Without a folder, it only keeps the history."""

    def __init__(self, agent: "Agent", folder: RunFolder | None) -> None:
        self._agent, self._folder = agent, folder
        self.path = folder.path if folder else None
        self.history = History()
        self.is_learning = False
        self.envs_are_in_place = False
        """Whether the environments are known to be within the episodes that the agent has on record."""
        self.saved_at: tuple[int, int] | None = None
        """The steps and updates of the newest checkpoint."""
        self._is_torn = False
        self._written_config: RunConfig | None = None
        self._checkpoints: RunCheckpoints | None = None
        self._probe: Call | None = None

    @property
    def has_unsaved_work(self) -> bool:
        return (self._agent.steps, self._agent.updates) != (self.saved_at or (0, 0))

    def require_usable(self) -> None:
        if self._folder is not None:
            self._folder.require_held()
        if self._agent.sess._closed:
            raise Error("This agent is closed.")
        if self._is_torn:
            remedy = "Make it again to go on from its last checkpoint." if self.path else "Make a new one."
            raise Error(f"This agent was stopped in the middle of a step, so its state is not whole. {remedy}")

    @contextlib.contextmanager
    def changing(self) -> Iterator[None]:
        """An exception within leaves the state half changed, and such a state must never be saved."""
        try:
            yield
        except BaseException:
            self.tear()
            raise

    @contextlib.contextmanager
    def between_steps(self) -> Iterator[None]:
        """Updates from given data. Each is whole, so only a divergence spoils the state."""
        try:
            yield
        except RunFailed:
            self.tear()
            raise

    def tear(self) -> None:
        self._is_torn = True

    def resume(self) -> bool:
        agent, folder = self._agent, self._folder
        if folder is None:
            return False
        if self.is_learning:
            raise Error("An agent cannot go back to a checkpoint while it learns. Let the callback return False first.")
        if self._checkpoints is None:
            folder.claim(self.give_way)
            self._checkpoints = RunCheckpoints(folder.path, agent.replay)
        folder.require_held()
        with self.changing(), writing_in(folder.path):
            if (checkpoint := self._checkpoints.load()) is None:
                if csv_log.has_rows(folder.path):
                    raise Error(
                        f"{shown(folder.path)} holds a run's logs, but its model folder has no checkpoint to go on "
                        "from. Move that run aside with --fresh (fresh=True)."
                    )
                return False
            self._adopt(checkpoint)
            self._checkpoints.set_aside_newer(checkpoint)
            agent._close_writer()
            csv_log.cut_back_events(folder.path, checkpoint.state["events"])
        self._is_torn = False
        return True

    def describe(self) -> None:
        """Write ``config.yml`` and the acting graph, if this agent has not yet, or its settings have changed."""
        agent = self._agent
        settings = dataclasses.asdict(agent.settings)
        config = RunConfig(type(agent).__name__, agent._setup.source.name, agent._setup.preset, settings)
        if self.path is None or config == self._written_config:
            return
        with writing_in(self.path):
            config.write(self.path)
            if self._written_config is None:
                agent._acting.write(self.path)
                if impure := impure_ops(extract(agent._acting.fetches)):
                    notify(
                        f"tf1rl.load will refuse this run, as its policy does more than compute: {abridged(impure)}."
                    )
        self._written_config = config

    def save(self) -> Path:
        self.require_usable()
        assert self._checkpoints is not None and self.path is not None
        self._ready_variables()
        self.describe()
        with writing_in(self.path):
            prefix = self._checkpoints.save(self._agent.steps, self._agent._write_variables, self._get_state())
        self.saved_at = self._agent.steps, self._agent.updates
        return prefix

    def save_if_best(self, mean_return: float) -> None:
        if self._checkpoints is not None:
            self._ready_variables()
            self._checkpoints.save_if_best(self._agent.steps, self._agent._write_variables, mean_return)

    def give_way(self) -> None:
        """Get ready to leave the folder to someone else."""
        if self._folder is None or not self._folder.is_held:
            return
        if self.is_learning:
            raise Error(f"An agent in this process is still learning in {shown(self._folder.path)}.")
        if self.has_unsaved_work and not self._is_torn:
            self.save()
        with contextlib.suppress(Exception):  # a full disk has been reported by now
            self._agent._close_writer()

    def release(self) -> None:
        if self._folder is not None:
            self._folder.release()

    def _ready_variables(self) -> None:
        agent = self._agent
        for name, value in agent._variable_values().items():
            if value.dtype.kind == "f" and not np.isfinite(value).all():
                self.tear()
                raise RunFailed(f"Training diverged: {name} holds NaN or infinity. A lower learning_rate often helps.")
        initializer = agent.global_step.initializer
        agent.sess.run(initializer, {initializer.inputs[1]: agent.steps})

    def _get_state(self) -> dict[str, Any]:
        agent = self._agent
        assert self.path is not None
        if agent._writer is not None:
            agent._writer.flush()
        return {
            "steps": agent.steps,
            "updates": agent.updates,
            "rng": agent.rng.bit_generator.state,
            "envs": agent._group.get_state(),
            "loop": agent._get_loop_state(),
            "algorithm": agent.state,
            "update_logs": agent._updater.logs,
            "history": self.history.get_state(),
            "events": csv_log.event_sizes(self.path),
            "conditions": conditions(agent.settings.threads, agent.settings.xla),
            "probe": self._probe_outputs(agent._group.observations),
        }

    def _adopt(self, checkpoint: Checkpoint) -> None:
        agent, state = self._agent, checkpoint.state
        report = agent._assign(checkpoint.variables, checkpoint.prefix)
        if report.unused:
            raise Error(f"{shown(checkpoint.prefix)} was saved by another network.{report}")
        self._require_same_network(checkpoint)
        agent.steps, agent.updates = self.saved_at = state["steps"], state["updates"]
        agent.rng.bit_generator.state = state["rng"]
        agent._group.set_state(state["envs"])
        agent._set_loop_state(state["loop"])
        agent.state.update(state["algorithm"])
        agent._updater.logs = state["update_logs"]
        self.history.set_state(state["history"])
        self.envs_are_in_place = False
        if not agent.quiet:
            notify(f"resumed {shown(checkpoint.prefix.parent.parent)} at step {agent.steps:,}.")
        then, now = state["conditions"], conditions(agent.settings.threads, agent.settings.xla)
        if changes := [
            f"{key} was {then[key]} and is {now[key]}" for key in now if then.get(key, now[key]) != now[key]
        ]:
            notify(f"the run goes on whole, but its bits may differ from an unbroken one's: {'; '.join(changes)}.")

    def _require_same_network(self, checkpoint: Checkpoint) -> None:
        """Variables of the same names and shapes also fit a network whose code has been edited since."""
        then: Mapping[str, np.ndarray] = checkpoint.state["probe"]
        now = self._probe_outputs(checkpoint.state["envs"]["observations"])
        for name in then.keys() & now.keys():
            tolerance = 0.01 * np.abs(then[name], where=np.isfinite(then[name]), out=np.zeros_like(then[name])).max()
            if then[name].shape != now[name].shape or not np.allclose(then[name], now[name], 0, tolerance + 1e-4, True):
                raise Error(
                    f"With the weights of {shown(checkpoint.prefix)}, the network gives other {name} than when they "
                    "were saved, so its code has changed. Change it back, or start anew with --fresh (fresh=True)."
                )

    def _probe_outputs(self, observations: np.ndarray) -> dict[str, np.ndarray]:
        acting = self._agent._acting
        outputs = {name: tensor for name, tensor in acting.outputs.items() if tensor.dtype.is_floating}
        if self._probe is None:
            if not outputs or stateful_random_ops(extract(list(outputs.values()))):
                return {}
            self._probe = Call(self._agent.sess, list(outputs.values()), acting.inputs)
        inputs = (observations, acting.zero_state(len(observations)))[: len(acting.inputs)]
        return dict(zip(outputs, map(np.asarray, self._probe(np.random.default_rng(0), *inputs)), strict=True))
