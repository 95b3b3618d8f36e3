"""Python imports this as it starts, in a script under ``tf1rl run`` and in each of that script's child processes."""

import atexit
import importlib.machinery
import importlib.util
import os
import sys

HERE = os.path.dirname(os.path.abspath(__file__))
sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != HERE]

# This file hides any other of its name, such as Debian's.
hidden = importlib.machinery.PathFinder.find_spec("sitecustomize")
if hidden is not None and hidden.loader is not None:
    hidden.loader.exec_module(importlib.util.module_from_spec(hidden))


def dismiss_guard(marker: str, pid: int) -> None:
    """Unless this is a fork of the script, or the script has died of an exception."""
    if os.getpid() == pid and not hasattr(sys, "last_value") and os.path.exists(marker):
        os.remove(marker)


if guard_file := os.environ.pop("TF1RL_GUARD_FILE", None):
    atexit.register(dismiss_guard, guard_file, os.getpid())

if os.environ.get("TF1RL_COMPAT_PREFIX") == sys.prefix:  # a script may also start some other Python
    if importlib.util.find_spec("tf1rl") is None:  # a clone that is not installed
        sys.path.append(os.path.dirname(os.path.dirname(os.path.dirname(HERE))))
    importlib.import_module("tf1rl.compat").enable()
