"""Which runs are seeds of one experiment, what it is called, and which panel it goes in."""

import functools
import itertools
import json
import re
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tf1rl.agents.registry import ALGORITHMS, find_algorithm
from tf1rl.experiments.plots.finding import LoggedRun, PathNote
from tf1rl.experiments.plots.logs import log_kind
from tf1rl.run_folder.config import KERNEL_SETTINGS
from tf1rl.system.settings import defaults_of

UNKNOWN_ENV = "unknown environment"
# A run may change these when it resumes, so they cannot be what an experiment is about. It may change precision too,
# but that can move a score.
NEUTRAL_SETTINGS = frozenset(
    {"seed", "steps", "env_workers", "log_every", "eval_every", "eval_episodes", "save_every", "replay_episodes"}
    | {"info_keys", *KERNEL_SETTINGS}
)

_MOST_SETTINGS_IN_LABEL = 3
_ENV_ID = re.compile(r"(?:MiniGrid-(?:[A-Za-z0-9]+-)*?)?[A-Z][A-Za-z0-9]+-v\d+")
_SEED = re.compile(r"(?<![a-z0-9])((seed|run|trial)[-_= ]?\d+|s\d+)(?![a-z0-9])", re.IGNORECASE)
_DATE = re.compile(r"\d{4}-\d\d-\d\d([-_T ]\d\d[-:]\d\d[-:]\d\d(-\d{6})?)?")
# Ray Tune's ALGORITHM_ENV_ID_VARIANT_DATE. The variant is among the run's recorded settings.
_TUNE_TRIAL = re.compile(r"([A-Za-z][A-Za-z0-9]*)_.*_\d{4}-\d\d-\d\d_\d\d-\d\d-\d\d\w*")
_NUMBERED = re.compile(r"(.*\D)[-_ ](\d{1,9})")


@dataclass(frozen=True)
class Group:
    env: str
    label: str
    runs: Sequence[LoggedRun]
    settings: Mapping[str, str]
    """All that set it apart from its algorithm's other groups, of which the label may name only some."""


def group_runs(names: Mapping[LoggedRun, str | None], note: PathNote) -> dict[str, list[Group]]:
    """The groups of each panel, by its title. ``names`` has what the user calls each run, if anything."""
    envs = _environments(list(names), note)
    folder_labels = _folder_labels([run for run, name in names.items() if not name and not run.config], envs)
    algorithms = {run.config.algorithm.casefold() for run in names if run.config}
    for run, label in folder_labels.items():
        if label.casefold() in algorithms:
            folder_labels[run] += " (old logs)"
    panels: dict[str, dict[tuple[str, str], list[LoggedRun]]] = defaultdict(lambda: defaultdict(list))
    for run, name in names.items():
        stem = name or (run.config.algorithm if run.config else folder_labels[run])
        panels[_task(envs[run])][stem, envs[run]].append(run)
    titled = {}
    for families in panels.values():
        versions = sorted({env for _, env in families}, key=lambda env: (_natural_order(env.split("-")[-1]), env))
        groups = [
            group
            for (stem, env), runs in families.items()
            for group in _split_by_settings(stem if env == versions[-1] else f"{stem} on {env}", env, runs, names)
        ]
        titled[", ".join(versions)] = sorted(groups, key=lambda group: _natural_order(group.label))
    return {title: titled[title] for title in sorted(titled, key=_natural_order)}


def _natural_order(text: str) -> list[Any]:
    """A key that puts 32 before 128, and 5e-05 before 0.001."""
    pieces = re.split(r"(\d+(?:\.\d+)?(?:e-?\d+)?)", text.casefold())
    return [float(piece) if place % 2 else piece for place, piece in enumerate(pieces)]


def _task(env: str) -> str:
    """What the versions of an environment share, so that curves on Hopper-v2 and Hopper-v5 go in one panel."""
    return re.sub(r"^ALE/|(NoFrameskip|Deterministic)?-v\d+$", "", env).casefold()


def _environments(runs: Sequence[LoggedRun], note: PathNote) -> dict[LoggedRun, str]:
    """Progress and event files do not record the environment, but their folders' names often do."""
    envs = {}
    for run in runs:
        spelled_out = _ENV_ID.findall("/".join(run.path.parts[-4:]))
        if env := run.env or (spelled_out[-1] if spelled_out else None):
            envs[run] = env
    usual_names = _one_name_for_each_class(set(envs.values()))
    envs = {run: usual_names.get(env, env) for run, env in envs.items()}
    recorded = set(envs.values())
    for run in (run for run in runs if run not in envs):
        task = _task_in_path(run.path, recorded)
        fitting = [env for env in recorded if task is None or _task(env) == _task(task)]
        envs[run] = fitting[0] if len(fitting) == 1 else task or UNKNOWN_ENV
        if envs[run] != UNKNOWN_ENV:
            note(run.path, f"the logs name no environment, and are taken to be of {envs[run]}.")
    return envs


def _one_name_for_each_class(envs: Collection[str]) -> dict[str, str]:
    """``<Maze>``, ``maze:Maze`` and ``tasks/maze.py:Maze`` are one task, unless two modules have such a class."""
    references = defaultdict(list)
    for env in sorted(envs):
        source, _, name = env.rpartition(":")
        if source and name.isidentifier():
            references[name].append(env)

    def module_path(reference: str) -> list[str]:
        return re.findall(r"[^./\\]+", reference.rpartition(":")[0].removesuffix(".py"))

    usual: dict[str, str] = {}
    for name, spellings in references.items():
        paths = [*map(module_path, spellings)]
        if all(max(paths, key=len)[-len(path) :] == path for path in paths):
            usual |= dict.fromkeys([*spellings, f"<{name}>"], min(spellings, key=len))
    return usual


def _task_in_path(path: Path, recorded: Collection[str]) -> str | None:
    import gymnasium  # slow to import, and few runs need it

    tasks = {_task(env): re.sub(r"-v\d+$", "", env) for env in (*gymnasium.registry, *recorded)}
    words = re.findall(r"[a-z0-9]+", "/".join(path.parts[-3:]).casefold())
    return next((tasks[word] for word in reversed(words) if word in tasks), None)


def _folder_labels(runs: Sequence[LoggedRun], envs: Mapping[LoggedRun, str]) -> dict[LoggedRun, str]:
    """Old runs' paths without seeds, dates and environments, and without the start that they all share."""
    paths = {run: _label_parts(run, envs[run]) for run in runs}
    numbers = defaultdict(set)
    for run, parts in paths.items():
        if match := _numbered(parts[-1]):
            numbers[(envs[run], *parts[:-1], match[1])].add(int(match[2]))
    for run, parts in paths.items():
        if (match := _numbered(parts[-1])) and _are_seeds(numbers[(envs[run], *parts[:-1], match[1])]):
            parts[-1] = match[1]
        if parts[-2:-1] == parts[-1:]:  # Spinning Up's name/name_s0
            parts.pop()
    while all(len(parts) > 1 for parts in paths.values()) and len({parts[0] for parts in paths.values()}) == 1:
        paths = {run: parts[1:] for run, parts in paths.items()}
    distinct = {tuple(parts) for parts in paths.values()}
    depth = next(depth for depth in itertools.count(2) if len({parts[-depth:] for parts in distinct}) == len(distinct))
    return {run: "/".join(parts[-depth:]) for run, parts in paths.items()}


def _label_parts(run: LoggedRun, env: str) -> list[str]:
    parts = list(run.path.parts[1:])
    if run.path.is_file():
        own_name = re.sub(r"\.?(monitor|progress)?\.\w+$", "", parts[-1])
        parts[-1] = "" if log_kind(parts[-1]) == "events" else own_name
    elif parts[-1:] == ["tb"]:  # where baselines puts its events
        parts.pop()
    elif run.params and (trial := _TUNE_TRIAL.fullmatch(parts[-1])):
        parts[-1] = trial[1]
    elif parts[-1:] == ["logs"] and run.dopamine:
        parts.pop()
    if _SEED.search("/".join(parts[-2:])):  # folders that differ only in their dates may hold anything
        parts[-2:] = (_DATE.sub("", part) for part in parts[-2:])
    trimmed = (_SEED.sub("", part.replace(env, "")) for part in parts)
    tidy = [re.sub(r"([-_ ])[-_ ]+", r"\1", part).strip("-_ .,") for part in trimmed]
    while tidy and re.fullmatch(r"\d*", tidy[-1]):
        tidy.pop()
    return [part for part in tidy if part] or [run.path.name]


def _numbered(name: str) -> re.Match[str] | None:
    return None if _DATE.search(name) else _NUMBERED.fullmatch(name)


def _are_seeds(numbers: Collection[int]) -> bool:
    """Whether these endings count runs, as in ppo-0 and ppo-1, and are no setting, as in batch-32 and batch-64."""
    return len(numbers) > 1 and max(numbers) - min(numbers) == len(numbers) - 1


def _split_by_settings(
    stem: str, env: str, runs: Sequence[LoggedRun], names: Mapping[LoggedRun, str | None]
) -> list[Group]:
    recorded: dict[str, set[str]] = defaultdict(set)
    for config in filter(None, (run.config for run in runs)):
        recorded[config.algorithm].update(config.settings.keys() - NEUTRAL_SETTINGS)
    settings = {run: _grouping_settings(run, recorded) if run.config or not names[run] else {} for run in runs}
    keys = list(dict.fromkeys(key for entries in settings.values() for key in entries))
    differing = [key for key in keys if len({entries.get(key) for entries in settings.values()}) > 1]
    members = defaultdict(list)
    for run, entries in settings.items():
        members[tuple(entries.get(key, "unset") for key in differing)].append(run)
    variants = [dict(zip(differing, values, strict=True)) for values in members]
    named = differing if len(differing) <= _MOST_SETTINGS_IN_LABEL else _fewest_distinguishing_keys(variants)
    rest = [f"and {len(differing) - len(named)} more"] if named != differing else []
    return [
        Group(env, ", ".join([stem, *(f"{key}={variant[key]}" for key in named), *rest]), group, variant)
        for variant, group in zip(variants, members.values(), strict=True)
    ]


def _grouping_settings(run: LoggedRun, recorded: Mapping[str, set[str]]) -> dict[str, str]:
    """``recorded`` has the names that any run of each algorithm has saved."""
    entries = {"algorithm": run.config.algorithm, **run.config.settings} if run.config else dict(run.params)
    if run.config and (newer := recorded[run.config.algorithm] - entries.keys()):
        entries |= {name: value for name, value in _when_unrecorded(run.config.algorithm).items() if name in newer}
    return {str(key): value_text(value) for key, value in entries.items() if key not in NEUTRAL_SETTINGS}


@functools.cache
def _when_unrecorded(algorithm: str) -> dict[str, Any]:
    """What a run had for each setting that came after it, as it would resume with. This loads TensorFlow.

    A user's class is never imported, so for it each setting is that of the first bundled algorithm which has it.
    """
    values: dict[str, Any] = {}
    for name in [algorithm] if algorithm.lower() in ALGORITHMS else reversed(ALGORITHMS):
        agent_class = find_algorithm(name)
        values |= defaults_of(agent_class.Settings) | agent_class._tf1rl_earlier_settings  # noqa: SLF001
    return values


def value_text(value: Any) -> str:
    if isinstance(value, str):
        return value
    try:
        text = json.dumps(value, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
    except TypeError:  # such as a tuple for a key
        text = repr(value)
    return "none" if value is None else text.replace('"', "")


def _fewest_distinguishing_keys(variants: Sequence[Mapping[str, str]]) -> list[str]:
    def kinds(keys: Sequence[str]) -> int:
        return len({tuple(variant[key] for key in keys) for variant in variants})

    chosen: list[str] = []
    while kinds(chosen) < len(variants):
        chosen.append(max(variants[0], key=lambda key: kinds([*chosen, key])))
    return chosen
