"""Reading YAML files as people write and save them."""

import contextlib
import json
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

import yaml

from tf1rl.errors import DamagedFile, Error, notify
from tf1rl.system.files import decoded, reading, shown
from tf1rl.system.values import QUOTED, Misplaced, YamlText, unique

LARGEST_FILE = 1_000_000


def read_mapping(path: Path, grids: Collection[str] = ()) -> dict[str, Any]:
    """The file's top-level keys. Their scalar values stay text, for each setting to read by its own type.

    The keys in ``grids`` hold a mapping from settings to lists of values, which stay text too.
    """

    def value_of(node: yaml.Node, is_axis: bool = False) -> Any:
        if is_axis and isinstance(node, yaml.SequenceNode) and not document.has_tuples(node):
            return [*map(value_of, node.value)]
        return node.value if isinstance(node, yaml.ScalarNode) else document.value(node)

    def entries_of(mapping: yaml.Node, is_grid: bool) -> Iterator[tuple[str, Any]]:
        for key, node in document.entries(mapping).items():
            has_axes = key in grids and isinstance(node, yaml.MappingNode) and not is_grid
            yield str(key), unique(entries_of(node, True)) if has_axes else value_of(node, is_grid)

    # Tabs and pasted no-break spaces look like spaces, but YAML does not take them as such.
    pieces = QUOTED.split(read_text(path))
    pieces[::2] = [piece.replace("\N{NO-BREAK SPACE}", " ").expandtabs(4) for piece in pieces[::2]]
    with parsing_yaml(path):
        with contextlib.suppress(json.JSONDecodeError):  # of which YAML misreads some
            if isinstance(entries := json.loads("".join(pieces), object_pairs_hook=unique), dict):
                return entries
        document = YamlText("".join(pieces))
        if not isinstance(root := document.root, yaml.MappingNode | None):
            raise Error(f"{shown(path)} must hold lines of the form 'name: value', with a space after the colon.")
        return {} if root is None else unique(entries_of(root, False))


@contextlib.contextmanager
def parsing_yaml(path: Path) -> Iterator[None]:
    try:
        yield
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        problem = error.problem if isinstance(error, Misplaced) else f"not valid YAML ({error.problem})"
        raise DamagedFile(f"{shown(path)}{line}: {problem}.") from None
    except (yaml.YAMLError, RecursionError):
        raise DamagedFile(f"{shown(path)} is not a YAML text file.") from None
    except ValueError as error:
        raise DamagedFile(f"{shown(path)}: {error}.") from None


def read_text(path: Path) -> str:
    with reading(path), path.open("rb") as file:
        content = file.read(LARGEST_FILE + 1)
    if len(content) > LARGEST_FILE:
        raise Error(f"{shown(path)} is larger than 1 MB, the limit for a settings file.")
    text = decoded(content)
    doubtful = [line.strip() for line in text.splitlines() if not "".join(line.partition("#")[0].split()).isascii()]
    if doubtful and not any(doubtful[0].encode(encoding) in content for encoding in ("utf-8", "utf-16le", "utf-16be")):
        notify(f"{shown(path)} is not in UTF-8, so its letters are a guess: {doubtful[0][:100]}")
    return text
