"""Sums over time, on arrays of the shape ``[steps, envs]``."""

import numpy as np


def generalized_advantages(
    rewards: np.ndarray,
    values: np.ndarray,
    next_values: np.ndarray,
    terminated: np.ndarray,
    truncated: np.ndarray,
    gamma: float,
    gae_lambda: float,
) -> np.ndarray:
    """GAE (Schulman et al., arXiv 1506.02438). Either ending cuts the trace, but a truncation still bootstraps."""
    errors = rewards + gamma * next_values * ~terminated - values
    decays = gamma * gae_lambda * ~(terminated | truncated)
    return _running_sums(errors[::-1], decays[::-1], np.zeros(errors.shape[1]))[::-1].astype(np.float32)


def running_returns(
    rewards: np.ndarray, ended: np.ndarray, gamma: float, carried: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The discounted sum of each episode's rewards so far, and what the next rollout carries on from."""
    decays = gamma * ~np.concatenate([np.zeros_like(ended[:1]), ended[:-1]])
    returns = _running_sums(rewards, decays, carried)
    return returns, returns[-1] * ~ended[-1]


def _running_sums(terms: np.ndarray, decays: np.ndarray, start: np.ndarray) -> np.ndarray:
    """``sums[t] = terms[t] + decays[t] * sums[t - 1]``."""
    sums = np.empty(terms.shape)
    # Python's own floats: a rollout has too few environments for a NumPy call on each row to pay.
    for env, total in enumerate(start.tolist()):
        pairs = zip(terms[:, env].tolist(), decays[:, env].tolist(), strict=True)
        sums[:, env] = [total := term + decay * total for term, decay in pairs]
    return sums
