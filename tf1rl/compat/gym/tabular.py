"""``gym.envs.toy_text.discrete``, the parent of users' own grid worlds."""

from typing import Any

import numpy as np

from tf1rl.compat.gym import core, spaces, utils


def categorical_sample(prob_n: Any, np_random: Any) -> int:
    return int(np.argmax(np.cumsum(prob_n) > np_random.random()))


class DiscreteEnv(core.Env):
    """``P[state][action]`` lists ``(probability, next_state, reward, done)``. ``isd`` is the start distribution."""

    def __init__(self, nS: int, nA: int, P: Any, isd: Any) -> None:
        self.nS, self.nA, self.P, self.isd = nS, nA, P, isd
        self.observation_space, self.action_space = spaces.Discrete(nS), spaces.Discrete(nA)
        self.seed()
        DiscreteEnv.reset(self)

    def seed(self, seed: int | None = None) -> list[int]:
        self.np_random, seed = utils.np_random(seed)
        return [seed]

    def reset(self) -> int:
        self.s, self.lastaction = categorical_sample(self.isd, self.np_random), None
        return self.s

    def step(self, action: Any) -> tuple[Any, Any, Any, dict[str, Any]]:
        outcomes = self.P[self.s][action]
        chosen = categorical_sample([outcome[0] for outcome in outcomes], self.np_random)
        (probability, self.s, reward, done), self.lastaction = outcomes[chosen], action
        return self.s, reward, done, {"prob": probability}
