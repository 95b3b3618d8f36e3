"""Finding runs under a folder."""

import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from tf1rl.errors import Error, abridged
from tf1rl.experiments.plots.logs import log_kind, monitor_environment
from tf1rl.experiments.plots.other_libraries import dopamine_logs, read_params, rllib_results
from tf1rl.layout import CONFIG_FILE, OLD_LABEL
from tf1rl.run_folder.config import FORMAT_KEY, RunConfig
from tf1rl.run_folder.logs.tables import read_log_text
from tf1rl.system.files import decoded, shown

PathNote = Callable[[Path, str], None]

MOST_FOLDERS = 50_000
_MOVED_ASIDE = re.compile(rf".+\.{OLD_LABEL}-\d+")
_TABLE_SUFFIXES = (".csv", ".tsv", ".txt")
_SKIPPED_FOLDERS = ("site-packages", "node_modules", "__pycache__")


@dataclass(frozen=True, eq=False)
class LoggedRun:
    path: Path
    """Its folder, or its one file if that was named."""
    config: RunConfig | None = None
    env: str | None = None
    monitors: Sequence[Path] = ()
    progress: Sequence[Path] = ()
    events: Sequence[Path] = ()
    dopamine: Sequence[Path] = ()
    params: Mapping[str, Any] = field(default_factory=dict)
    """The settings that RLlib or HER has recorded."""


def is_moved_aside(path: Path) -> bool:
    return bool(_MOVED_ASIDE.fullmatch(path.name)) and (path / CONFIG_FILE).is_file()


def find_runs(root: Path, note: PathNote, step_column: str | None = None) -> list[LoggedRun]:
    """The run that ``root`` is, or whose log it is, or the runs under it. A table with ``step_column`` is one too."""
    try:
        if not root.exists():
            raise Error(f"{shown(root)} does not exist.")
        return list(_walk(root, note, step_column)) if root.is_dir() else [_run_of_file(root)]
    except OSError as error:
        raise Error(f"Cannot read {shown(Path(error.filename or root))}: {error.strerror}.") from None


def _walk(root: Path, note: PathNote, step_column: str | None) -> Iterator[LoggedRun]:
    def report(error: OSError) -> None:
        note(Path(error.filename), f"left out, because it cannot be read ({error.strerror}).")

    seen, with_tables = set[Path](), set[Path]()
    for name, folders, files in os.walk(root, onerror=report, followlinks=True):
        folder = Path(name)
        within = sorted(folders)
        folders.clear()
        if folder.resolve() in seen:
            continue
        seen.add(folder.resolve())
        if len(seen) > MOST_FOLDERS:
            raise Error(f"{shown(root)} has more than {MOST_FOLDERS:,} folders. Name those that hold the runs.")
        if folder != root and is_moved_aside(folder):
            note(folder, "left out, because --fresh moved it aside.")
            continue
        run = _run_in(folder, sorted(files), note)
        if run.config is None:
            folders += [name for name in within if not name.startswith(".") and name not in _SKIPPED_FOLDERS]
        if run.config or run.monitors or run.progress or run.dopamine:
            if folder.name != "logs" or not run.dopamine or folder.parent not in with_tables:
                yield run
            with_tables.add(folder)
        elif tables := [name for name in sorted(files) if step_column and _has_column(folder / name, step_column)]:
            yield from (LoggedRun(folder / name, progress=[folder / name]) for name in tables)
        elif run.events and folder.parent not in with_tables:  # or they are the same run again, as baselines' tb/ is
            yield run


def _has_column(path: Path, name: str) -> bool:
    if path.suffix.lower() not in _TABLE_SUFFIXES or path.name.startswith(".") or not path.is_file():
        return False
    with path.open("rb") as file:
        return name.casefold() in decoded(file.read(1 << 16)).casefold()


def _run_in(folder: Path, files: Sequence[str], note: PathNote) -> LoggedRun:
    monitors, progress, events = (
        [folder / name for name in files if log_kind(name) == kind] for kind in ("monitor", "progress", "events")
    )
    training = [path for path in monitors if not re.search("eval|test", path.name, re.IGNORECASE)]
    if training and training != monitors:
        note(folder, "monitor files with eval or test in their names are left out.")
        monitors = training
    if len(monitors) > 1 and not all(re.match(r"[\d.]*monitor", path.name) for path in monitors):
        names = abridged([path.name for path in monitors], 2)
        note(folder, f"{names} count as workers of one run. If each is a run, name the files instead of the folder.")
    config = _config_in(folder) if CONFIG_FILE in files else None
    envs = {config.env} if config else {env for path in monitors if (env := monitor_environment(path))}
    if len(envs) > 1:
        raise Error(
            f"The monitor files in {shown(folder)} are of several environments ({abridged(sorted(envs), 3)}), "
            "so they are not one run. Name the files instead of the folder."
        )
    if config:
        return LoggedRun(folder, config, config.env, monitors, progress, events)
    env, params = read_params(folder)
    progress, dopamine = progress or rllib_results(folder), dopamine_logs(folder) or dopamine_logs(folder / "logs")
    return LoggedRun(folder, None, next(iter(envs), env), monitors, progress, events, dopamine, params)


def _config_in(folder: Path) -> RunConfig | None:
    # Another library's config.yml may be past the limit for ours.
    return RunConfig.read(folder, must_be_whole=False) if FORMAT_KEY in read_log_text(folder / CONFIG_FILE) else None


def _run_of_file(path: Path) -> LoggedRun:
    kind, config = log_kind(path.name), _config_in(path.parent)
    if kind is None:
        if path.suffix.lower() not in (*_TABLE_SUFFIXES, ".json", ".jsonl"):
            raise Error(f"{shown(path)} is not a log. Name a run's folder, or its monitor, progress or event file.")
        with path.open("rb") as file:
            start = decoded(file.read(4096))
        kind = "monitor" if re.search(r"t_start|^\W*r\W+l\b", start, re.MULTILINE) else "progress"
    env = config.env if config else monitor_environment(path) if kind == "monitor" else read_params(path.parent)[0]
    logs: dict[str, Any] = {"monitors" if kind == "monitor" else kind: [path]}
    return LoggedRun(path, config, env, **logs)
