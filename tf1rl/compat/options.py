"""What the user has chosen for old code. It travels in a variable, so that child processes get it too."""

import dataclasses
import functools
import json
import os
from collections.abc import Sequence
from dataclasses import dataclass

VARIABLE = "TF1RL_COMPAT_OPTIONS"


@dataclass(frozen=True)
class Options:
    old: Sequence[str] = ()
    """Packages that are old code, whatever their metadata says."""
    current: Sequence[str] = ()
    """Packages that are not."""
    plain_session: bool = False

    def __str__(self) -> str:
        return json.dumps(dataclasses.asdict(self))


@functools.cache
def chosen() -> Options:
    return Options(**json.loads(os.environ.get(VARIABLE, "{}")))
