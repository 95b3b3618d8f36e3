"""A notebook's code cells as a script: ``python -m tf1rl.compat.notebook FILE [ARGS]``."""

import ast
import contextlib
import json
import linecache
import re
import subprocess
import sys
from pathlib import Path
from types import ModuleType

from tf1rl.compat.python.empty_lists import compiled
from tf1rl.errors import Error, missing_extra, notify
from tf1rl.system.files import reading, shown

_CALL_OF_IPYTHON = re.compile(
    r"get_ipython\(\)\.(system|getoutput|run_line_magic|run_cell_magic)(\(['\"].*['\"]\))$", re.M
)
_ONLY_FOR_DISPLAY = r"%(matplotlib|load_ext|reload_ext|autoreload|config|tensorflow_version|tensorboard|pinfo2?)\b"
_INSTALLS = r"[!%]\s*(sudo\s+)?(\S*(python|executable)\S* -m )?(pip|conda|apt)"


def code_cells(path: Path, notifies: bool = False) -> dict[str, str]:
    """Each code cell as plain Python with the same line numbers, under a name for tracebacks."""
    try:
        with reading(path):
            notebook = json.loads(path.read_bytes())
        cells = [cell for sheet in notebook.get("worksheets", [notebook]) for cell in sheet["cells"]]
        sources = ["".join(cell.get("source", cell.get("input"))) for cell in cells if cell["cell_type"] == "code"]
    except (ValueError, LookupError, TypeError, AttributeError):
        raise Error(f"{shown(path)} is not a Jupyter notebook.") from None
    names = (f"{shown(path)}, cell {number}" for number in range(1, len(sources) + 1))
    return {name: _plain(source, name, notifies) for name, source in zip(names, sources, strict=True)}


def _plain(source: str, name: str, notifies: bool) -> str:
    """IPython turns its own syntax into calls of its shell, and those are replaced here."""

    def replacement(call: re.Match[str]) -> str:
        first, *rest = ast.literal_eval(call[2][:-1] + ",)")
        if rest and first in ("time", "capture"):
            return "\n" * (len(rest) - 1) + _plain(rest[-1], name, notifies).rstrip()
        if re.match(_INSTALLS, line := f"%{first} {rest[0]}" if rest else f"!{first}") and notifies:
            notify(f"skipping {line.strip()}, since an old package could break this installation.")
        if re.match(f"{_ONLY_FOR_DISPLAY}|{_INSTALLS}", line):
            return "None"
        if rest:
            magic = "%" * len(rest) + first
            raise Error(f"{name} uses {magic}, which needs IPython. There, call tf1rl.compat.enable() first.")
        return f"__import__('sys').modules['tf1rl.compat.notebook'].shell({first!r}, {call[1] == 'getoutput'})"

    with contextlib.suppress(SyntaxError):
        ast.parse(source, name)
        return source + "\n"
    try:
        from IPython.core.inputtransformer2 import TransformerManager
    except ImportError:
        raise missing_extra(f"{name} is not plain Python, and so", "compat") from None
    blank_lines = "\n" * source[: len(source) - len(source.lstrip())].count("\n")  # which IPython drops
    transformed = TransformerManager().transform_cell(source)  # type: ignore[no-untyped-call]
    return blank_lines + _CALL_OF_IPYTHON.sub(replacement, transformed)


def shell(command: str, captures: bool) -> list[str] | None:
    """``!command``, with the caller's variables for ``{name}`` and ``$name``."""
    from IPython.utils.text import DollarFormatter, SList

    caller = sys._getframe(1)  # noqa: SLF001
    with contextlib.suppress(Exception):  # as in IPython, since $HOME and awk's braces are for the shell
        command = DollarFormatter().vformat(command, [], {**caller.f_globals, **caller.f_locals})
    if captures:
        return SList(subprocess.getoutput(command).splitlines())
    sys.stdout.flush()
    subprocess.run(command, shell=True)
    return None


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
