"""``tf1rl plot``."""

import contextlib
import glob
import os
from collections.abc import Sequence
from pathlib import Path

from tf1rl.cli.parsing import Parser
from tf1rl.errors import Error, notify
from tf1rl.system.files import absolute, reading, shown, working_folder, write_whole

_FORMATS = ("png", "pdf", "csv", "html")
_DEFAULT_OUT = "tf1rl-plot.png"


def main(arguments: Sequence[str], program: str) -> None:
    purpose = (
        "Draw learning curves over seeds, and print their final scores. Reads run folders and old libraries' logs."
    )
    parser = Parser(program, "DIR... [options]", purpose)
    add = parser.add_argument
    add("paths", metavar="DIR", nargs="+", help="a folder with runs at any depth, or a log; NAME=DIR names its curve")
    add(
        "--out",
        metavar="FILE",
        action="append",
        help=f".png, .pdf, .csv or .html; may repeat (default: {_DEFAULT_OUT})",
    )
    add(
        "--metric",
        metavar="KEY",
        action="append",
        help="return (the default), eval, or any column or tag; if it repeats, each run gives the first that it has",
    )
    add("--window", metavar="N", help="episodes to average (default: 100), or values of another metric (default: 1)")
    add("--steps", metavar="N", help="end all curves, and score them, at this step")
    add(
        "--step-column", metavar="KEY", help="the column that counts environment steps, in a table of any other program"
    )
    options = parser.read(arguments)

    from tf1rl.experiments.plots.comparison import compare
    from tf1rl.experiments.plots.metrics import RETURN, Metric
    from tf1rl.system.settings import read_count

    window, until = (None if options[key] is None else read_count(key, options[key], 1) for key in ("window", "steps"))
    outs = {out: _format_of(out) for out in map(absolute, options["out"] or [_DEFAULT_OUT])}
    sources = [source for argument in options["paths"] for source in _sources(argument)]
    comparison = compare(sources, Metric(options["metric"] or [RETURN], window, options["step_column"]), until)
    for note in comparison.notes:
        notify(note)
    with contextlib.suppress(BrokenPipeError):  # the files matter more than a reader that has left
        print(comparison.scores().as_text(), flush=True)
    notify(comparison.explanation)
    for out, file_format in outs.items():
        content = comparison.as_file(file_format)
        try:
            out.parent.mkdir(parents=True, exist_ok=True)
            write_whole(out, content)
        except OSError as error:
            raise Error(f"Cannot write {shown(out)}: {error.strerror}.") from None
        notify(f"wrote {shown(out)}.")


def _sources(argument: str) -> list[tuple[str | None, Path]]:
    """The paths of ``DIR`` or ``NAME=DIR``. Both a name and a path may hold an equals sign."""
    splits = [(argument[:place], argument[place + 1 :]) for place, sign in enumerate(argument) if sign == "="]
    for name, pattern in [("", argument), *splits]:
        path = os.path.expanduser(pattern)
        # No shell expands a pattern after NAME=, and those of Windows expand none.
        if matches := [path] if os.path.exists(path) else sorted(glob.glob(path)):
            return [
                (
                    name.strip() or None,
                    Path(os.path.normpath(match if os.path.isabs(match) else working_folder() / match)),
                )
                for match in matches
            ]
    with reading(missing := absolute(argument)), contextlib.suppress(FileNotFoundError, NotADirectoryError):
        missing.stat()  # which names any other cause
    raise Error(f"There is no folder or file {argument}.")


def _format_of(out: Path) -> str:
    from tf1rl.experiments.plots.comparison import CSV_HEADER
    from tf1rl.experiments.plots.logs import log_kind
    from tf1rl.experiments.plots.report import csv_bytes

    file_format = out.suffix.lower().removeprefix(".")
    if file_format not in _FORMATS or os.path.isdir(out):
        raise Error(f"--out must be a file whose name ends in .png, .pdf, .csv or .html, but got {shown(out)}.")
    if log_kind(out.name):
        raise Error(f"{out.name} is the name of a log. Choose another name for --out.")
    if file_format == "csv" and os.path.isfile(out):  # under any name, it may be somebody's only copy of a log
        try:
            with out.open("rb") as file:
                start = file.read(200)
        except OSError as error:
            raise Error(f"Cannot write {shown(out)}: {error.strerror}.") from None
        if start and csv_bytes([CSV_HEADER]) not in start:
            raise Error(f"{shown(out)} exists, and is not as tf1rl plot wrote it. Choose another name, or delete it.")
    return file_format
