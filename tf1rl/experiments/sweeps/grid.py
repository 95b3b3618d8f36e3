"""From environments, values of settings and seeds to runs, each with a folder that says what it is."""

import hashlib
import itertools
import json
import math
import re
from collections.abc import Mapping, Sequence
from pathlib import Path, PureWindowsPath
from typing import Any

from tf1rl.errors import Error
from tf1rl.experiments.sweeps.sweep_run import SweepRun

MOST_RUNS = 10_000
_LONGEST_NAME = 100  # which leaves room within Windows' 260 characters for a path


def grid_runs(
    algorithm: str, envs: Sequence[str], fixed: Mapping[str, Any], axes: Mapping[str, Sequence[Any]], root: Path
) -> list[SweepRun]:
    """Every combination, in ``root/<env>/<setting=value,...>/seed<seed>``. ``axes`` includes ``seed``.

    The seed changes slowest, so an unfinished sweep has tried every setting, and more seeds renumber nothing.
    """
    envs, names = list(dict.fromkeys(envs)), sorted(axes.keys() - {"seed"})
    seeds, *columns = ({_as_json(value): value for value in axes[name]}.values() for name in ("seed", *names))
    if (count := math.prod(map(len, (seeds, envs, *columns)))) > MOST_RUNS:
        raise Error(f"This sweep has {count:,} runs, and the limit is {MOST_RUNS:,}. Split it into several.")
    runs = []
    for seed, env, *values in itertools.product(seeds, envs, *columns):
        point = dict(zip(names, values, strict=True))
        folder = root / _env_name(env) / _point_name(point) / f"seed{seed}"
        runs.append(SweepRun(algorithm, env, {**fixed, **point, "seed": seed}, folder))
    return runs


def _env_name(env: str) -> str:
    source, _, env_id = env.rpartition(":")
    return _portable(f"{PureWindowsPath(source).name.removesuffix('.py')}-{env_id}")[-_LONGEST_NAME:]


def _point_name(point: Mapping[str, Any]) -> str:
    """It depends on this point alone, so that no other value in the grid can rename it."""
    texts = {name: _text(value) for name, value in point.items()}
    readable = ",".join(f"{name}={_portable(text)}" for name, text in texts.items())
    # Some file systems ignore case, and text in a list or a mapping could look like another value.
    is_exact = all(text == _portable(text).lower() and not _contains_text(point[name]) for name, text in texts.items())
    if is_exact and len(readable) <= _LONGEST_NAME:
        return readable
    return f"{readable[:_LONGEST_NAME]}-{hashlib.sha256(_point_as_json(point).encode()).hexdigest()[:8]}"


def _text(value: Any) -> str:
    if isinstance(value, Mapping):
        return "+".join(f"{key}={_text(value[key])}" for key in sorted(value, key=str)) or "empty"
    if isinstance(value, set):
        return _text(sorted(value, key=repr))
    if isinstance(value, tuple | list):
        return "x".join(map(_text, value)) or "empty"
    return value if isinstance(value, str) else str(value).lower()


def _contains_text(value: Any) -> bool:
    if isinstance(value, Mapping):
        return not all(isinstance(key, str) and isinstance(item, int | float) for key, item in value.items())
    return isinstance(value, tuple) and any(isinstance(item, str) for item in value)


def _portable(text: str) -> str:
    return re.sub(r"[^A-Za-z0-9_.+=-]+", "-", text).rstrip(".").removeprefix("-" * (not re.match(r"-\d", text)))


def _point_as_json(point: Mapping[str, Any]) -> str:
    return "{" + ", ".join(f"{json.dumps(name)}: {_as_json(point[name])}" for name in sorted(point)) + "}"


def _as_json(value: Any) -> str:
    """The same text for equal values, and another for any other."""
    return json.dumps(_with_kinds(value) if isinstance(value, Mapping) else value, sort_keys=True)


def _with_kinds(value: Any) -> Any:
    """What JSON would refuse, or confuse with a list or a text, is marked by its kind."""
    if isinstance(value, Mapping):
        return {key if isinstance(key, str) else f"<{key!r}>": _with_kinds(item) for key, item in value.items()}
    if isinstance(value, list | tuple | set):
        items = [*map(_with_kinds, sorted(value, key=repr) if isinstance(value, set) else value)]
        return items if isinstance(value, list) else {f"<{type(value).__name__}>": items}
    return {"<literal>": repr(value)} if isinstance(value, bytes | complex) else value
