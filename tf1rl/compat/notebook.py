"""A notebook's code cells as a script: ``python -m tf1rl.compat.notebook FILE [ARGS]``."""

import json
import linecache
import re
import sys
from pathlib import Path
from types import ModuleType

from tf1rl.compat.python.empty_lists import compiled
from tf1rl.errors import Error, notify
from tf1rl.system.files import shown

_ONLY_FOR_DISPLAY = (
    r"%(matplotlib|load_ext|reload_ext|autoreload|config|tensorflow_version|tensorboard)\b|%%(time|capture)\b"
)
_INSTALLS = r"[!%]\s*(sudo\s+)?(\S*python\S* -m )?(pip|conda|apt)"


def code_cells(path: Path, notifies: bool = False) -> dict[str, str]:
    """Each code cell as plain Python with the same line numbers, under a name for tracebacks."""
    try:
        notebook = json.loads(path.read_bytes())
        cells = notebook["cells"] if "cells" in notebook else notebook["worksheets"][0]["cells"]
        sources = ["".join(cell.get("source", cell.get("input"))) for cell in cells if cell["cell_type"] == "code"]
    except (ValueError, LookupError, TypeError, AttributeError):
        raise Error(f"{shown(path)} is not a Jupyter notebook.") from None
    names = (f"{shown(path)}, cell {number}" for number in range(1, len(sources) + 1))
    return {name: _plain(source, name, notifies) for name, source in zip(names, sources, strict=True)}


def _plain(source: str, name: str, notifies: bool) -> str:
    """Translate the lines that Python itself refuses, so that a ``%`` within a string or a formula is left alone."""
    lines = source.splitlines()
    while True:
        try:
            compile(text := "\n".join(lines) + "\n", name, "exec", dont_inherit=True)
            return text
        except SyntaxError as error:
            place = min(error.lineno or 1, len(lines)) - 1
        line = lines[place].lstrip()
        if re.match(f"{_ONLY_FOR_DISPLAY}|{_INSTALLS}", line):
            if notifies and re.match(_INSTALLS, line):
                notify(f"skipping {line.strip()}, since an old package could break this installation.")
            statement = "pass"
        elif line.startswith("%time "):
            statement = line.removeprefix("%time ")
        elif line.startswith("!"):
            statement = f"__import__('subprocess').run({line[1:]!r}, shell=True)"
        elif line.startswith("%"):
            raise Error(f"{name} uses {line.split()[0]}, which needs IPython. There, call tf1rl.compat.enable() first.")
        else:
            return text
        lines[place] = lines[place].removesuffix(line) + statement


def run(path: Path) -> None:
    main = ModuleType("__main__")
    sys.modules["tf1rl.compat.notebook"], sys.modules["__main__"] = sys.modules["__main__"], main
    sys.path[0] = str(path.parent)
    cells = code_cells(path, notifies=True)
    for name, source in cells.items():
        linecache.cache[name] = len(source), None, source.splitlines(keepends=True), name
    for code in [compiled(source, name) for name, source in cells.items()]:
        exec(code, vars(main))


if __name__ == "__main__":
    del sys.argv[0]
    run(Path(sys.argv[0]).absolute())
