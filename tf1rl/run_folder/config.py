"""A run's ``config.yml``."""

import platform
from collections.abc import Mapping
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from typing import Any

import yaml

from tf1rl.errors import Error
from tf1rl.layout import CONFIG_FILE
from tf1rl.system.files import shown, write_whole
from tf1rl.system.version import VERSION
from tf1rl.system.yaml_files import plain_data, read_mapping

FORMAT = 1
FORMAT_KEY = "tf1rl_format"


@dataclass(frozen=True)
class RunConfig:
    algorithm: str
    env: str
    preset: str | None
    settings: Mapping[str, Any]

    @classmethod
    def read(cls, folder: Path) -> "RunConfig | None":
        """The folder's configuration, or None if tf1rl did not write one there."""
        path = folder / CONFIG_FILE
        entries = read_mapping(path) if path.is_file() else {}
        return cls.from_entries(entries, path) if FORMAT_KEY in entries else None

    @classmethod
    def from_entries(cls, entries: Mapping[str, Any], path: Path) -> "RunConfig":
        version = str(entries[FORMAT_KEY])
        if version.isdecimal() and int(version) > FORMAT:
            raise Error(
                f"{shown(path.parent)} is in format {version}, from a newer tf1rl. "
                f"This one reads up to format {FORMAT}, so upgrade it."
            )
        kinds = {"algorithm": str, "env": str, "preset": str, "settings": dict}
        unfit = [key for key, kind in kinds.items() if not isinstance(entries.get(key), kind)]
        if unfit or version != str(FORMAT):
            raise Error(f"{shown(path)} is damaged: it has no valid {(*unfit, FORMAT_KEY)[0]}.")
        preset = None if entries["preset"] == "null" else entries["preset"]
        return cls(entries["algorithm"], entries["env"], preset, entries["settings"])

    def write(self, folder: Path) -> None:
        entries = {FORMAT_KEY: FORMAT, **plain_data(vars(self)), "versions": versions()}
        write_whole(folder / CONFIG_FILE, yaml.safe_dump(entries, sort_keys=False, allow_unicode=True))


def versions() -> dict[str, str]:
    import tensorflow  # whose distribution has several names

    libraries = {name: metadata.version(name) for name in ("numpy", "gymnasium")}
    ours = {"tf1rl": VERSION, "python": platform.python_version()}
    return {**ours, "tensorflow": tensorflow.__version__, **libraries}
