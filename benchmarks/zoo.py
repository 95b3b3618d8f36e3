"""Play agents of araffin/rl-baselines-zoo, and print their returns beside those in its benchmark.md."""

import argparse
import re
from pathlib import Path

import tf1rl

EPISODES = 20
TASKS = ("Acrobot-v1", "CartPole-v1", "LunarLander-v2", "LunarLanderContinuous-v2", "MountainCar-v0", "Pendulum-v0")
SAMPLED = ("a2c", "acer", "acktr", "ppo2", "trpo")  # as in the zoo's own benchmark


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("zoo", type=Path, help="a clone of the zoo")
    zoo = parser.parse_args().zoo
    published = re.findall(r"^\|\s*(\w+)\s*\|\s*([\w-]+)\s*\|\s*(-?[\d.]+)", (zoo / "benchmark.md").read_text(), re.M)
    for algorithm, task, score in published:
        if task in TASKS:
            policy = tf1rl.load(zoo / "trained_agents" / algorithm / task)
            today = tf1rl.evaluate(policy, episodes=EPISODES, deterministic=algorithm not in SAMPLED).mean_return
            print(f"{algorithm} {task} {today:.0f} ({float(score):.0f})", flush=True)


if __name__ == "__main__":
    main()
