"""Logs with known content, written without training."""

import csv
import io
from pathlib import Path

import numpy as np
import yaml

OLD_LOGS = Path(__file__).parent / "fixtures" / "old" / "logs"


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def write_run(folder, returns, seed=0, algorithm="DQN", env="CartPole-v1", **settings):
    """A tf1rl run with a row of progress.csv for each 1,000 steps."""
    settings = {"steps": 1000 * len(returns), "seed": seed, "gamma": 0.99, **settings}
    config = {"tf1rl_format": 1, "algorithm": algorithm, "env": env, "preset": None, "settings": settings}
    write(folder / "config.yml", yaml.safe_dump(config, sort_keys=False))
    lines = [f"{1000 * row},{value},1\n" for row, value in enumerate(returns, 1)]
    write(folder / "progress.csv", "time/total_timesteps,rollout/ep_rew_mean,time/fps\n" + "".join(lines))
    return folder


def write_monitor(path, returns, lengths, env="CartPole-v1", started=1500000000.5):
    """One worker's episodes, at 100 steps a second."""
    times = np.cumsum(lengths) / 100
    lines = [",".join(map(str, episode)) + "\n" for episode in zip(returns, lengths, times, strict=True)]
    return write(path, f'#{{"t_start": {started}, "env_id": "{env}"}}\nr,l,t\n' + "".join(lines))


def saved_again(text, delimiter=",", decimal=".", thousands="", newline="\n", **options):
    """A CSV text as a spreadsheet with these habits saves it."""

    def cell(content):
        whole, point, fraction = content.partition(".")
        if not whole.lstrip("-").isdecimal():
            return content
        sign = "-" if whole.startswith("-") else ""
        return sign + f"{abs(int(whole)):,}".replace(",", thousands) + (decimal if point else "") + fraction

    file = io.StringIO()
    rows = ([cell(content) for content in row] for row in csv.reader(text.splitlines()))
    csv.writer(file, delimiter=delimiter, lineterminator=newline, **options).writerows(rows)
    return file.getvalue()
