"""Whether tf1rl's stand-ins have a name or an environment. This imports them, and nothing of the project's."""

import contextlib
import functools
import importlib.util
import io
from types import ModuleType

import gymnasium

from tf1rl.compat.stand_ins import resolve
from tf1rl.compat.tables import Unsupplied
from tf1rl.envs.ids import current_id
from tf1rl.errors import Error


@functools.cache
def lack_of_name(dotted: str, is_only_imported: bool) -> str | None:
    """Why this name would fail. It is followed as long as it leads through modules."""
    parts = dotted.split(".")
    for count in range(1, len(parts) + 1):
        try:
            found = resolve(".".join(parts[:count]))
        except (ImportError, Error) as error:
            return str(error)
        if isinstance(found, Unsupplied):
            return None if is_only_imported else found.message
        if not isinstance(found, ModuleType):
            break
    return None


def module_of_environment(env_id: str) -> str:
    """The module of this environment's class. An unknown id raises an ``Error``."""
    try:
        with contextlib.redirect_stderr(io.StringIO()):  # the notice about a retired id
            return str(resolve("gym").spec(env_id).entry_point).partition(":")[0]
    except gymnasium.error.Error as error:
        if importlib.util.find_spec("ale_py") is None:
            current_id(env_id)  # which asks for the extra if the id looks like a game's
        raise Error(str(error)) from None
