"""How often the bootstrap interval of ``tf1rl plot`` holds the true value, by the number of runs."""

import numpy as np

from tf1rl.experiments.plots.statistics import estimate

SAMPLES, AT_ONCE = 4000, 250

if __name__ == "__main__":
    rng = np.random.default_rng(0)
    for runs in (2, 3, 5, 10, 20):
        intervals = (estimate(rng.normal(size=(runs, AT_ONCE))) for _ in range(SAMPLES // AT_ONCE))
        print(f"{runs} runs: {np.mean([(low <= 0) & (high >= 0) for _, low, high in intervals]):.0%}")
