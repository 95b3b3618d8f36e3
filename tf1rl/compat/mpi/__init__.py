"""mpi4py as one process, where it is not installed."""

import ctypes.util
import shutil


def is_installed() -> bool:
    """Whether there is an MPI for the real mpi4py, whose wheel brings none."""
    return bool(shutil.which("mpiexec") or shutil.which("mpirun") or ctypes.util.find_library("mpi"))
