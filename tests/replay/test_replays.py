import numpy as np
import pytest
from helpers import assert_close
from scipy import stats

import tf1rl
from tf1rl.replay import PrioritizedReplay, UniformReplay
from tf1rl.replay.sum_tree import SumTree


def add(replay, observation, reward=0.0, terminated=False, truncated=False):
    replay.add([[observation]], [observation], [reward], [terminated], [truncated], [[observation + 1]])


def filled(capacity, count, **options):
    replay = PrioritizedReplay(capacity, (1,), **options)
    for number in range(count):
        add(replay, number)
    return replay


def test_hand_worked_n_step_returns():
    replay = UniformReplay(10, (1,), gamma=0.5, n_step=3)
    for number, reward in enumerate([1, 2, 4, 8, 16, 32, 64]):
        add(replay, number, reward, terminated=number == 3, truncated=number == 5)
    sample = replay.sample(200, np.random.default_rng(0))
    found = set(zip(sample.action, sample.reward, sample.discount, sample.next_observation[:, 0], strict=True))
    expected = [(3, 0.125, 3), (6, 0, 4), (8, 0, 4), (8, 0, 4), (32, 0.25, 6), (32, 0.5, 6), (64, 0.5, 7)]
    assert found == {(number, *rest) for number, rest in enumerate(expected)}


@pytest.mark.parametrize("seed", range(40))
def test_agrees_with_a_naive_replay(seed):
    rng = np.random.default_rng(seed)
    n_envs, n_step, stack = (int(rng.integers(1, 5)) for _ in range(3))
    capacity, as_frames, really_stacked = int(rng.integers(n_envs, 60)), seed % 2, seed % 8 != 7
    options = {"gamma": 0.9, "n_step": n_step, "n_envs": n_envs, "observation_dtype": np.uint8}

    def make():
        kind = PrioritizedReplay if seed % 3 == 0 else UniformReplay
        return kind(capacity, (2, stack), frame_stack=stack if as_frames else None, **options)

    def picture(earlier=None):
        frame = rng.integers(0, 256 if seed % 5 else 2, (2, 1), np.uint8)  # with few values, frames repeat by chance
        if not really_stacked:
            return rng.integers(0, 256, (2, stack), np.uint8)
        return np.repeat(frame, stack, axis=1) if earlier is None else np.hstack([earlier[:, 1:], frame])

    replay, history, observations = make(), [], [picture() for _ in range(n_envs)]
    for _ in range(80):
        step = [
            {"s": s, "a": len(history) + env, "r": rng.normal(), "terminated": rng.random() < 0.1}
            | {"truncated": rng.random() < 0.1, "next_s": picture(s)}
            for env, s in enumerate(observations)
        ]
        replay.add(*([row[key] for row in step] for key in step[0]))
        history += step
        if rng.random() < 0.05:
            step[0]["truncated"] = True
            replay.end_episode(0)
        observations = [picture() if row["terminated"] or row["truncated"] else row["next_s"] for row in step]
        if rng.random() < 0.1:
            replay, state = make(), replay.get_state()
            replay.set_state(state)

        assert n_envs <= len(replay) <= capacity if as_frames else len(replay) == min(capacity, len(history))
        sample = replay.sample(8, rng)
        for s, number, reward, discount, next_s in zip(*sample[:5], strict=True):
            assert number >= len(history) - len(replay)
            window = []
            for row in history[number::n_envs][:n_step]:
                window.append(row)
                if row["terminated"] or row["truncated"]:
                    break
            np.testing.assert_array_equal([s, next_s], [window[0]["s"], window[-1]["next_s"]])
            assert reward == pytest.approx(sum(0.9**k * row["r"] for k, row in enumerate(window)), abs=1e-5)
            assert discount == pytest.approx(0 if window[-1]["terminated"] else 0.9 ** len(window))


def test_uniform_sampling_covers_exactly_the_newest():
    replay = UniformReplay(5, (1,))
    for number in range(13):
        add(replay, number)
    counts = np.bincount(replay.sample(20_000, np.random.default_rng(0)).action)
    assert not counts[:8].any()
    assert stats.chisquare(counts[8:]).pvalue > 0.001


@pytest.mark.parametrize("capacity", [1, 3, 5, 33, 1000, 1025])
def test_frequencies_follow_the_priorities_up_to_the_last_slot(capacity):
    rng = np.random.default_rng(capacity)
    replay, errors = filled(capacity, capacity + 2, alpha=0.7, epsilon=0), rng.uniform(-3, 3, capacity)
    replay.sample(1, rng)
    replay.update_priorities(np.arange(capacity), errors)
    sample = replay.sample(100_000, rng, beta=0.5)
    chances = np.abs(errors) ** 0.7 / (np.abs(errors) ** 0.7).sum()
    # Each equal share of the total is drawn from once, so a count is off by at most one at each end.
    np.testing.assert_allclose(np.bincount(sample.slot, minlength=capacity), 100_000 * chances, atol=2)
    weights = (capacity * chances[sample.slot]) ** -0.5
    assert_close(sample.weight, weights / weights.max())


def test_a_new_transition_gets_the_highest_priority_so_far():
    rng, replay = np.random.default_rng(0), filled(10, 2, alpha=1, epsilon=0)
    replay.sample(1, rng)
    replay.update_priorities(np.array([0, 1]), np.array([4.0, 2.0]))
    add(replay, 2)
    np.testing.assert_allclose(np.bincount(replay.sample(1000, rng).slot), [400, 200, 400], atol=2)


@pytest.mark.parametrize("seed", range(10))
def test_the_tree_agrees_with_a_running_sum(seed):
    rng = np.random.default_rng(seed)
    size = int(rng.integers(1, [1000, 3000, 70_000][seed % 3]))
    tree, weights = SumTree(size), np.zeros(size)
    for _ in range(20):
        indices = rng.choice(size, min(size, 50), replace=False)
        weights[indices] = rng.random(len(indices)) * np.append(True, rng.random(len(indices) - 1) < 0.7)
        tree.set(indices, weights[indices])
        fractions = rng.random(100)
        np.testing.assert_array_equal(tree.find(fractions), weights.cumsum().searchsorted(fractions * weights.sum()))
        assert tree.find(np.array([0, np.nextafter(1, 0)])).tolist() == np.flatnonzero(weights)[[0, -1]].tolist()


def test_atari_transitions_take_about_seven_kilobytes():
    rng = np.random.default_rng(0)
    replay = UniformReplay(2000, (84, 84, 4), observation_dtype=np.uint8, frame_stack=4)
    observation = np.zeros((1, 84, 84, 4), np.uint8)
    for _ in range(2500):
        following = np.concatenate([observation[..., 1:], rng.integers(0, 256, (1, 84, 84, 1), np.uint8)], axis=-1)
        replay.add(observation, [0], [0], [False], [False], following)
        observation = following
    replay.sample(32, rng)
    rings = [replay.get_state()[name] for name in ("rows", "frames")]
    assert sum(column.nbytes for ring in rings for column in ring.columns.values()) == replay.nbytes
    assert len(replay) == 2000
    assert replay.nbytes / len(replay) < 7500


def test_mistakes():
    with pytest.raises(tf1rl.Error, match=r"needs [\d,.]+ GB, but there is only"):
        UniformReplay(10**13, (4,))
    with pytest.raises(tf1rl.Error, match="empty"):
        UniformReplay(10, (4,)).sample(1, np.random.default_rng(0))
