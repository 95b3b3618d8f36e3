"""Playing whole episodes, to score a policy."""

import functools
import statistics
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from gymnasium import spaces

from tf1rl.envs.atari import AtariSettings
from tf1rl.envs.boundary import CheckedEnv
from tf1rl.envs.making import Env, EnvLike, EnvSource
from tf1rl.envs.spaces import Space, difference
from tf1rl.errors import Error, RunFailed, notify
from tf1rl.play.inference import Act, Policy
from tf1rl.system.settings import read_count

ENVS_AT_ONCE = 10
LONGEST_UNLIMITED_EPISODE = 27_000  # the half hour at which the Atari papers stop a game


@dataclass(frozen=True)
class Evaluation:
    """Each episode's undiscounted, unclipped return, and its length."""

    returns: tuple[float, ...]
    lengths: tuple[int, ...]

    @property
    def episodes(self) -> int:
        """How many were played."""
        return len(self.returns)

    @property
    def mean_return(self) -> float:
        """The score."""
        return statistics.fmean(self.returns)

    @property
    def std_return(self) -> float:
        """The deviation over the episodes."""
        return float(np.std(self.returns))

    def __str__(self) -> str:
        episodes = f"{self.episodes} episode" + "s" * (self.episodes != 1)
        return f"{self.mean_return:.1f} +/- {self.std_return:.1f} over {episodes}"


def evaluate(
    policy: Any, env: EnvLike | None = None, episodes: int = 20, seed: int = 0, deterministic: bool = True
) -> Evaluation:
    """Score an agent, a loaded policy or anything else with ``get_action``. Episode ``i`` has the seed ``seed + i``.

    ``env`` is an id, an environment or a factory, and by default the one that the policy was trained on.
    """
    episodes, seed = read_count("episodes", episodes, least=1, most=1_000_000), read_count("seed", seed, least=0)
    if isinstance(getattr(policy, "policy", None), Policy):
        policy = policy.policy
    make: Callable[[], Env]
    if isinstance(policy, Policy):
        # Playing there from a callback would cut into the training episode.
        source = policy.env_source(None if policy.is_training_in(env) else env)
        make = functools.partial(policy.make_env, source)
    elif env is None:
        raise Error("evaluate needs an environment for this policy.")
    else:
        source = EnvSource(env)
        make = functools.partial(source.make, AtariSettings())
    envs = []
    try:
        is_ours = isinstance(policy, Policy)
        # A user's own environment may be costly, or allow only one of itself, and their policy may keep one state.
        is_alone = not source.is_bundled or (not is_ours and hasattr(policy, "reset_state"))
        for _ in range(1 if is_alone else min(episodes, ENVS_AT_ONCE)):
            envs.append(make())
        if is_ours:
            _mention_other_bounds(policy.action_space, envs[0].action_space)
        act = policy.seeded(deterministic, seed, envs[0]) if is_ours else _batched(policy, deterministic)
        evaluation = play(act, envs, episodes, seed)
    finally:
        for made in envs:
            source.close(made)
    assert evaluation is not None
    return evaluation


def play(
    act: Act, envs: Sequence[Env], episodes: int, seed: int, should_stop: Callable[[], object] = lambda: False
) -> Evaluation | None:
    """Share the episodes out among the environments. Returns None if told to stop."""
    returns, lengths = [0.0] * episodes, [0] * episodes
    # A shorter limit is left to the environment, since its spec does not follow a change.
    limit = max(getattr(envs[0].spec, "max_episode_steps", None) or 0, LONGEST_UNLIMITED_EPISODE)
    waiting = iter(range(episodes))
    playing: dict[int, tuple[CheckedEnv, Any]] = {}
    cut_short = 0

    def begin(env: CheckedEnv) -> None:
        if (episode := next(waiting, None)) is not None:
            playing[episode] = env, env.reset(seed + episode)

    for made in envs:
        begin(CheckedEnv(made, made.observation_space, lambda: "in an evaluation"))
    while playing:
        if should_stop():
            return None
        actions = act([observation for _, observation in playing.values()], list(playing))
        if isinstance(actions, np.ndarray) and actions.dtype.kind == "f" and np.isnan(actions).any():
            raise RunFailed("The policy gave an action that holds NaN. Its weights may have diverged in training.")
        for (episode, (env, _)), action in zip(list(playing.items()), actions, strict=True):
            observation, reward, terminated, truncated, _ = env.step(action)
            returns[episode] += reward
            lengths[episode] += 1
            playing[episode] = env, observation
            if terminated or truncated or lengths[episode] >= limit:
                cut_short += not (terminated or truncated)
                del playing[episode]
                begin(env)
    if cut_short:
        notify(f"{cut_short} of {episodes} episodes had not ended after {limit:,} steps, and were scored there.")
    return Evaluation(tuple(returns), tuple(lengths))


def _mention_other_bounds(own: Space, given: Space) -> None:
    has_bounds = isinstance(own, spaces.Box) and own.is_bounded() and own.shape == given.shape
    if has_bounds and (change := difference(own, given, with_bounds=True)):
        notify(f"the policy's actions are clipped here, and not rescaled: {change}.")


def _batched(policy: Any, deterministic: bool) -> Act:
    in_play: list[int] = []

    def act(observations: list[Any], episodes: list[int]) -> Any:
        if episodes != in_play and hasattr(policy, "reset_state"):
            policy.reset_state()
            in_play[:] = episodes
        is_nested = isinstance(observations[0], Mapping | tuple)
        return policy.get_action(observations if is_nested else np.asarray(observations), deterministic=deterministic)

    return act
