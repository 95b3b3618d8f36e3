"""What a typed value stands for. Flags, settings files and sweep files all read their values here.

A text that has no one meaning raises ``ValueError``, with the cause.
"""

import ast
import contextlib
import enum
import json
import math
import re
import reprlib
import warnings
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np
import yaml

from tf1rl.errors import notify

MOST_ITEMS = 200_000  # aliases can make a small file a huge value
QUOTED = re.compile(r"""(?<![\w\\])(b?"(?:\\.|[^"\\\n])*"|b?'(?:\\.|''|[^'\\\n])*'|'[^'\n]*')""")

_SWITCHES = {"yes": True, "on": True, "no": False, "off": False}
_WORDS = {
    spelling: value
    for word, value in {"true": True, "false": False, "null": None, ".inf": math.inf, **_SWITCHES}.items()
    for spelling in (word, word.title(), word.upper())
}
_WORDS |= {"None": None, "~": None, "": None, "-.inf": -math.inf, ".nan": math.nan, ".NaN": math.nan}
_WORDS |= {word: float(word) for word in ("inf", "-inf", "Infinity", "-Infinity", "nan", "NaN")}
_KEY = re.compile(r"(?:^|(?<![,;\s])[,;\s]+)([^\W\d][\w.-]*)\s*(?:=|:(?!//|\\))")
_PYTHONS_ESCAPES = re.compile(r"'(?![A-Z]:\\[nrt]\w)(?:[^'\\]|\\[\\'nrtxuU])*'")


def read_word(text: str) -> Any:
    """A value without quotes: a number, a switch, None, a tuple, or else the text itself."""
    if text in _WORDS:
        return _WORDS[text]
    with contextlib.suppress(ValueError):
        return int(text, 0 if text.lstrip("+-").startswith(("0x", "0o", "0b")) else 10)
    with contextlib.suppress(ValueError):
        if math.isfinite(number := float(text)):
            return number
    with contextlib.suppress(ValueError):
        if text.startswith(("(", "b'", 'b"', "set()")) and isinstance(value := read_python(text), tuple | bytes | set):
            return value
    return text


def read_value(text: str, word: Callable[[str], Any] = read_word) -> Any:
    """A word, or what is in quotes or brackets as JSON, Python or YAML has it."""
    if not text.startswith(("[", "{", "'", '"')):
        return word(text)
    with contextlib.suppress(json.JSONDecodeError):
        return json.loads(text, object_pairs_hook=unique)
    as_python = QUOTED.sub(_as_python_quotes, text)
    with contextlib.suppress(NotPython):
        return read_python(as_python, has_text=False)
    with contextlib.suppress(yaml.YAMLError, NotPython):
        return YamlText(text, word).value()
    with contextlib.suppress(NotPython):
        return read_python(as_python)  # such as {a:1}, where YAML wants a space
    raise ValueError(f"{reprlib.repr(text)} is not JSON, Python or YAML. Put it in quotes if it is text")


def read_keywords(text: str, word: Callable[[str], Any] = read_word) -> dict[Any, Any]:
    """``a=1,b=2``, ``a=1 b=2``, or a mapping in braces."""
    if (text := text.strip()).startswith("{") and text.endswith("}"):
        with contextlib.suppress(ValueError):
            if isinstance(mapping := read_value(text, word), dict):
                return mapping
        text = text[1:-1].strip()
    outline = _outline(text)
    keys = list(_KEY.finditer(outline))
    if not keys or keys[0].start():
        raise ValueError("it does not begin with NAME=")
    pairs = []
    for key, end in zip(keys, [*(key.start() for key in keys[1:]), len(text.rstrip(",; \n"))], strict=True):
        name, value = text[key.start(1) : key.end(1)], text[key.end() : end].strip()
        first, *others = outline[key.end() : end].split() or [""]
        if not value or "," in outline[key.end() : end] or (others and not isinstance(read_word(first), str)):
            advice = "A list needs brackets, a number a decimal point, and such a text quotes"
            raise ValueError(
                f"{name} has {f'several values, {reprlib.repr(value)}. {advice}' if value else 'no value'}"
            )
        pairs.append((read_value(name, str), read_value(value, word)))
    return unique(pairs)


class NotPython(ValueError):
    pass


def read_python(text: str, has_text: bool = True) -> Any:
    """A Python literal, in which a name is a word such as ``true`` or ``inf``, or else, with ``has_text``, text."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # about escapes in strings
            tree = _NamesAsWords(has_text).visit(ast.parse(text, mode="eval"))
        value = ast.literal_eval(tree)
    except (SyntaxError, ValueError, TypeError, MemoryError):  # the last is the parser's, for deep nesting
        raise NotPython(f"{reprlib.repr(text)} is not a Python literal") from None
    for mapping in (node for node in ast.walk(tree) if isinstance(node, ast.Dict)):
        unique((ast.literal_eval(key), None) for key in mapping.keys if key)
    return value


class YamlText:
    """A YAML document. Its bare words are read by ``word``, since YAML 1.1 makes 8 of ``010`` and 750 of ``12:30``."""

    def __init__(self, text: str, word: Callable[[str], Any] = read_word) -> None:
        self._text, self._word, self._items = text, word, 0
        self.root: yaml.Node | None = yaml.compose(text, yaml.SafeLoader)

    def value(self, node: Any = None) -> Any:
        node = node or self.root
        self._count()
        if self._text.startswith("!", node.start_mark.index):  # a tag says what it is
            return literal(yaml.SafeLoader("").construct_document(node))
        if isinstance(node, yaml.ScalarNode):
            return node.value if node.style else self._word(node.value)
        if self.has_tuples(node):
            return read_python(self._text[node.start_mark.index : node.end_mark.index])
        if isinstance(node, yaml.SequenceNode):
            return [self.value(item) for item in node.value]
        return {key: self.value(item) for key, item in self.entries(node).items()}

    def entries(self, mapping: yaml.Node) -> dict[Any, yaml.Node]:
        """By key, with those that ``<<`` brings in."""
        inherited: dict[Any, yaml.Node] = {}
        own: dict[Any, yaml.Node] = {}
        for key, node in mapping.value:
            self._count()
            if key.tag.endswith(":merge"):
                for parent in reversed(node.value if isinstance(node, yaml.SequenceNode) else [node]):
                    self._require(isinstance(parent, yaml.MappingNode), key, "<< takes only mappings")
                    inherited |= self.entries(parent)
                continue
            self._require(isinstance(key, yaml.ScalarNode), key, "a key must be one word")
            name = key.value if key.value.lower() in _SWITCHES else self.value(key)
            has_colon = node.value != "" or node.style or ":" in self._text[key.end_mark.index : node.end_mark.index]
            self._require(has_colon, key, f"{name} has no value. A colon and a space go between a key and its value")
            self._require(name not in own, key, f"{name} is given twice")
            own[name] = node
        return inherited | own

    @staticmethod
    def has_tuples(node: Any) -> bool:
        """Whether YAML has split one at its commas, as it does within brackets."""
        items = [item for entry in node.value for item in (entry if isinstance(entry, tuple) else [entry])]
        words = (item.value for item in items if isinstance(item, yaml.ScalarNode) and not item.style)
        return bool(node.flow_style) and any(word.count("(") != word.count(")") for word in words)

    def _count(self) -> None:
        self._items += 1
        if self._items > MOST_ITEMS:
            raise ValueError(f"it holds more than {MOST_ITEMS:,} values, the limit")

    @staticmethod
    def _require(holds: object, node: yaml.Node, problem: str) -> None:
        if not holds:
            raise Misplaced(None, None, problem, node.start_mark)


class Misplaced(yaml.MarkedYAMLError):
    """Valid YAML that would lose a key."""


def literal(value: Any) -> Any:
    """A copy that holds only what Python can spell, so that a file can keep it exactly."""
    if isinstance(value, enum.Enum) and isinstance(value, int | float | str):
        notify(f"{value!r} is passed on as {value.value!r}, which is all that a run can save of it.")
        return literal(value.value)
    if isinstance(value, np.number | np.bool_):
        return literal(value.item()) if value.itemsize <= 8 else float(value)
    if isinstance(value, Mapping):
        return {literal(key): literal(item) for key, item in value.items()}
    for container in (list, tuple, set):
        if isinstance(value, container):
            return container(map(literal, value))
    kinds: list[Any] = [bool, int, float, complex, str, bytes]
    for kind in kinds:
        if isinstance(value, kind):
            return kind(value)
    if value is not None:
        raise ValueError(f"a run cannot save this {type(value).__name__}")
    return None


def unique(pairs: Iterable[tuple[Any, Any]]) -> dict[Any, Any]:
    mapping = {}
    for key, value in pairs:
        if key in mapping:
            raise ValueError(f"{key} is given twice")
        mapping[key] = value
    return mapping


class _NamesAsWords(ast.NodeTransformer):
    def __init__(self, has_text: bool) -> None:
        self._has_text = has_text

    def visit_Name(self, node: ast.Name) -> ast.AST:
        is_as_typed = node.end_col_offset == node.col_offset + len(node.id)  # Python normalises some letters
        is_word = is_as_typed and (self._has_text or node.id in _WORDS)
        return ast.Constant(_WORDS.get(node.id, node.id)) if is_word else node

    def visit_Dict(self, node: ast.Dict) -> ast.AST:
        switches = [isinstance(key, ast.Name) and key.id.lower() in _SWITCHES and key.id for key in node.keys]
        node.keys = [ast.Constant(name) if name else key for name, key in zip(switches, node.keys, strict=True)]
        return self.generic_visit(node)

    def visit_Set(self, node: ast.Set) -> ast.AST:
        if any(isinstance(item, ast.Name) and item.id not in _WORDS for item in node.elts):
            raise ValueError("these are keys that lack their values")
        return self.generic_visit(node)

    def visit_Call(self, node: ast.Call) -> ast.AST:
        return node  # for set()


def _as_python_quotes(quoted: re.Match[str]) -> str:
    """In YAML's single quotes a backslash is itself, as in a Windows path, and a quote is doubled."""
    is_pythons = not quoted[0].startswith("'") or _PYTHONS_ESCAPES.fullmatch(quoted[0])
    return quoted[0] if is_pythons else repr(quoted[0][1:-1].replace("''", "'"))


def _outline(text: str) -> str:
    """The text with all that is in quotes or brackets blanked out."""
    letters, depth = [], 0
    for letter in QUOTED.sub(lambda quoted: "_" * len(quoted[0]), text):
        depth += letter in "([{"
        letters.append("_" if depth else letter)
        depth -= letter in ")]}"
    if depth:
        raise ValueError("its brackets do not match. Put a text that has such brackets in quotes")
    return "".join(letters)
