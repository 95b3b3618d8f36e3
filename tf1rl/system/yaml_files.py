"""Reading YAML as people write and save it."""

import json
import re
from collections.abc import Collection
from pathlib import Path
from typing import Any

import yaml

from tf1rl.errors import Error
from tf1rl.system.files import decoded, shown

LARGEST_FILE = 1_000_000


class _Loader(yaml.SafeLoader):
    """Safe YAML in which ``1e-3`` is a number, as it is everywhere outside YAML 1.1."""


_Loader.add_implicit_resolver(
    "tag:yaml.org,2002:float", re.compile(r"[-+]?(\d+\.?\d*|\.\d+)[eE][-+]?\d+$"), list("-+.0123456789")
)


def read_mapping(path: Path, grids: Collection[str] = ()) -> dict[str, Any]:
    """The file's top-level keys. Their scalar values stay text, for each setting to read by its own type.

    YAML's guesses would make 8 of ``010``, and false of a choice called ``off``. The keys in ``grids`` hold
    a mapping from settings to lists of values, which stay text too.
    """

    def value_of(node: yaml.Node) -> Any:
        return node.value if isinstance(node, yaml.ScalarNode) else loader.construct_object(node, deep=True)

    def values_of(node: yaml.Node) -> Any:
        return [*map(value_of, node.value)] if isinstance(node, yaml.SequenceNode) else value_of(node)

    def entries_of(mapping: yaml.MappingNode, is_grid: bool) -> dict[str, Any]:
        entries: dict[str, Any] = {}
        for key, node in mapping.value:
            if (name := str(key.value)) in entries:
                raise Error(f"{shown(path)}, line {key.start_mark.line + 1}: {name} is given twice.")
            if name in grids and isinstance(node, yaml.MappingNode) and not is_grid:
                entries[name] = entries_of(node, is_grid=True)
            else:
                entries[name] = values_of(node) if is_grid else value_of(node)
        return entries

    try:
        loader = _Loader(read_text(path))
        root = loader.get_single_node()
        if root is None:
            return {}
        if not isinstance(root, yaml.MappingNode):
            raise Error(f"{shown(path)} must hold lines of the form 'name: value', with a space after the colon.")
        return entries_of(root, is_grid=False)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise Error(f"{shown(path)}{line}: not valid YAML ({error.problem}).") from None
    except (yaml.YAMLError, ValueError, RecursionError):
        raise Error(f"{shown(path)} is not a YAML text file.") from None


def parse_inline(text: str) -> Any:
    """A mapping typed on a command line: ``{a: 1, b: 2}``, JSON, or ``a=1,b=2``."""
    if not text.strip().startswith("{"):
        pairs, count = re.subn(r"(?:^|[,\s]+)([A-Za-z_]\w*)\s*[=:]", r", \1: ", text.strip())
        text = "{" + pairs.removeprefix(",") + "}" if count else text
    try:
        return yaml.load(re.sub(r"([{,]\s*\w+):(?=\S)", r"\1: ", text), _Loader)
    except (yaml.YAMLError, RecursionError) as error:
        raise ValueError(str(error)) from None


def plain_data(value: Any) -> Any:
    """The value as it comes back from a file: lists for tuples, and nothing but numbers, text and containers."""
    text = ""
    try:
        for piece in json.JSONEncoder().iterencode(value):
            text += piece
            if len(text) > LARGEST_FILE:  # aliases can make a small file a huge value
                raise ValueError("too large")
    except (TypeError, RecursionError) as error:
        raise ValueError(str(error)) from None
    return json.loads(text)


def read_text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            content = file.read(LARGEST_FILE + 1)
    except OSError as error:
        raise Error(f"Cannot read {shown(path)}: {error.strerror}.") from None
    if len(content) > LARGEST_FILE:
        raise Error(f"{shown(path)} is larger than 1 MB, the limit for a settings file.")
    # Tabs and pasted no-break spaces look like spaces, but YAML does not take them as such.
    return decoded(content).replace("\N{NO-BREAK SPACE}", " ").expandtabs(4)
