"""``mpi4py.MPI`` for a world of one process, in which every collective operation gives back what it was given."""

import os
import pickle
import socket
import sys
import time
from collections import deque
from collections.abc import Callable, Iterable
from types import SimpleNamespace
from typing import Any

import numpy as np

from tf1rl.errors import missing_extra

# Under a launcher, each process would take itself for the only one, and all would write the same files.
if any(int(os.environ.get(name, 1)) > 1 for name in ("OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "MV2_COMM_WORLD_SIZE")):
    raise ImportError(str(missing_extra("Running several MPI processes", "mpi")))

package = SimpleNamespace(__version__="3.0.3", rc=type("rc", (SimpleNamespace,), {"__call__": lambda *_, **__: None})())

ANY_SOURCE, ANY_TAG, ROOT, UNDEFINED, COMM_TYPE_SHARED = -2, -1, -3, -32766, 1
IN_PLACE, COMM_NULL, INFO_NULL = "IN_PLACE", None, None
# With one operand, no reduction has anything to compute, and a buffer's array knows its own type.
SUM, PROD, MAX, MIN, LAND, LOR, BAND, BOR = "SUM", "PROD", "MAX", "MIN", "LAND", "LOR", "BAND", "BOR"
BOOL, BYTE, CHAR, INT, LONG, FLOAT, DOUBLE = "BOOL", "BYTE", "CHAR", "INT", "LONG", "FLOAT", "DOUBLE"
INT32_T, INT64_T, UINT8_T = "INT32_T", "INT64_T", "UINT8_T"


class Group:
    """With this process, or empty."""

    def __init__(self, size: int = 1) -> None:
        self.size, self.rank = size, 0 if size else UNDEFINED

    def Get_rank(self) -> int:
        return self.rank

    def Get_size(self) -> int:
        return self.size

    def Incl(self, ranks: Iterable[int]) -> "Group":
        for rank in (chosen := set(ranks)):
            _require_own(rank)
        return Group(min(len(chosen), self.size))

    def Excl(self, ranks: Iterable[int]) -> "Group":
        return Group(self.size - self.Incl(ranks).size)

    def Free(self) -> None:
        """It holds nothing."""


class Request:
    """An operation that has been started. A receive can finish once its message has been sent."""

    def __init__(self, finish: Callable[[], Any] = lambda: None, is_ready: Callable[[], bool] = lambda: True) -> None:
        self._finish, self._is_ready = finish, is_ready

    def wait(self) -> Any:
        received = self._finish()
        vars(self).update(vars(Request()))  # a finished request has nothing more to give
        return received

    def test(self) -> tuple[bool, Any]:
        return (True, self.wait()) if self._is_ready() else (False, None)

    def Test(self) -> bool:
        return self.test()[0]

    @staticmethod
    def waitall(requests: Iterable["Request"]) -> list[Any]:
        return [request.wait() for request in requests]

    Wait, Waitall = wait, waitall


class Comm:
    rank, size = 0, 1

    def __init__(self) -> None:
        self._messages: deque[tuple[int, Any]] = deque()

    def Get_rank(self) -> int:
        return 0

    def Get_size(self) -> int:
        return 1

    def Barrier(self) -> None:
        """There is nobody to wait for."""

    def Free(self) -> None:
        """It holds nothing."""

    def Dup(self) -> "Comm":
        return Comm()

    def Split(self, color: int = 0, key: int = 0, info: Any = None) -> "Comm | None":
        return COMM_NULL if color == UNDEFINED else Comm()

    def Get_group(self) -> Group:
        return Group()

    def Create(self, group: Group, tag: int = 0) -> "Comm | None":
        return Comm() if group.size else COMM_NULL

    def Abort(self, errorcode: int = 0) -> None:
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(errorcode or 1)

    barrier, Clone, Create_group, Split_type = Barrier, Dup, Create, Split
    group = property(Get_group)

    # Of Python objects, which arrive as copies.

    def bcast(self, obj: Any = None, root: int = 0) -> Any:
        _require_own(root)
        return _copy(obj)

    def allreduce(self, sendobj: Any, op: Any = SUM) -> Any:
        return _copy(sendobj)

    def reduce(self, sendobj: Any, op: Any = SUM, root: int = 0) -> Any:
        return self.bcast(sendobj, root)

    def allgather(self, sendobj: Any) -> list[Any]:
        return [_copy(sendobj)]

    def gather(self, sendobj: Any, root: int = 0) -> list[Any]:
        return [self.bcast(sendobj, root)]

    def scatter(self, sendobj: Any, root: int = 0) -> Any:
        if len(items := list(sendobj)) != 1:
            raise ValueError(f"expecting 1 items, got {len(items)}")
        return self.bcast(items[0], root)

    def alltoall(self, sendobj: Any) -> list[Any]:
        return [self.scatter(sendobj)]

    def send(self, obj: Any, dest: int, tag: int = 0) -> None:
        self._messages.append((tag, self.bcast(obj, dest)))

    def recv(self, buf: Any = None, source: int = ANY_SOURCE, tag: int = ANY_TAG, status: Any = None) -> Any:
        for place, (its_tag, message) in enumerate(self._messages):
            if source in (0, ANY_SOURCE) and tag in (its_tag, ANY_TAG):
                del self._messages[place]
                return message
        raise RuntimeError(str(missing_extra("Waiting for a message from another MPI process", "mpi")))

    def isend(self, obj: Any, dest: int, tag: int = 0) -> Request:
        self.send(obj, dest, tag)
        return Request()

    def irecv(self, buf: Any = None, source: int = ANY_SOURCE, tag: int = ANY_TAG) -> Request:
        return Request(lambda: self.recv(buf, source, tag), lambda: self.iprobe(source, tag))

    def iprobe(self, source: int = ANY_SOURCE, tag: int = ANY_TAG) -> bool:
        return source in (0, ANY_SOURCE) and any(tag in (its_tag, ANY_TAG) for its_tag, _ in self._messages)

    scan, Iprobe = allreduce, iprobe

    # Of buffers.

    def Bcast(self, buf: Any, root: int = 0) -> None:
        _require_own(root)

    def Allreduce(self, sendbuf: Any, recvbuf: Any, op: Any = SUM) -> None:
        if sendbuf is IN_PLACE or recvbuf is IN_PLACE:
            return
        source, target = _array(sendbuf), _array(recvbuf)
        if source.dtype != target.dtype or source.size > target.size:
            raise ValueError(f"{source.size} of {source.dtype} do not fit a buffer of {target.size} of {target.dtype}.")
        target.flat[: source.size] = source.ravel()

    def Reduce(self, sendbuf: Any, recvbuf: Any, op: Any = SUM, root: int = 0) -> None:
        self.Gather(sendbuf, recvbuf, root)

    def Gather(self, sendbuf: Any, recvbuf: Any, root: int = 0) -> None:
        _require_own(root)
        self.Allreduce(sendbuf, recvbuf)

    def Send(self, buf: Any, dest: int, tag: int = 0) -> None:
        self.send(_array(buf), dest, tag)

    def Recv(self, buf: Any, source: int = ANY_SOURCE, tag: int = ANY_TAG, status: Any = None) -> None:
        self.Allreduce(self.recv(None, source, tag), buf)

    def Isend(self, buf: Any, dest: int, tag: int = 0) -> Request:
        return self.isend(_array(buf), dest, tag)

    def Irecv(self, buf: Any, source: int = ANY_SOURCE, tag: int = ANY_TAG) -> Request:
        return Request(lambda: self.Recv(buf, source, tag), lambda: self.iprobe(source, tag))

    Allgather = Allgatherv = Alltoall = Scan = Allreduce
    Gatherv = Scatter = Scatterv = Gather

    def __reduce__(self) -> str | tuple[Any, ...]:
        return "COMM_WORLD" if self is COMM_WORLD else (Comm, ())


Intracomm = Comm
COMM_WORLD, COMM_SELF = Comm(), Comm()


def Init() -> None:
    """One process needs no setting up."""


def Finalize() -> None:
    """Nor any taking down."""


def Is_initialized() -> bool:
    return True


def Is_finalized() -> bool:
    return False


def Get_processor_name() -> str:
    return socket.gethostname()


def Wtime() -> float:
    return time.perf_counter()


def _copy(value: Any) -> Any:
    return pickle.loads(pickle.dumps(value))


def _array(buffer: Any) -> np.ndarray:
    """A buffer may come with its count and type, in a list."""
    return np.asarray(memoryview(buffer[0] if isinstance(buffer, list | tuple) else buffer))


def _require_own(rank: int) -> None:
    if rank != 0:
        raise RuntimeError(str(missing_extra(f"An MPI process of rank {rank}", "mpi")))
