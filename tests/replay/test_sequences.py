import numpy as np
import pytest

from tf1rl.replay import SequenceReplay


@pytest.mark.parametrize("seed", range(24))
def test_windows_agree_with_whole_episodes_kept_in_lists(seed):
    rng = np.random.default_rng(seed)
    n_envs, size, n_step, burn_in = *rng.integers(1, [4, 6, 4]).tolist(), int(rng.integers(4))
    keywords = {"observation_dtype": np.uint8, "frame_stack": 1 if seed % 2 else None, "n_envs": n_envs}
    replay = SequenceReplay(50, (1, 1, 1), window_size=size, burn_in=burn_in, n_step=n_step, gamma=0.5, **keywords)
    # An observation is a number that occurs once, and an action is its step's number.
    numbers = iter(range(256))
    current, episodes, steps = [next(numbers) for _ in range(n_envs)], [[] for _ in range(n_envs)], []
    for _ in range(110 // n_envs):
        rows = []
        for env in range(n_envs):
            ending = rng.choice(3, p=[0.8, 0.1, 0.1])
            rows.append((current[env], len(steps), rng.integers(9), ending == 1, ending == 2, next(numbers)))
            episodes[env].append(rows[-1])
            steps.append(episodes[env])
            current[env], episodes[env] = (next(numbers), []) if ending else (rows[-1][-1], episodes[env])
        s, *rest, next_s = map(np.array, zip(*rows, strict=True))
        replay.add(s.reshape(-1, 1, 1, 1), *rest, next_s.reshape(-1, 1, 1, 1))

    for seen, resets, action, reward, discount, bootstrap, mask in zip(*replay.sample_windows(200, rng), strict=True):
        held = [row for row in steps[action[0]] if row[1] >= len(steps) - len(replay)]
        first = [row[1] for row in held].index(action[0])
        seen, remembered = seen.ravel().tolist(), held[max(0, first - burn_in) : first + 1]
        assert set(seen) <= {row[place] for row in held for place in (0, -1)}
        assert seen[np.flatnonzero(resets)[-1] : burn_in + 1] == [row[0] for row in remembered]
        assert mask.tolist() == [first + time < len(held) for time in range(size)]
        for time in range(int(mask.sum())):
            ahead = held[first + time : first + time + n_step]
            assert (seen[burn_in + time], action[time]) == ahead[0][:2]
            assert reward[time] == sum(0.5**k * row[2] for k, row in enumerate(ahead))
            assert discount[time] == (0 if ahead[-1][3] else 0.5 ** len(ahead))
            assert seen[bootstrap[time]] == ahead[-1][-1]
