"""``gym.envs.algorithmic``: a head reads a tape or a grid, and the agent writes the answer symbol by symbol."""

from typing import Any, ClassVar

from tf1rl.compat.gym import core, spaces
from tf1rl.compat.gym.utils import seeding

_LONGEST_MINIMUM = 30


class AlgorithmicEnv(core.Env):
    """Inputs grow once the ``last`` episodes were nearly perfect. As in gym, all instances share that progress."""

    metadata = {"render.modes": ["human", "ansi"]}  # noqa: RUF012
    MIN_REWARD_SHORTFALL_FOR_PROMOTION = -1.0
    MOVEMENTS: ClassVar[list[str]]
    READ_HEAD_START: Any
    min_length: ClassVar[int]
    reward_shortfalls: ClassVar[list[float]]
    last = 10
    target: list[int]

    def __init__(self, base: int = 10, chars: bool = False, starting_min_length: int = 2) -> None:
        self.base, self.charmap = base, [*(chr(ord("A") + i) if chars else str(i) for i in range(base)), " "]
        AlgorithmicEnv.min_length, AlgorithmicEnv.reward_shortfalls = starting_min_length, []
        self.action_space = spaces.Tuple([spaces.Discrete(n) for n in (len(self.MOVEMENTS), 2, base)])
        self.observation_space = spaces.Discrete(base + 1)  # the last symbol is a blank
        self.episode_total_reward: Any = None
        self.seed()
        self.reset()

    def generate_input_data(self, size: int) -> list[Any]:
        raise NotImplementedError(f"{type(self).__name__} has no generate_input_data.")

    def target_from_input_data(self, input_data: list[Any]) -> list[int]:
        raise NotImplementedError(f"{type(self).__name__} has no target_from_input_data.")

    @property
    def input_width(self) -> int:
        return len(self.input_data)

    @property
    def time_limit(self) -> int:
        return self.input_width + len(self.target) + 4

    def seed(self, seed: int | None = None) -> list[int]:
        self.np_random, seed = seeding.np_random(seed)
        return [seed]

    def reset(self) -> int:
        if self.episode_total_reward is not None:
            self._check_levelup()
        self.read_head_position, self.write_head_position = self.READ_HEAD_START, 0
        self.time, self.episode_total_reward = 0, 0.0
        self.input_data = self.generate_input_data(AlgorithmicEnv.min_length + self.np_random.randint(3))
        self.target = self.target_from_input_data(self.input_data)
        return self._get_obs()

    def step(self, action: Any) -> tuple[int, float, bool, dict[str, Any]]:
        assert action in self.action_space, f"{action!r} is not in {self.action_space}."
        (movement, writes, symbol), reward, done = action, 0.0, False
        if writes:
            is_right = self.target[self.write_head_position :][:1] == [symbol]
            self.write_head_position += 1
            reward, done = 1.0 if is_right else -0.5, not is_right or self.write_head_position >= len(self.target)
        self._move(movement)
        self.time += 1
        if self.time > self.time_limit:
            reward, done = -1.0, True
        self.episode_total_reward += reward
        return self._get_obs(), reward, done, {}

    def render(self, mode: str = "human") -> str | None:
        text = (
            f"Input:  {self.input_data}, read at {self.read_head_position}\nTarget: {self.target}\n"
            f"Output: {self.write_head_position} symbols, for a return of {self.episode_total_reward}\n"
        )
        return text if mode == "ansi" else print(text)

    def _check_levelup(self) -> None:
        recent = [*AlgorithmicEnv.reward_shortfalls, self.episode_total_reward - len(self.target)][-self.last :]
        has_passed = len(recent) == self.last and min(recent) >= self.MIN_REWARD_SHORTFALL_FOR_PROMOTION
        if has_passed and AlgorithmicEnv.min_length < _LONGEST_MINIMUM:
            AlgorithmicEnv.min_length, recent = AlgorithmicEnv.min_length + 1, []
        AlgorithmicEnv.reward_shortfalls = recent

    def _move(self, movement: int) -> None:
        raise NotImplementedError

    def _get_obs(self) -> int:
        raise NotImplementedError


class TapeAlgorithmicEnv(AlgorithmicEnv):
    MOVEMENTS: ClassVar[list[str]] = ["left", "right"]
    READ_HEAD_START = 0

    def generate_input_data(self, size: int) -> list[Any]:
        return self.np_random.randint(self.base, size=size).tolist()

    def _move(self, movement: int) -> None:
        self.read_head_position += (-1, 1)[movement]

    def _get_obs(self) -> int:
        return (
            self.input_data[self.read_head_position] if 0 <= self.read_head_position < self.input_width else self.base
        )


class GridAlgorithmicEnv(AlgorithmicEnv):
    MOVEMENTS: ClassVar[list[str]] = ["left", "right", "up", "down"]
    READ_HEAD_START = 0, 0

    def __init__(self, rows: int, *arguments: Any, **keywords: Any) -> None:
        self.rows = rows
        super().__init__(*arguments, **keywords)

    def generate_input_data(self, size: int) -> list[Any]:
        return self.np_random.randint(self.base, size=(size, self.rows)).tolist()

    def _move(self, movement: int) -> None:
        column, row = self.read_head_position
        self.read_head_position = column + (-1, 1, 0, 0)[movement], row + (0, 0, -1, 1)[movement]

    def _get_obs(self) -> int:
        column, row = self.read_head_position
        return self.input_data[column][row] if 0 <= column < self.input_width and 0 <= row < self.rows else self.base


class CopyEnv(TapeAlgorithmicEnv):
    def __init__(self, base: int = 5, chars: bool = True) -> None:
        super().__init__(base, chars)

    def target_from_input_data(self, input_data: list[Any]) -> list[int]:
        return input_data


class RepeatCopyEnv(CopyEnv):
    MIN_REWARD_SHORTFALL_FOR_PROMOTION, last = -0.1, 50

    def target_from_input_data(self, input_data: list[Any]) -> list[int]:
        return [*input_data, *input_data[::-1], *input_data]


class ReverseEnv(TapeAlgorithmicEnv):
    MIN_REWARD_SHORTFALL_FOR_PROMOTION, last = -0.1, 50

    def __init__(self, base: int = 2) -> None:
        super().__init__(base, True, 1)

    def target_from_input_data(self, input_data: list[Any]) -> list[int]:
        return input_data[::-1]


class DuplicatedInputEnv(TapeAlgorithmicEnv):
    def __init__(self, duplication: int = 2, base: int = 5) -> None:
        self.duplication = duplication
        super().__init__(base, True)

    def generate_input_data(self, size: int) -> list[Any]:
        symbols = super().generate_input_data(max(size // self.duplication, 1))
        return [symbol for symbol in symbols for _ in range(self.duplication)]

    def target_from_input_data(self, input_data: list[Any]) -> list[int]:
        return input_data[:: self.duplication]


class ReversedAdditionEnv(GridAlgorithmicEnv):
    def __init__(self, rows: int = 2, base: int = 3) -> None:
        super().__init__(rows, base)

    @property
    def time_limit(self) -> int:
        return 2 * self.input_width + 4

    def target_from_input_data(self, input_data: list[Any]) -> list[int]:
        digits, carry = [], 0
        for column in input_data:
            carry, digit = divmod(carry + sum(column), self.base)
            digits.append(digit)
        return [*digits, carry] if carry else digits
