"""The normalisation statistics that stable-baselines and its zoo keep beside a model."""

import re
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from tf1rl.envs.spaces import Space, shape_of
from tf1rl.errors import Error
from tf1rl.files import shown
from tf1rl.readers.blueprint import Blueprint, Statistics
from tf1rl.readers.contents import read_bytes
from tf1rl.readers.pickles import Record, as_array, looks_like_pickle, unpickle
from tf1rl.yaml_files import read_text

_USUAL_CLIP = 10.0
_LARGEST_STATISTICS_FILE, _MOST_NEIGHBOURS = 10_000_000, 50


def add_statistics(blueprint: Blueprint, model: Path, space: Space, notes: list[str], is_usual: bool) -> None:
    """Look in the zoo's folder for the model, and failing that beside the model."""
    zoo_folder = model.with_suffix("")
    folder = zoo_folder if zoo_folder.is_dir() else model.parent
    config = _zoo_config(folder / "config.yml") if folder == zoo_folder else None
    for key in ("env_wrapper", "frame_stack"):
        if config and key in config:
            notes.append(f"it was trained with {key} {config[key]}. Give it an environment that does the same.")
    normalize = None if config is None else config.get("normalize", "false")
    if normalize is not None and re.search(r"^false$|norm_obs\W+false", normalize, re.IGNORECASE):
        return  # statistics may be there all the same, left over from another run

    found = _find(folder)
    if len(found) > 1:
        raise Error(f"several files beside it hold statistics ({', '.join(path.name for path in found)}). Keep its own")
    if not found:
        if normalize is not None:
            raise Error(f"it was trained on normalised observations, but {shown(folder)} holds no statistics")
        if is_usual:
            notes.append(
                "no statistics lie beside it. If it was trained with VecNormalize, it needs them to play well."
            )
        return
    ((path, record),) = found.items()
    stated_clip = re.search(r"clip_obs\W+([\d.]+)", normalize or "")
    options: dict[str, Any] = {"obs_rms": record, "clip_obs": float(stated_clip[1]) if stated_clip else _USUAL_CLIP}
    if record.is_a("VecNormalize"):
        options = record.state
    elif (returns := folder / "ret_rms.pkl").is_file():
        options["ret_rms"] = unpickle(read_bytes(returns)).value
    epsilon = float(options.get("epsilon", 1e-8))
    if options.get("norm_reward", True) and "ret_rms" in options:
        blueprint.return_statistics = _statistics(options["ret_rms"], epsilon, 1)
    if options.get("norm_obs", True):
        blueprint.statistics = _statistics(options["obs_rms"], epsilon, int((config or {}).get("frame_stack", 1)))
        blueprint.clip = -float(options["clip_obs"]), float(options["clip_obs"])
        if blueprint.statistics.mean.shape != shape_of(space):
            raise Error(f"{shown(path)} is for observations {blueprint.statistics.mean.shape}, not {shape_of(space)}")
        notes.append(f"observations are normalised by {shown(path)}.")


def _find(folder: Path) -> dict[Path, Record]:
    """VecNormalize objects under any name. A bare RunningMeanStd says only by its name that it is for observations."""
    found = {}
    for path in sorted(folder.glob("*.pkl"), key=lambda path: not re.search("norm|rms", path.name))[:_MOST_NEIGHBOURS]:
        if not path.is_file() or path.stat().st_size > _LARGEST_STATISTICS_FILE:
            continue
        is_expected = path.name in ("obs_rms.pkl", "vecnormalize.pkl")
        content = read_bytes(path) if is_expected else path.read_bytes()
        if is_expected or (looks_like_pickle(content) and b"VecNormalize" in content[:200]):
            try:
                found[path] = unpickle(content).value
            except Exception as error:
                raise Error(f"its statistics in {shown(path)} are cut short or corrupt") from error
    return {path: record for path, record in found.items() if record.is_a("VecNormalize")} or found


def _statistics(record: Record, epsilon: float, frames: int) -> Statistics:
    mean, variance = (as_array(record[key]).astype(np.float64) for key in ("mean", "var"))
    if frames > 1:  # the zoo stacks after it normalises
        mean, variance = np.tile(mean, min(frames, 1000)), np.tile(variance, min(frames, 1000))
    return Statistics(mean, variance, float(as_array(record["count"])), epsilon)


def _zoo_config(path: Path) -> dict[str, str] | None:
    """The zoo's settings, as text. They are pairs under a Python tag, so no object is constructed from them."""
    if not path.is_file():
        return None
    if (root := yaml.compose(read_text(path), yaml.SafeLoader)) is None:
        return {}
    pairs = root.value if isinstance(root, yaml.MappingNode) else [pair.value for pair in root.value[0].value]

    def text(node: yaml.Node) -> str:
        children = [child for item in node.value for child in (item if isinstance(item, tuple) else [item])]
        return " ".join(str(child.value) for child in children if isinstance(child, yaml.ScalarNode))

    return {key.value: value.value if isinstance(value, yaml.ScalarNode) else text(value) for key, value in pairs}
