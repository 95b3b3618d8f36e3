"""The lock on a run folder, which never outlasts its process for long."""

import errno
import os
import time
from pathlib import Path

import filelock

from tf1rl.errors import FolderInUse, notify
from tf1rl.layout import LEASE_FILE, LOCK_FILE
from tf1rl.system.files import shown

LEASE_SECONDS = 20.0
_NO_LOCKS = errno.ENOSYS, errno.ENOLCK, errno.ENOTSUP, errno.EOPNOTSUPP


class FolderLock:
    """The system's lock, which it drops when a process dies.

    Some shared file systems have none. There it is a lease: a file that a thread keeps touching, and that the next
    process takes over once that has stopped.
    """

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._lock: filelock.BaseFileLock = _system_lock(folder)
        self._file: os.stat_result | None = None

    @property
    def is_acquired(self) -> bool:
        return self._lock.is_locked

    @property
    def is_lost(self) -> bool:
        """Whether the path leads to another file than the one that is held open, or to none."""
        try:
            return self._file is None or not os.path.samestat(self._file, os.stat(self._lock.lock_file))
        except (FileNotFoundError, NotADirectoryError):
            return True
        except OSError:  # the write that follows names the cause
            return False

    def acquire(self) -> None:
        self._folder.mkdir(parents=True, exist_ok=True)
        try:
            try:
                self._lock.acquire()
            except OSError as error:
                if error.errno not in _NO_LOCKS:
                    raise
                self._acquire_lease()
        except filelock.Timeout:
            advice = "Stop it, or choose another folder."
            raise FolderInUse(f"Another process is using {shown(self._folder)}. {advice}") from None
        self._file = os.stat(self._lock.lock_file)

    def release(self) -> None:
        self._lock.release(force=True)

    def _acquire_lease(self) -> None:
        path, patience = self._folder / LEASE_FILE, 1.25 * LEASE_SECONDS
        if path.exists():
            notify(f"waiting up to {patience:.0f} s to see whether the process that wrote {shown(path)} is alive.")
        self._lock = filelock.SoftFileLease(path, lease_duration=LEASE_SECONDS, timeout=patience, thread_local=False)
        self._lock.acquire()


def is_in_use(folder: Path) -> bool:
    """Whether an agent holds the folder just now."""
    try:
        if (folder / LEASE_FILE).exists():
            return abs(time.time() - (folder / LEASE_FILE).stat().st_mtime) < LEASE_SECONDS
        if (folder / LOCK_FILE).exists():
            with _system_lock(folder):
                pass
    except OSError as error:  # whoever claims the folder is told of any other cause
        return isinstance(error, filelock.Timeout)
    return False


def _system_lock(folder: Path) -> filelock.BaseFileLock:
    # filelock's own fallback leaves a marker that a dead process on another host never removes.
    return filelock.FileLock(folder / LOCK_FILE, blocking=False, thread_local=False, fallback_to_soft=False)
