"""``tf1rl run``."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from tf1rl.compat import importing, notebook, options
from tf1rl.compat.python import empty_lists
from tf1rl.errors import Error, RunFailed, nearest, printable
from tf1rl.system import signals
from tf1rl.system.files import absolute, shown
from tf1rl.system.processes import start_guard

_HAS_EXEC = os.name != "nt"
_SWITCHES = "--check", "--plain-session"
_HELP = """\
usage: {program} [options] SCRIPT [ARGS]
       {program} [options] -m MODULE [ARGS]

Run a script or a notebook from the days of TensorFlow 1 and gym, unedited. All that follows it is its own.
This executes the script with your rights, and is not a sandbox.

options:
  --check            run nothing, but say what the script lacks, and how to install it
  --old PACKAGE      give this installed package the old TensorFlow, NumPy and standard library; may be repeated
  --current PACKAGE  give it today's; without either flag, its metadata decides
  --plain-session    leave Session.run as TensorFlow has it, which is slower"""


def main(arguments: Sequence[str], program: str) -> None:
    words, switches = list(arguments), set()
    packages: dict[str, list[str]] = {"--old": [], "--current": []}
    while words and words[0].startswith("-") and words[0] != "-m":
        flag, equals, value = words.pop(0).partition("=")
        if (flag := flag.replace("_", "-")) in ("-h", "--help"):
            print(_HELP.format(program=program))
            return
        if flag in packages and (value or words):
            packages[flag].append(value or words.pop(0))
        elif flag in _SWITCHES and not equals:
            switches.add(flag)
        elif flag not in packages:
            raise Error(
                f"Unknown option {flag}.{nearest(flag, [*packages, *_SWITCHES])} Name the script before its own."
            )
    only_checks = "--check" in switches
    if len(words) > 1 and words[0] in ("python", "python3") and not Path(words[0]).is_file():
        del words[0]  # as in a command that is pasted from an old README
    module = words[1] if len(words) > 1 and words[0] == "-m" else ""
    if not words or words == ["-m"] or (words[0].startswith("-") and words[0] != "-m"):
        raise Error(f"Name the script first: {program} [options] SCRIPT [ARGS], or {program} -m MODULE [ARGS].")
    path = None if words[0] == "-m" else absolute(words[0])
    if path is not None and not (path.is_file() or (path / "__main__.py").is_file()):
        raise Error(f"There is no script {shown(path)}." + " For a module, put -m before it." * (path.suffix != ".py"))
    plain_session = "--plain-session" in switches
    variables = importing.environment(packages["--old"], packages["--current"], plain_session, module, path)
    if only_checks:
        _check(path or words[1], words[1:], variables)
    elif path is not None and path.suffix == ".ipynb":
        notebook.code_cells(path)  # a mistake here gets one line
        _exec_python(variables, "-m", notebook.__name__, *words)
    elif path is not None and path.suffix == ".py" and path.is_file() and empty_lists.compares_with_empty_list(path):
        _exec_python(variables, *empty_lists.RUN_SCRIPT, *words)
    else:
        _exec_python(variables, *words)


def _exec_python(changes: dict[str, str], *arguments: str) -> None:
    """The script gets its own interpreter, so its signals, children, tracebacks and exit status are its own."""
    # What a script starts ends with it, unless it comes to a proper end, as one that only launches jobs does.
    descriptor, marker = tempfile.mkstemp(prefix="tf1rl-")
    os.close(descriptor)
    start_guard(os.getpid(), only_while=marker)
    command, variables = [sys.executable, *arguments], os.environ | changes | {"TF1RL_GUARD_FILE": marker}
    if _HAS_EXEC:
        os.execve(sys.executable, command, variables)
    with signals.left_to_others():  # Windows' console sends Ctrl-C to the script too, which may take its time to save
        sys.exit(subprocess.call(command, env=variables))


def _check(script: Path | str, arguments: Sequence[str], variables: dict[str, str]) -> None:
    from tf1rl.compat.checking.report import check

    os.environ.update({name: value for name, value in variables.items() if name != "PYTHONPATH"})
    options.chosen.cache_clear()
    report = check(script / "__main__.py" if isinstance(script, Path) and script.is_dir() else script, arguments)
    if text := str(report):
        print(printable(text))
    files = f"{report.file_count} file" + "s" * (report.file_count != 1)
    if report.problems:
        raise RunFailed(f"{len(report.problems)} to fix, in {files}.")
    print(f"Nothing is missing in {files}, as far as a static check can tell.")
