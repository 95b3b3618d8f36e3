"""A parser that takes flags as people type them, and reports a mistake in one line."""

import argparse
import os
import re
import shlex
import subprocess
from collections.abc import Sequence
from typing import Any, NoReturn

from tf1rl.errors import Error, nearest


class Parser(argparse.ArgumentParser):
    def __init__(self, program: str, usage: str, description: str) -> None:
        super().__init__(program, f"%(prog)s {usage}", description, allow_abbrev=False)

    def read(self, arguments: Sequence[str]) -> dict[str, Any]:
        namespace, rest = self.parse_known_args(_normalised(arguments))
        if flags := [word.partition("=")[0] for word in rest if word.startswith("-")]:
            known = [flag for action in self._actions for flag in action.option_strings]
            raise Error(f"Unknown option {flags[0]}.{nearest(flags[0], known) or f' See {self.prog} --help.'}")
        if rest:
            raise Error(f"Unexpected argument {rest[0]}. A value follows its flag, in quotes if it has spaces.")
        return vars(namespace)

    def error(self, message: str) -> NoReturn:
        raise Error(f"{message[0].upper()}{message[1:]}. See {self.prog} --help.")


def command_line(*words: str) -> str:
    """The words as they have to be typed into this system's shell."""
    return subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)


def _normalised(arguments: Sequence[str]) -> list[str]:
    words: list[str] = []
    for word in arguments:
        if word.startswith("--"):
            flag, equals, value = word.partition("=")
            words.append(flag.replace("_", "-") + equals + value)
        elif re.match(r"-[\d.]", word) and words and words[-1].startswith("--"):
            words[-1] += f"={word}"  # argparse would take -1e-3 for a flag
        else:
            words.append(word)
    return words
