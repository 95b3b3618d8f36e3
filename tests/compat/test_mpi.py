"""One program, with the stand-in for mpi4py and with the real one."""

import importlib.util
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

COLLECTIVES = """
import numpy as np
from mpi4py import MPI

comm = MPI.COMM_WORLD
rank, size = comm.Get_rank(), comm.Get_size()
mine, total, everyones = np.full(2, rank + 1.0), np.zeros(2), np.zeros((size, 2))
comm.Allreduce(mine, total, op=MPI.SUM)
comm.Allgather([mine, MPI.DOUBLE], everyones)
comm.Allreduce(MPI.IN_PLACE, mine, op=MPI.MAX)
comm.Bcast(mine, root=0)
comm.Barrier()
found = [total.tolist(), everyones.tolist(), mine.tolist(), comm.allgather(rank), comm.allreduce(np.int(3))]
found += [comm.bcast({"a": 1}), comm.gather(rank), comm.scatter([7] * size), comm.Split(0, rank).size]

group = comm.Get_group()
assert comm.Create(group.Incl(range(size))).size == size and group.Excl([0]).Get_size() == size - 1
assert (comm.Create(group.Excl([0])) == MPI.COMM_NULL) == (rank == 0)
waiting = comm.irecv(source=rank, tag=1)
assert waiting.test() == (False, None) and not comm.Iprobe(source=rank, tag=2)
comm.isend("note", dest=rank, tag=1).wait()
assert waiting.wait() == "note"
MPI.Request.Waitall([comm.Irecv(copied := np.zeros(2), source=rank), comm.Isend(total, dest=rank)])
assert copied.tolist() == total.tolist()
if rank == 0:
    print(MPI.Comm.__module__, found, sep="\\n")
"""
ALONE = "[[1.0, 1.0], [[1.0, 1.0]], [1.0, 1.0], [0], 3, {'a': 1}, [0], 7, 1]"
IN_TWO = "[[3.0, 3.0], [[1.0, 1.0], [2.0, 2.0]], [2.0, 2.0], [0, 1], 6, {'a': 1}, [0, 1], 7, 2]"
WITHOUT_MPI = "import tf1rl.compat.mpi\ntf1rl.compat.mpi.is_installed = lambda: False\n"


def test_one_process_needs_nothing_installed(old):
    assert old(WITHOUT_MPI + COLLECTIVES).stdout.splitlines() == ["tf1rl.compat.mpi.single", ALONE]


def test_several_processes_never_each_take_themselves_for_the_only_one(old, monkeypatch):
    monkeypatch.setenv("PMI_SIZE", "2")
    assert 'pip install ".[mpi]"' in old(WITHOUT_MPI + COLLECTIVES, status=1).stderr


def test_waiting_for_another_process_is_an_error_and_no_hang():
    from tf1rl.compat.mpi.single import Comm

    (comm := Comm()).send("own", dest=0, tag=3)
    assert comm.recv(tag=3) == "own"
    for wait in (comm.recv, lambda: comm.send(1, dest=1), lambda: comm.bcast(1, root=1)):
        with pytest.raises(RuntimeError, match="mpi extra"):
            wait()


@pytest.mark.long  # which installs the mpi extra
@pytest.mark.skipif(sys.platform == "win32", reason="MPICH has no wheel for Windows")
def test_the_extra_runs_in_parallel(old, tmp_path, monkeypatch):
    assert importlib.util.find_spec("mpi4py")
    monkeypatch.setenv("HYDRA_IFACE", "lo0" if sys.platform == "darwin" else "lo")
    monkeypatch.setenv("UCX_TLS", "self,sm")
    assert old(COLLECTIVES).stdout.splitlines() == ["mpi4py.MPI", ALONE]

    mpirun = Path(sysconfig.get_path("scripts"), "mpirun")
    command = [mpirun, "-np", "2", sys.executable, "-m", "tf1rl", "run", "script.py"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=100, check=True)
    assert done.stdout.splitlines() == ["mpi4py.MPI", IN_TWO]

    starts_itself = """
        import subprocess, sys
        from mpi4py import MPI
        subprocess.check_call(["mpirun", "-np", "2", sys.executable, "script.py"])
    """
    assert old({"parent.py": starts_itself}).stdout.splitlines() == ["mpi4py.MPI", IN_TWO]
