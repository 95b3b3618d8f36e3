"""``curve.png``: one run's returns."""

import warnings
from pathlib import Path

import numpy as np

from tf1rl.errors import Error, notify
from tf1rl.layout import CURVE_FILE, MONITOR_FILE, PROGRESS_FILE
from tf1rl.run_folder.logs.keys import EVAL_RETURN_KEY, RETURN_KEY, STEPS_KEY
from tf1rl.run_folder.logs.tables import read_table
from tf1rl.system.files import replacing

_MOST_DOTS = 5000


def draw_curve(folder: Path, title: str) -> None:
    from matplotlib.figure import Figure  # slow to import, and only a run with a folder needs it
    from matplotlib.ticker import EngFormatter

    returns, lengths = _columns(folder / MONITOR_FILE, "r", "l")
    steps, averages, evaluations = _columns(folder / PROGRESS_FILE, STEPS_KEY, RETURN_KEY, EVAL_RETURN_KEY)
    evaluated = np.isfinite(evaluations)

    figure = Figure(figsize=(7, 4.2))  # not pyplot, which would pick a window system and show up in notebooks
    figure.subplots_adjust(left=0.12, right=0.97, top=0.92, bottom=0.21)
    axes = figure.subplots()
    dots = slice(None, None, len(returns) // _MOST_DOTS + 1)
    axes.plot(np.cumsum(lengths)[dots], returns[dots], ".", color="C0", alpha=0.3, ms=4, label="training episode")
    axes.plot(steps, averages, color="C0", label="mean of the last 100")
    if evaluated.any():
        axes.plot(steps[evaluated], evaluations[evaluated], "o-", color="C1", ms=4, label="evaluation")
    axes.set_title(title, y=1, parse_math=False)  # with a place given, it does not measure every tick label
    axes.set(xlabel="environment steps", ylabel="return")
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    axes.grid(alpha=0.3)
    figure.legend(loc="lower center", ncols=3, frameon=False)
    with replacing(folder / CURVE_FILE) as file, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure.savefig(file, format="png", dpi=120, pil_kwargs={"compress_level": 1})


def _columns(path: Path, *names: str) -> list[np.ndarray]:
    try:
        table = read_table(path, names)
        return [table.numbers(name) for name in names]
    except Error as error:  # edited while the run trained, which is no reason to fail it
        notify(f"{error} {CURVE_FILE} is drawn without that file.")
        return [np.empty(0) for _ in names]
