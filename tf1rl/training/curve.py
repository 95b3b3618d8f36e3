"""``curve.png``: one run's returns."""

import warnings
from pathlib import Path

import numpy as np

from tf1rl.files import replacing
from tf1rl.training.history import EVAL_RETURN_KEY, STEPS_KEY
from tf1rl.training.logs import MONITOR_FILE, PROGRESS_FILE, read_columns

CURVE_FILE = "curve.png"
_MOST_DOTS = 5000


def draw_curve(folder: Path, title: str) -> None:
    from matplotlib.figure import Figure  # slow to import, and only a run with a folder needs it
    from matplotlib.ticker import EngFormatter

    returns, lengths = read_columns(folder / MONITOR_FILE, "r", "l")
    average = read_columns(folder / PROGRESS_FILE, STEPS_KEY, "rollout/ep_rew_mean")
    evaluations = read_columns(folder / PROGRESS_FILE, STEPS_KEY, EVAL_RETURN_KEY)

    figure = Figure(figsize=(7, 4.2))  # not pyplot, which would pick a window system and show up in notebooks
    figure.subplots_adjust(left=0.12, right=0.97, top=0.92, bottom=0.21)
    axes = figure.subplots()
    dots = slice(None, None, len(returns) // _MOST_DOTS + 1)
    axes.plot(np.cumsum(lengths)[dots], returns[dots], ".", color="C0", alpha=0.3, ms=4, label="training episode")
    axes.plot(*average, color="C0", label="mean of the last 100")
    if evaluations[0]:
        axes.plot(*evaluations, "o-", color="C1", ms=4, label="evaluation")
    axes.set_title(title, y=1, parse_math=False)  # with a place given, it does not measure every tick label
    axes.set(xlabel="environment steps", ylabel="return")
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    axes.grid(alpha=0.3)
    figure.legend(loc="lower center", ncols=3, frameon=False)
    with replacing(folder / CURVE_FILE) as file, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure.savefig(file, format="png", dpi=120, pil_kwargs={"compress_level": 1})
