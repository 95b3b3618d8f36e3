"""A run's ``config.yml``."""

import json
import platform
import re
from collections.abc import Mapping
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from typing import Any

import yaml

from tf1rl.errors import DamagedFile, Error
from tf1rl.layout import CONFIG_FILE, GRAPH_FILE, SIGNATURE_FILE
from tf1rl.system.files import reading, shown, write_whole
from tf1rl.system.values import YamlText, literal, read_keywords, read_python, read_word
from tf1rl.system.version import VERSION
from tf1rl.system.yaml_files import parsing_yaml, read_text

FORMAT = 1
FORMAT_KEY = "tf1rl_format"
KERNEL_SETTINGS = ("threads", "xla", "onednn", "kernel_version")
"""The settings that change only the last bits of a result."""
_LITERALS_KEY = "python_literals"  # the settings that are saved as Python spells them


@dataclass(frozen=True)
class RunConfig:
    algorithm: str
    env: str
    preset: str | None
    settings: Mapping[str, Any]

    @classmethod
    def read(cls, folder: Path, must_be_whole: bool = True) -> "RunConfig | None":
        """The folder's configuration, or None if tf1rl did not write one there."""
        path = folder / CONFIG_FILE
        with reading(path):
            if not path.is_file():
                return None
        if (config := cls.from_file(path, must_be_whole)) is None and has_acting_graph(folder):
            raise DamagedFile(f"{shown(path)} is damaged: it has no {FORMAT_KEY}.")
        return config

    @classmethod
    def from_file(cls, path: Path, must_be_whole: bool = True) -> "RunConfig | None":
        if FORMAT_KEY not in (text := read_text(path)):  # other libraries write a config.yml too
            return None
        # What an editor may have put for spaces. Further on in a line, a no-break space is part of a value.
        text = re.sub(r"(?m)^\s*\w+:\s", lambda key: key[0].replace("\N{NO-BREAK SPACE}", " "), text.expandtabs(4))
        with parsing_yaml(path):
            entries = YamlText(text, _as_dumped).value()
        if not isinstance(entries, dict) or FORMAT_KEY not in entries:
            return None
        version = str(entries[FORMAT_KEY])
        if version.isdecimal() and int(version) > FORMAT:
            raise Error(
                f"{shown(path.parent)} is in format {version}, from a newer tf1rl. "
                f"This one reads up to format {FORMAT}, so upgrade it."
            )
        kinds: dict[str, Any] = {"algorithm": str, "env": str, "preset": str | None, "settings": dict}
        unfit = [key for key, kind in kinds.items() if not isinstance(entries.get(key, 0), kind)]
        if unfit or version != str(FORMAT):
            raise DamagedFile(f"{shown(path)} is damaged: it has no valid {(*unfit, FORMAT_KEY)[0]}.")
        if must_be_whole and "versions" not in entries:
            raise DamagedFile(f"{shown(path)} is cut short: it ends before its versions, so settings may be lost.")
        settings = entries["settings"]
        with parsing_yaml(path):
            spelled = [name for name in str(entries.get(_LITERALS_KEY, "")).split() if name in settings]
            settings |= {name: read_python(settings[name]) for name in spelled if isinstance(settings[name], str)}
        return cls(entries["algorithm"], entries["env"], entries["preset"], settings)

    @property
    def identity(self) -> dict[str, str]:
        """What tells this run from most others, and never changes."""
        env = self.env.rpartition(":")[2]  # code may move between modules
        return {"algorithm": self.algorithm, "env": env, "seed": str(self.settings.get("seed"))}

    def write(self, folder: Path) -> None:
        settings = {name: literal(value) for name, value in self.settings.items()}
        spelled = {name: ascii(value) for name, value in settings.items() if isinstance(value, dict)}
        spelled = {name: text for name, text in spelled.items() if not _is_plain_yaml(settings[name])}
        entries = {FORMAT_KEY: FORMAT, **literal({**vars(self), "settings": settings | spelled})}
        entries |= {_LITERALS_KEY: " ".join(spelled)} if spelled else {}
        write_whole(folder / CONFIG_FILE, _dumped(entries | {"versions": versions()}))


def has_acting_graph(folder: Path) -> bool:
    """Whether tf1rl has written here, whatever has become of ``config.yml``."""
    return (folder / GRAPH_FILE).is_file() and (folder / SIGNATURE_FILE).is_file()


def is_saved_as(given: Any, saved: Any) -> bool:
    """Whether a mapping, as a user gives it, is the one that a run has saved.

    tf1rl 0.1 read typed values as YAML 1.1 and saved them through JSON. Such a run's own command still fits it.
    """
    if not isinstance(given, str):
        return _is_alike(given, saved)
    return any(_is_alike(read_keywords(given, word), saved) for word in (read_word, _as_dumped))


def versions() -> dict[str, str]:
    import tensorflow  # whose distribution has several names

    libraries = {name: metadata.version(name) for name in ("numpy", "gymnasium")}
    ours = {"tf1rl": VERSION, "python": platform.python_version()}
    return {**ours, "tensorflow": tensorflow.__version__, **libraries}


def _is_alike(given: Any, saved: Any) -> bool:
    if isinstance(given, Mapping) and isinstance(saved, Mapping):
        keys = [key if key in saved else json.dumps(key, default=repr) for key in given]
        return set(keys) == set(saved) and all(map(_is_alike, given.values(), map(saved.get, keys)))
    if isinstance(given, list | tuple) and isinstance(saved, list | tuple):
        return len(given) == len(saved) and all(map(_is_alike, given, saved))
    readings = [saved, read_word(saved)] if isinstance(saved, str) else [saved]
    return any(given == value or repr(given) == repr(value) for value in readings)  # NaN equals nothing


def _as_dumped(word: str) -> Any:
    """A bare word as PyYAML means it. To the writer of this file, ``None`` and ``1e3`` are text."""
    node = yaml.ScalarNode(_LOADER.resolve(yaml.ScalarNode, word, (True, False)), word)
    is_typed = node.tag.endswith((":null", ":bool", ":int", ":float"))
    return _LOADER.yaml_constructors[node.tag](_LOADER, node) if is_typed else word


_LOADER: Any = yaml.SafeLoader("")


def _dumped(value: Any) -> str:
    return yaml.safe_dump(value, sort_keys=False, allow_unicode=True)


def _is_plain_yaml(mapping: dict[Any, Any]) -> bool:
    """Whether YAML without tags gives it back exactly. A tuple, for one, would come back as a list."""
    try:
        text = _dumped(mapping)
        return "!!" not in text and repr(YamlText(text, _as_dumped).value()) == repr(mapping)
    except yaml.YAMLError:
        return False
