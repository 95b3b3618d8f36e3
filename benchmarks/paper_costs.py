"""Steps a second on one core for the paper presets that are too long to run whole: their ``speed``."""

import time

from tf1rl.agents.registry import find_algorithm
from tf1rl.experiments.papers.presets import Paper, all_papers

WARM_UP, TIMED = 1024, 1024  # each is one rollout of PPO on Atari


def steps_a_second(paper: Paper) -> float:
    task = paper.tasks[0]
    settings = paper.settings_on(task, paper.steps) | {"eval_every": 0, "threads": 1, "env_workers": 0}
    if "buffer_size" in settings:  # so that the warm-up includes the first updates, which compile
        settings |= {"learning_starts": WARM_UP - 100, "random_steps": 0, "buffer_size": WARM_UP + TIMED}
    with find_algorithm(paper.algorithm)(task.env, preset=None, quiet=True, **settings) as agent:
        first_step, started = agent.learn(WARM_UP).steps, time.perf_counter()
        return (agent.learn(first_step + TIMED).steps - first_step) / (time.perf_counter() - started)


def main() -> None:
    for name, paper in all_papers().items():
        if name.endswith("atari") or name == "sac-mujoco":
            print(f"{name:20}{steps_a_second(paper):6.0f}", flush=True)


if __name__ == "__main__":
    main()
