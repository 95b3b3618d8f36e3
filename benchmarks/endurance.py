"""Train for ten times the default steps, and print the speed, memory and graph size in each tenth."""

import argparse
import tempfile
import time
from typing import Any

import psutil

from tf1rl.agents.registry import ALGORITHMS, find_algorithm

PARTS = 10


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("algorithm", choices=ALGORITHMS)
    algorithm = find_algorithm(parser.parse_args().algorithm)

    with tempfile.TemporaryDirectory() as folder, algorithm(save_path=folder, quiet=True) as agent:
        part, started = agent.settings.steps, time.perf_counter()

        def report(agent: Any) -> None:
            nonlocal started
            if agent.steps % part < agent.settings.n_envs:
                speed, memory = part / (time.perf_counter() - started), psutil.Process().memory_info().rss / 1e6
                ops = len(agent.graph.get_operations())
                print(f"{agent.steps:>10,} steps {speed:>8,.0f} steps/s {memory:>7.1f} MB {ops:>6} ops", flush=True)
                started = time.perf_counter()

        agent.learn(PARTS * part, report)


if __name__ == "__main__":
    main()
