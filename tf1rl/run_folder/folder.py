"""Who may write in a run folder."""

import os
import weakref
from collections.abc import Callable
from pathlib import Path

import filelock

from tf1rl.errors import Error, FolderInUse, abridged, notify
from tf1rl.layout import LOCK_FILE, OLD_LABEL
from tf1rl.run_folder.config import RunConfig
from tf1rl.system.files import PARTIAL_SUFFIX, shown, unused_name

_IGNORED_FILES = {LOCK_FILE, ".DS_Store", "Thumbs.db", "desktop.ini", ".ipynb_checkpoints", "lost+found"}

_held: "weakref.WeakValueDictionary[Path, RunFolder]" = weakref.WeakValueDictionary()


class RunFolder:
    """A folder that is empty or holds a run. One agent in one process holds it at a time."""

    def __init__(self, path: Path, fresh: bool) -> None:
        """Look, but change nothing yet: the agent may still turn out to be impossible to make."""
        self.path = path
        try:
            # In this order, since another process may be starting a run here, and it writes config.yml first.
            names = sorted(entry.name for entry in path.iterdir()) if path.exists() else []
            existing = RunConfig.read(path)
            if existing is None:
                _require_empty(path, names)
        except OSError as error:
            raise Error(f"Cannot use {shown(path)} as a run folder: {error.strerror}.") from None
        self._moves_aside = fresh and existing is not None
        self.saved = None if fresh else existing
        # The system drops this lock when its process dies, however that happens.
        self._lock = filelock.FileLock(path / LOCK_FILE, blocking=False, thread_local=False)
        self.hand_over: Callable[[], None] = lambda: None

    @property
    def is_held(self) -> bool:
        return self._lock.is_locked

    def claim(self, hand_over: Callable[[], None]) -> None:
        """Take the folder. ``hand_over`` is called when a later agent in this process takes it over."""
        if (earlier := _held.get(self.path)) is not None:
            earlier.hand_over()
            earlier.release()
        try:
            self._acquire()
            if self._moves_aside:
                self._lock.release()  # Windows cannot rename a folder that has an open file
                aside = unused_name(self.path, OLD_LABEL)
                os.rename(self.path, aside)
                notify(f"moved the earlier run to {shown(aside)}.")
                self._moves_aside = False
                self._acquire()
        except filelock.Timeout:
            advice = "Stop it, or choose another folder."
            raise FolderInUse(f"Another process is using {shown(self.path)}. {advice}") from None
        except OSError as error:
            raise Error(f"Cannot use {shown(self.path)} as a run folder: {error.strerror}.") from None
        self.hand_over = hand_over
        _held[self.path] = self
        if self.saved is None and RunConfig.read(self.path) is not None:
            self.release()
            raise FolderInUse(
                f"Another run has just been started in {shown(self.path)}. Run this again to continue it."
            )

    def require_held(self) -> None:
        if not self.is_held:
            raise Error(f"This agent no longer holds {shown(self.path)}: it was closed, or a newer agent took over.")

    def release(self) -> None:
        self._lock.release(force=True)
        if _held.get(self.path) is self:
            del _held[self.path]

    def _acquire(self) -> None:
        self.path.mkdir(parents=True, exist_ok=True)
        self._lock.acquire()


def is_in_use(path: Path) -> bool:
    """Whether an agent holds the folder just now."""
    try:
        if (path / LOCK_FILE).exists():
            with filelock.FileLock(path / LOCK_FILE, blocking=False):
                pass
    except OSError as error:  # whoever claims the folder is told of any other cause
        return isinstance(error, filelock.Timeout)
    return False


def _require_empty(path: Path, names: list[str]) -> None:
    if others := [name for name in names if name not in _IGNORED_FILES and not name.endswith(PARTIAL_SUFFIX)]:
        raise Error(
            f"{shown(path)} holds files that are not a tf1rl run ({abridged(others, 3)}). Choose a new or empty folder."
        )
