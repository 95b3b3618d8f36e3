"""``Agent.learn``: the steps, and between them the logs, evaluations, saves and progress."""

import contextlib
import math
import re
import statistics
import time
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
import tensorflow.compat.v1 as tf

from tf1rl.checkpoints.saving import writing_in
from tf1rl.envs.making import Env
from tf1rl.errors import Error, RunFailed, notify
from tf1rl.layout import CURVE_FILE
from tf1rl.play.evaluation import ENVS_AT_ONCE, play
from tf1rl.run_folder.logs.curve import draw_curve
from tf1rl.run_folder.logs.keys import EVAL_LENGTH_KEY, EVAL_RETURN_KEY, STEPS_KEY
from tf1rl.system.files import shown
from tf1rl.system.machine import in_units
from tf1rl.system.settings import declared
from tf1rl.training.interrupts import HeldSignals
from tf1rl.training.progress import ProgressDisplay
from tf1rl.training.run import Run

if TYPE_CHECKING:
    from tf1rl.agents.agent import Agent

Callback = Callable[[Any], object]

_SECONDS_BETWEEN_SAVES, _SECONDS_BETWEEN_SHOWS = 60.0, 0.25
# Far from the seeds that `evaluate` uses by default, so that best/ is not chosen on the episodes that later score it.
_EVALUATION_SEED = 1_000_000
_FAILED_ASSERTION = re.compile(r"assertion failed: \[(.*)\]")


class Learner:
    def __init__(self, agent: "Agent", run: Run) -> None:
        self._agent, self._run = agent, run
        self._evaluation_envs: list[Env] = []

    def learn(self, steps: int | None, callback: Callback | None) -> None:
        agent, run, settings = self._agent, self._run, self._agent.settings
        run.require_usable()
        if run.is_learning:
            raise Error("This agent is already learning.")
        steps = settings.steps if steps is None else declared(type(settings))["steps"].read(steps)
        if agent.steps >= steps and not self._is_report_due():
            run.describe()
            if run.path is not None and not (run.path / CURVE_FILE).exists():  # it was killed on its last step
                with self._recording():
                    self._wrap_up()
            notify(f"nothing left to do: the run has made {agent.steps:,} steps. Ask for more steps to extend it.")
            return
        settings.steps, settings.horizon = steps, settings.horizon or steps
        agent.initialized = True
        self._announce()
        with HeldSignals() as signals, self._learning():
            run.describe()
            with self._recording():
                self._enter_environments()
                if run.saved_at is None:
                    self._save()  # so that a run with logs always has a checkpoint
                with ProgressDisplay(agent.steps, steps, agent.quiet) as display:
                    self._loop(steps, callback, signals, display)
                self._finish(was_stopped=signals.received is not None)

    def close(self) -> None:
        while self._evaluation_envs:
            self._agent._setup.source.close(self._evaluation_envs.pop())

    def _loop(self, steps: int, callback: Callback | None, signals: HeldSignals, display: ProgressDisplay) -> None:
        agent, run, settings = self._agent, self._run, self._agent.settings
        advance, finished, clock = agent._advance, agent._group.finished, time.monotonic
        next_report = self._report_if_due(signals)
        next_save = _next_multiple(agent.steps, settings.save_every)
        shown_at = saved_at = clock()
        while agent.steps < steps and signals.received is None:
            try:
                advance()
            except BaseException as error:
                run.tear()
                if isinstance(error, tf.errors.OpError) and (failed := _FAILED_ASSERTION.search(error.message)):
                    raise RunFailed(f"A check in the graph failed: {failed[1]}") from None
                raise
            if finished:
                self._record_episodes()
            if agent.steps >= next_report:
                next_report = self._report_if_due(signals)
            if (now := clock()) - shown_at > _SECONDS_BETWEEN_SHOWS:
                shown_at = now
                display.show(agent.steps, run.history.recent_return)
                if settings.save_every is None and now - saved_at > _SECONDS_BETWEEN_SAVES:
                    next_save = agent.steps
            if callback is not None and _says_stop(self._saving_on_failure(callback, agent)):
                break
            if next_save <= agent.steps < steps:  # the last step is saved anyway
                self._save()
                next_save, saved_at = _next_multiple(agent.steps, settings.save_every), clock()
        display.show(agent.steps, run.history.recent_return)

    def _saving_on_failure(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """Run someone else's code between two steps, where nothing need be lost if it raises."""
        try:
            return function(*arguments)
        except BaseException:
            self._save()
            raise

    def _is_report_due(self) -> bool:
        return self._agent.steps >= min(self._next_report())

    def _next_report(self) -> tuple[float, float]:
        return reports_due_at(self._agent.settings, self._run.history.reported_steps)

    def _report_if_due(self, signals: HeldSignals) -> float:
        """Evaluate and log as far as is due, and return the step of the next report.

        A signal cuts an evaluation short. Its report then stays due, and the resumed run makes it.
        """
        agent, settings = self._agent, self._agent.settings
        if not self._is_report_due():
            return min(self._next_report())
        values = {}
        if agent.steps >= self._next_report()[1]:
            act = agent.policy.seeded(deterministic=not settings.eval_stochastic, seed=0, env=self._evaluation_envs[0])
            episodes = self._evaluation_envs, settings.eval_episodes, _EVALUATION_SEED
            result = self._saving_on_failure(play, act, *episodes, lambda: signals.received)
            if result is None:
                return agent.steps
            self._run.save_if_best(result.mean_return)
            values = {EVAL_RETURN_KEY: result.mean_return, EVAL_LENGTH_KEY: statistics.fmean(result.lengths)}
        row = self._add_row(values)
        self._run.history.reported_steps = agent.steps
        if self._run.path is not None:
            scalars = [tf.Summary.Value(tag=key, simple_value=value) for key, value in row.items() if key != STEPS_KEY]
            with writing_in(self._run.path):
                agent.writer.add_summary(tf.Summary(value=scalars), agent.steps)
        return min(self._next_report())

    def _add_row(self, values: dict[str, float]) -> dict[str, float]:
        agent = self._agent
        training = {
            f"train/{name}": value for name, value in {"n_updates": agent.updates, **agent._update_logs()}.items()
        }
        return self._run.history.add_row(agent.steps, {**agent._logs(), **training, **values})

    def _record_episodes(self) -> None:
        for episode in self._agent._group.finished:
            self._run.history.add_episode(episode.reward, episode.length)
        self._agent._group.finished.clear()

    def _enter_environments(self) -> None:
        agent, run, settings, source = self._agent, self._run, self._agent.settings, self._agent._setup.source
        wanted = min(settings.eval_episodes, ENVS_AT_ONCE if source.is_bundled else 1) if settings.eval_every else 0
        while len(self._evaluation_envs) < wanted:
            self._evaluation_envs.append(source.make(settings, settings.env_kwargs))
        with run.changing():
            if not agent._group.has_started:
                agent._group.start()
            elif not run.envs_are_in_place:
                reasons = agent._group.reenter_episodes(settings.replay_episodes)
                for env in reasons:
                    agent._end_episode(env)
                self._record_episodes()
                if reasons:
                    notify(
                        f"in {len(reasons)} of {settings.n_envs} environments the open episode cannot be replayed "
                        f"({next(iter(reasons.values()))}), so it is closed as truncated. Everything else is intact, "
                        "but the run is no longer exactly an unbroken one."
                    )
        # Between two calls of learn, a user may play with an environment that they hold too.
        run.envs_are_in_place = source.is_named

    def _save(self) -> None:
        if self._run.path is not None:
            self._run.save()

    def _recording(self) -> contextlib.AbstractContextManager[None]:
        agent, run = self._agent, self._run
        keys = [*agent._logs(), "train/n_updates", *(f"train/{name}" for name in agent._updater.log_names)]
        return run.history.recording(run.path, agent._setup.source.name, keys, agent.steps)

    def _wrap_up(self) -> None:
        agent, run = self._agent, self._run
        # This row lies past the checkpoint's mark, so a run that goes on drops it, as if it had never stopped.
        if run.history.reported_steps < agent.steps:
            self._add_row({})
        if run.path is not None:
            title = f"{type(agent).__name__} on {agent._setup.source.name}, seed {agent.settings.seed}"
            with writing_in(run.path):
                draw_curve(run.path, title)

    def _finish(self, was_stopped: bool) -> None:
        agent, run = self._agent, self._run
        if run.path is not None:
            with contextlib.suppress(OSError):  # the curve comes last, so its absence shows an end that was cut short
                (run.path / CURVE_FILE).unlink()
        self._save()
        self._wrap_up()
        if was_stopped:
            where = f"and saved. The same command goes on from {shown(run.path)}" if run.path else "without a save_path"
            notify(f"stopped at step {agent.steps:,} {where}.")
        elif not agent.updates and not agent.quiet:
            notify(f"{agent.steps:,} steps were too few for a first update, so the policy is still untrained.")

    def _announce(self) -> None:
        agent, settings = self._agent, self._agent.settings
        if settings.final_learning_rate is not None and settings.horizon and settings.steps > settings.horizon:
            notify(
                f"this run's schedules end at step {settings.horizon:,}, its horizon. "
                f"From there on the learning rate stays at {settings.final_learning_rate:g}."
            )
        if not agent.quiet:
            facts = [f"preset {agent._setup.preset or 'none'}", f"seed {settings.seed}"]
            if agent.replay is not None:
                facts.append(f"replay of up to {in_units(agent.replay.nbytes)}")
            notify(f"training {type(agent).__name__} on {agent._setup.source.name} ({', '.join(facts)}).")

    @contextlib.contextmanager
    def _learning(self) -> Iterator[None]:
        run = self._run
        run.is_learning = True
        try:
            yield
        except BaseException as error:
            if run.path is not None and run.has_unsaved_work:
                run.tear()  # the logs are closed by now, without the rows that a later save would count on
            if isinstance(error, RunFailed) and run.saved_at is not None:
                error.args = (f"{error} The last good checkpoint is at step {run.saved_at[0]:,}.",)
            raise
        finally:
            run.is_learning = False


def reports_due_at(settings: Any, reported_steps: int) -> tuple[float, float]:
    """The steps at which the next row of the logs and the next evaluation are due."""
    return _next_multiple(reported_steps, settings.log_every), _next_multiple(reported_steps, settings.eval_every)


def _next_multiple(steps: int, period: int | None) -> float:
    return (steps // period + 1) * period if period else math.inf


def _says_stop(verdict: object) -> bool:
    return isinstance(verdict, bool | np.bool_) and not verdict
