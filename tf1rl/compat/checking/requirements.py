"""The packages that a project declares, in any of the usual files. ``setup.py`` is read, and never run."""

import ast
import configparser
import re
import sys
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml
from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from tf1rl.compat.checking.source import parsed
from tf1rl.system.files import decoded, shown

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

FILE_NAME = re.compile(
    r"(?i).*requirements?.*\.(txt|in)|setup\.(py|cfg)|pyproject\.toml|Pipfile|(.*environment|conda|(.*[-_])?env\b).*\.ya?ml"
)
_SUBFOLDERS = "conda", "docker", "environment", "install", "setup"
_SETUP_KEYS = "install_requires", "extras_require", "dependency_links"
_URL = re.compile(r"(?:([\w.-]+)(?:\[.*\])?\s*@\s*)?((?:(?:git|hg|svn|bzr)\+|(?:https?|git|file)://)\S+)(?:\s+;.*)?")
_CONDA = re.compile(r"(?:\S+::)?([\w.-]+)\s*(?:={1,2}\s*(\d[\w.]*)\*?(?:=\S+)?|[<>!].*)?")


@dataclass(frozen=True)
class Declared:
    name: str
    place: str
    specifier: SpecifierSet = field(default_factory=SpecifierSet)
    url: str | None = None
    is_on_pypi: bool = True
    """Not known of a conda package, or where the file names another index."""
    extras: frozenset[str] = frozenset()


class Requirements:
    """What the files in some folders declare, those of the first folder first."""

    def __init__(self, folders: Iterable[Path]) -> None:
        self.declared: list[Declared] = []
        self.unread: list[str] = []
        """For each file or line that could not be understood, a message."""
        self._seen: set[Path] = set()
        for folder in folders:
            for place in (folder, *(folder / name for name in _SUBFOLDERS)):
                paths = [path for path in place.glob("*") if FILE_NAME.fullmatch(path.name) and path.is_file()]
                # The shortest name is the main file: requirements.txt before requirements-dev.txt.
                for path in sorted(paths, key=lambda path: (path.suffix != ".txt", len(path.name), path.name)):
                    self._read(path)
            for path in sorted(folder.glob("requirements/*.txt")):
                self._read(path)

    def _read(self, path: Path) -> None:
        if (path := path.resolve()) in self._seen:
            return
        self._seen.add(path)
        by_suffix = {".py": self._setup_py, ".cfg": self._setup_cfg, ".toml": self._toml}
        by_suffix |= dict.fromkeys((".yml", ".yaml"), self._conda)
        read = self._toml if path.name == "Pipfile" else by_suffix.get(path.suffix, self._pip)
        try:
            read(path, "\n".join(decoded(path.read_bytes()).splitlines()))
        except OSError as error:
            self.unread.append(f"{shown(path)}: It cannot be read: {error.strerror}.")
        # The last two come from a file whose syntax is right and whose structure is not.
        except (SyntaxError, ValueError, configparser.Error, yaml.YAMLError, AttributeError, TypeError) as error:
            self.unread.append(f"{shown(path)}: It cannot be read: {' '.join(str(error).split())}.")

    def _pip(self, path: Path, text: str) -> None:
        is_on_pypi = not re.search(r"(?m)^\s*(-i|--index-url)[ =]*(?![ =]|https?://pypi\.)", text)
        pending = ""
        for number, line in enumerate(text.splitlines(), 1):
            line = pending + re.sub(r"(^|\s)#.*", "", line).strip()
            pending = line[:-1] if line.endswith("\\") else ""
            if not pending:
                self._line(line, path, f"{shown(path)}:{number}", is_on_pypi)
        self._line(pending, path, shown(path), is_on_pypi)

    def _lines(self, lines: Iterable[str], path: Path) -> None:
        for text in lines:
            for line in text.splitlines():
                self._line(re.sub(r"(^|\s)#.*", "", line).strip(), path, shown(path))

    def _line(self, line: str, path: Path, place: str, is_on_pypi: bool = True) -> None:
        line = re.sub(r"^(-e|--editable)[\s=]*|\s+--\w.*", "", line).strip()
        if include := re.fullmatch(r"(?:-r|--requirement|file:(?!/))[\s=]*(.+)", line):
            self._read(path.parent / include[1].strip("\"'").removeprefix("file:").replace("\\", "/"))
        elif not line or line.startswith(("-", ".", "/")):  # pip's options, and the project's own folders
            pass
        elif line.isprintable() and (link := _URL.fullmatch(line)):
            self.declared.append(_linked(link[1], link[2], place))
        elif listed := re.fullmatch(r"([\w.-]+)\s+(\d[\w.]*)", line):  # as pip list prints it
            self._line(f"{listed[1]}=={listed[2]}", path, place, is_on_pypi)
        elif re.fullmatch(r"[\w.-]+=\d\S*", line):  # as conda list --export does
            self._conda_line(line, place)
        elif not re.fullmatch(r"Package\s+Version", line):
            try:
                wanted = Requirement(line)
            except InvalidRequirement:
                self.unread.append(f"{place}: This is not a requirement, and is passed over: {line[:80]}")
                return
            if wanted.marker is None or wanted.marker.evaluate():
                name, extras = canonicalize_name(wanted.name), frozenset(wanted.extras)
                self.declared.append(Declared(name, place, wanted.specifier, None, is_on_pypi, extras))

    def _setup_py(self, path: Path, text: str) -> None:
        nodes = [*ast.walk(parsed(text))]
        values: dict[str, list[ast.AST]] = {}
        for node in nodes:
            match node:
                case ast.Assign([target], value) | ast.AugAssign(target, _, value):
                    values.setdefault(ast.unparse(target).partition("[")[0], []).append(value)
                case ast.Call(ast.Attribute(ast.Name(name), "append" | "extend"), [value]):
                    values.setdefault(name, []).append(value)
                case ast.keyword(str(key), value) if key in _SETUP_KEYS:
                    values.setdefault("setup()", []).append(value)
                case ast.Dict(keys, entries):
                    pairs = zip(keys, entries, strict=True)
                    wanted = [entry for key, entry in pairs if getattr(key, "value", None) in _SETUP_KEYS]
                    values.setdefault("setup()", []).extend(wanted)
        self._lines(_strings(ast.Name("setup()"), values), path)

    def _setup_cfg(self, path: Path, text: str) -> None:
        (parser := configparser.ConfigParser(interpolation=None, strict=False)).read_string(text, path.name)
        extras = parser["options.extras_require"].values() if parser.has_section("options.extras_require") else ()
        for value in (parser.get("options", "install_requires", fallback=""), *extras):
            self._lines([value] if "\n" in value else value.split(";"), path)

    def _toml(self, path: Path, text: str) -> None:
        tables = tomllib.loads(text)
        project, poetry = tables.get("project", {}), tables.get("tool", {}).get("poetry", {})
        for lines in (project.get("dependencies", ()), *project.get("optional-dependencies", {}).values()):
            self._lines(lines, path)
        for packages in (tables.get("packages", {}), tables.get("dev-packages", {}), poetry.get("dependencies", {})):
            self._lines((_toml_line(name, wanted) for name, wanted in packages.items() if name != "python"), path)

    def _conda(self, path: Path, text: str) -> None:
        content = yaml.safe_load(text)
        entries = (content.get("dependencies") or ()) if isinstance(content, dict) else ()
        for entry in sorted(entries, key=lambda entry: not isinstance(entry, dict)):
            if isinstance(entry, dict):
                self._lines(entry.get("pip") or (), path)
            else:
                self._conda_line(str(entry), shown(path))

    def _conda_line(self, line: str, place: str) -> None:
        if match := _CONDA.fullmatch(line):
            release = re.match(r"\d+(\.\d+)*", match[2] or "")  # conda's 1.2 means any 1.2.x
            specifier = SpecifierSet(f"=={release[0]}.*" if release else "")
            self.declared.append(Declared(canonicalize_name(match[1]), place, specifier, is_on_pypi=False))


def _linked(name: str | None, url: str, place: str) -> Declared:
    # GitHub no longer serves git://, and SSH needs an account.
    url = re.sub(r"^(git\+)?(git://|(ssh://)?git@)github\.com[:/]", "git+https://github.com/", url)
    address, _, fragment = url.partition("#")
    options = dict(option.partition("=")[::2] for option in fragment.split("&"))
    repository = re.search(r"(?:github|gitlab)\.com/[^/]+/([\w.-]+)", address)
    name = name or options.get("egg") or (repository[1] if repository else address.rstrip("/").rpartition("/")[2])
    name = re.split(r"\[|@|\.git$|\.zip$|\.tar\.|-\d|==", name)[0]
    if address.startswith("file:"):  # pip freeze gives these for conda's packages
        return Declared(canonicalize_name(name), place, is_on_pypi=False)
    subdirectory = f"#subdirectory={options['subdirectory']}" if "subdirectory" in options else ""
    return Declared(canonicalize_name(name), place, url=re.sub("^git://", "git+git://", address) + subdirectory)


def _strings(node: ast.AST, values: dict[str, list[ast.AST]]) -> Iterator[str]:
    """The strings that may end up in an expression's value. Each variable is taken out of ``values`` once."""
    parts: Iterable[ast.AST] = ast.iter_child_nodes(node)
    match node:
        case ast.Constant(str(text)):
            yield text
        case ast.Name(name):
            parts = values.pop(name, ())
        case ast.Dict():
            parts = node.values
        case ast.IfExp():
            parts = node.body, node.orelse
        case ast.Subscript():
            parts = [node.value]
        case ast.Call(ast.Attribute(ast.Constant(str(text)), "split" | "splitlines")):
            parts = [ast.Constant(word) for word in text.split()]
        case ast.Call(ast.Name("dict" | "list" | "sorted")):
            pass
        case ast.Call() | ast.ListComp() | ast.JoinedStr():
            parts = ()
    for part in parts:
        yield from _strings(part, values)


def _toml_line(name: str, wanted: Any) -> str:
    """An entry of a Pipfile or of Poetry, as pip would have it."""
    details = wanted if isinstance(wanted, Mapping) else {"version": wanted if isinstance(wanted, str) else "*"}
    if "git" in details:
        revision = next((f"@{details[key]}" for key in ("ref", "rev", "tag", "branch") if key in details), "")
        return f"{name} @ git+{details['git'].removeprefix('git+')}{revision}"
    if "path" in details:
        return ""
    version = details.get("version", "*").strip()
    if caret := re.fullmatch(r"\^((0\.\d+|\d+).*)", version):
        return f"{name}>={caret[1]},=={caret[2]}.*"
    if tilde := re.fullmatch(r"~((\d+(\.\d+)?).*)", version):
        return f"{name}>={tilde[1]},=={tilde[2]}.*"
    return name + ("" if version == "*" else f"=={version}" if version[:1].isdigit() else version)
