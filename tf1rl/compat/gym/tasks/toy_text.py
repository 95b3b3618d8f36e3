"""``gym.envs.toy_text``."""

from typing import Any

import numpy as np
from gymnasium.envs import toy_text as new

from tf1rl.compat.gym import core, spaces
from tf1rl.compat.gym.bundled import BundledClass
from tf1rl.compat.gym.utils import seeding

_Step = tuple[Any, Any, bool, dict[str, Any]]


class _Blackjack(new.BlackjackEnv):
    def reset(self, seed: Any = None, options: Any = None) -> Any:
        """Gymnasium's also draws the suit that it shows, which would shift the random numbers."""
        self.dealer, self.player = (new.blackjack.draw_hand(self.np_random) for _ in range(2))
        self.dealer_top_card_suit, self.dealer_top_card_value_str = "S", "A23456789J"[self.dealer[0] - 1]
        return self._get_obs(), {}

    def _get_obs(self) -> Any:
        own_sum, shown_card, has_usable_ace = super()._get_obs()  # type: ignore[no-untyped-call]
        return own_sum, shown_card, bool(has_usable_ace)


class _Taxi(new.TaxiEnv):
    def step(self, a: Any) -> Any:
        *outcome, info = super().step(a)  # type: ignore[no-untyped-call]
        return *outcome, {"prob": info["prob"]}


class BlackjackEnv(BundledClass, of=_Blackjack):
    pass


class CliffWalkingEnv(BundledClass, of=new.CliffWalkingEnv):
    pass


class FrozenLakeEnv(BundledClass, of=new.FrozenLakeEnv):
    pass


class TaxiEnv(BundledClass, of=_Taxi):
    pass


class _Toy(core.Env):
    """A task that Gymnasium has dropped."""

    def __init__(self, observation_space: Any, action_space: Any) -> None:
        self.observation_space, self.action_space = observation_space, action_space
        self.seed()
        self.reset()

    def seed(self, seed: int | None = None) -> list[int]:
        self.np_random, seed = seeding.np_random(seed)
        return [seed]

    def _check(self, action: Any) -> None:
        assert action in self.action_space, f"{action!r} is not in {self.action_space}."


class NChainEnv(_Toy):
    """Action 0 goes along a chain, whose end pays well. Action 1 goes back to the start, and pays a little."""

    def __init__(self, n: int = 5, slip: float = 0.2, small: float = 2, large: float = 10) -> None:
        self.n, self.slip, self.small, self.large = n, slip, small, large
        super().__init__(spaces.Discrete(n), spaces.Discrete(2))

    def reset(self) -> int:
        self.state = 0
        return 0

    def step(self, action: int) -> _Step:
        self._check(action)
        goes_back = bool(action) != (self.np_random.rand() < self.slip)
        reward = self.small if goes_back else self.large * (self.state == self.n - 1)
        self.state = 0 if goes_back else min(self.state + 1, self.n - 1)
        return self.state, reward, False, {}


class RouletteEnv(_Toy):
    """An action bets on zero, or on its own parity. The last one leaves the table."""

    def __init__(self, spots: int = 37) -> None:
        self.n = spots + 1
        super().__init__(spaces.Discrete(1), spaces.Discrete(self.n))

    def reset(self) -> int:
        return 0

    def step(self, action: int) -> _Step:
        self._check(action)
        if action == self.n - 1:
            return 0, 0, True, {}
        spot = self.np_random.randint(self.n - 1)
        has_won = (spot - action) % 2 == 0 if spot and action else spot == action
        return 0, (1.0 if spot else self.n - 2.0) if has_won else -1.0, False, {}


class KellyCoinflipEnv(_Toy):
    """An action bets so many cents on a biased coin. The last step pays what is left."""

    def __init__(
        self, initial_wealth: float = 25.0, edge: float = 0.6, max_wealth: float = 250.0, max_rounds: int = 300
    ) -> None:
        self.initial_wealth, self.edge, self.max_wealth, self.max_rounds = initial_wealth, edge, max_wealth, max_rounds
        self.reward_range = 0, max_wealth
        observed = spaces.Tuple([spaces.Box(0, max_wealth, (1,)), spaces.Discrete(max_rounds + 1)])
        super().__init__(observed, spaces.Discrete(int(100 * max_wealth)))

    def reset(self) -> Any:
        self.wealth, self.rounds = self.initial_wealth, self.max_rounds
        return np.array([self.wealth]), self.rounds

    def step(self, action: int) -> _Step:
        winnings = min(action / 100, self.wealth) * flip(self.edge, self.np_random)
        self.wealth, self.rounds = min(self.wealth + winnings, self.max_wealth), self.rounds - 1
        done = not (0.01 <= self.wealth < self.max_wealth and self.rounds)
        return (np.array([self.wealth]), self.rounds), self.wealth if done else 0.0, done, {}


def flip(edge: float, np_random: Any) -> int:
    return 1 if np_random.uniform() < edge else -1


class _Guessing(_Toy):
    """It observes 1, 2 or 3 for a guess that is too low, right or too high."""

    range, guess_max = 1000, 200
    bounds: int

    def __init__(self) -> None:
        super().__init__(spaces.Discrete(4), spaces.Box(-self.bounds, self.bounds, (1,)))

    def reset(self) -> int:
        self.number, self.guess_count, self.observation = self.np_random.uniform(-self.range, self.range), 0, 0
        return 0

    def step(self, action: Any) -> _Step:
        self._check(action)
        guess, self.guess_count = float(action[0]), self.guess_count + 1
        self.observation, (reward, has_won) = 1 + (guess >= self.number) + (guess > self.number), self._judged(guess)
        info = {"number": self.number, "guesses": self.guess_count}
        return self.observation, reward, has_won or self.guess_count >= self.guess_max, info

    def _judged(self, guess: float) -> tuple[float, bool]:
        raise NotImplementedError


class GuessingGame(_Guessing):
    bounds = 10_000

    def _judged(self, guess: float) -> tuple[float, bool]:
        is_close = abs(guess - self.number) < self.range / 100
        return int(is_close), is_close


class HotterColder(_Guessing):
    bounds = 2000

    def _judged(self, guess: float) -> tuple[float, bool]:
        lower, higher = sorted((guess + self.bounds, self.number + self.bounds))
        return (lower / higher) ** 2, False
