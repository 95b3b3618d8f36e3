"""``tf1rl reproduce``."""

from collections.abc import Sequence
from pathlib import Path

from tf1rl.cli.parsing import Parser
from tf1rl.cli.sweep import add_running_flags, listed_envs, require_finished, take_running_flags
from tf1rl.errors import Error, notify
from tf1rl.experiments.papers.presets import Paper, all_papers, find_paper
from tf1rl.experiments.plots.report import TextTable
from tf1rl.experiments.sweeps.grid import MOST_RUNS
from tf1rl.system.files import absolute, shown, write_whole
from tf1rl.system.settings import read_count
from tf1rl.system.startup import import_tensorflow

_DEFAULT_SEEDS = 3


def main(arguments: Sequence[str], program: str) -> None:
    flags = _parser(program).read(arguments)
    if flags["name"] is None:
        if given := [name for name, value in flags.items() if value]:
            raise Error(f"--{given[0].replace('_', '-')} needs a paper's name. {program} lists them.")
        print(_listing().as_text(), flush=True)
        notify(f"the cost is an estimate for one seed of one task on one core. To run one: {program} NAME")
        return
    paper = find_paper(flags["name"])
    tasks = (
        [*{task.env: task for task in map(paper.task, listed_envs(flags["env"]))}.values()]
        if flags["env"]
        else paper.tasks
    )
    seeds = (
        _DEFAULT_SEEDS if flags["seeds"] is None else read_count("seeds", flags["seeds"], 1, MOST_RUNS // len(tasks))
    )
    steps = paper.steps if flags["steps"] is None else read_count("steps", flags["steps"], 1, paper.steps)
    folder = absolute(flags["save_path"] or Path("runs", paper.name))
    runs = [run for task in tasks for run in paper.runs(task, seeds, steps, folder)]
    if not flags["quiet"] and flags["index"] is None:
        notify(f"{paper.title}: about {_cost(paper, steps * len(runs))} of one core in all.")

    import_tensorflow()
    from tf1rl.checkpoints.saving import writing_in
    from tf1rl.experiments.papers.reproduction import Reproduction
    from tf1rl.experiments.plots.figures import render
    from tf1rl.experiments.sweeps.sweep import run_sweep

    running = take_running_flags(flags)
    require_finished(run_sweep(runs, **running, quiet=flags["quiet"], fresh=flags["fresh"]))
    if running["index"] is not None:
        notify("once every run is finished, the same command without --index writes the report.")
        return
    reproduction = Reproduction(paper, tasks, seeds, steps, folder)
    print(f"{reproduction.title}\n\n{reproduction.table().as_text()}\n\n{reproduction.explanation}\n", flush=True)
    # No report replaces that of another task or another length.
    report_folder = folder / tasks[0].env if len(tasks) == 1 else folder
    name = "report" if steps == paper.steps else f"report-{steps}"
    page, figure = report_folder / f"{name}.html", report_folder / f"{name}.png"
    with writing_in(report_folder):
        write_whole(page, reproduction.as_html())
        write_whole(figure, render(reproduction.chart(), "png"))
    print(f"Report:   {shown(page)}\nFigure:   {shown(figure)}")


def _parser(program: str) -> Parser:
    purpose = "Train with a paper's settings, and report the result beside the published one."
    parser = Parser(program, "[NAME] [options]", f"{purpose} The same command again goes on with what is unfinished.")
    add = parser.add_argument
    add("name", metavar="NAME", nargs="?", help="a paper preset; without one, they are listed with their cost")
    add("--env", metavar="ID", nargs="+", action="extend", help="some of its tasks (default: all)")
    add("--seeds", metavar="N", help=f"train the seeds 0 to N-1 (default: {_DEFAULT_SEEDS})")
    add("--steps", metavar="N", help="shorten each run to this many steps, on the full run's schedules")
    add("--save-path", metavar="DIR", help="the folder for the runs and the report (default: runs/<NAME>)")
    add_running_flags(parser)
    add("--fresh", action="store_true", help="move the folder's runs aside and start anew")
    add("--quiet", action="store_true", help="show no progress")
    return parser


def _listing() -> TextTable:
    rows = [
        [name, paper.title, str(len(paper.tasks)), f"{paper.steps:,}", _cost(paper, paper.steps)]
        for name, paper in all_papers().items()
    ]
    return TextTable(["Name", "Paper", "Tasks", "Steps", "Cost"], rows, 2)


def _cost(paper: Paper, steps: int) -> str:
    minutes = max(1, steps / paper.speed / 60)
    if minutes < 120:
        return f"{minutes:.0f} min"
    return f"{minutes / 60:.0f} hours" if minutes < 48 * 60 else f"{minutes / 60 / 24:.0f} days"
