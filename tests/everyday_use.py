"""Commands that between them use each required library. It needs no pytest, so any environment can run it."""

import os
from pathlib import Path

import numpy as np

import tf1rl
from tf1rl.cli import main

SMALL = "--preset none --hidden 8 --batch-size 8 --horizon 96 --log-every 32 --eval-every 0 --eval-episodes 1"
OFF_POLICY, ON_POLICY = f"{SMALL} --learning-starts 20 --buffer-size 200", f"{SMALL} --rollout-steps 16 --no-xla"


def command(words):
    assert main(words.split()) == 0, words


def trains_and_resumes(name, flags):
    for folder, steps in ((name, 48), (name, 96), (f"{name}-unbroken", 96)):
        command(f"train {flags} --save-path runs/{folder} --steps {steps}")
    resumed, unbroken = (tf1rl.load(f"runs/{folder}").variables for folder in (name, f"{name}-unbroken"))
    assert resumed["global_step"] == 96
    np.testing.assert_equal(resumed, unbroken)


Path("settings.yml").write_text("# für später\ngamma: 0.9\nlearning_rate: 1e-3\n", encoding="utf-16")
trains_and_resumes("dqn", f"dqn {OFF_POLICY} --config settings.yml")
trains_and_resumes("ppo", f"ppo {ON_POLICY} --env Pendulum-v1 --n-envs 2 --env-workers 1")

# As a spreadsheet in much of Europe saves it.
log = Path("runs/dqn/progress.csv")
log.write_text(log.read_text().replace(",", ";").replace(".", ","), encoding="utf-8-sig")
command(f"train dqn --save-path runs/dqn --steps 128 {OFF_POLICY}")
assert len(log.read_text().splitlines()) == 1 + 128 // 32

command(f"train ppo {ON_POLICY} --env MiniGrid-Empty-5x5-v0 --steps 16 --save-path minigrid")
command(
    f"train dqn {OFF_POLICY} --env ALE/Breakout-v5 --screen-size 36 --steps 24 --no-xla --save-path atari"
    " --env-kwargs max_num_frames_per_episode=400"
)
command("eval runs/ppo --episodes 1 --json")
command("plot runs/dqn runs/ppo --out plot.png")
assert os.path.getsize("plot.png")
