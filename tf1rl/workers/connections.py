"""A direct connection to a Ray actor. A call through Ray costs milliseconds, which a step would pay for each actor."""

import contextlib
import hmac
import secrets
import socket
import struct
from collections.abc import Callable
from typing import NamedTuple

_LENGTH = struct.Struct("!Q")
_SECONDS_TO_MEET, _SECONDS_BETWEEN_CHECKS = 5, 1
_PASSWORD_BYTES = 32


class Invitation(NamedTuple):
    """It travels through Ray. Each side proves with its password that it has read it, before anything is unpickled."""

    host: str
    port: int
    callers_password: bytes
    hosts_password: bytes


class Line:
    """Whole messages. ``is_other_side_alive`` is asked during a silence, as a lost machine closes no connection."""

    def __init__(self, connection: socket.socket, is_other_side_alive: Callable[[], bool] | None = None) -> None:
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        connection.settimeout(_SECONDS_BETWEEN_CHECKS if is_other_side_alive else None)
        self._connection, self._is_other_side_alive = connection, is_other_side_alive

    def send(self, message: bytes) -> None:
        rest = memoryview(_LENGTH.pack(len(message)) + message)
        while rest:
            rest = rest[self._patiently(self._connection.send, rest) :]

    def receive(self) -> bytes:
        return self._read(*_LENGTH.unpack(self._read(_LENGTH.size)))

    def close(self) -> None:
        self._connection.close()

    def _read(self, size: int) -> bytes:
        rest = memoryview(message := bytearray(size))
        while rest:
            rest = rest[self._patiently(self._connection.recv_into, rest) :]
        return bytes(message)

    def _patiently(self, transfer: Callable[[memoryview], int], buffer: memoryview) -> int:
        while True:
            try:
                if count := transfer(buffer):
                    return count
                raise ConnectionError("the connection was closed")
            except TimeoutError:
                if self._is_other_side_alive is None or not self._is_other_side_alive():
                    raise


class Door:
    """The actor's side. It listens on one address, for one caller."""

    def __init__(self, host: str) -> None:
        self._listener = socket.create_server((host, 0), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
        passwords = (secrets.token_bytes(_PASSWORD_BYTES) for _ in range(2))
        self.invitation = Invitation(host, self._listener.getsockname()[1], *passwords)

    def serve(self, answer: Callable[[bytes], bytes]) -> None:
        """Answer until the caller hangs up. Without a caller, or with a stranger, it only closes."""
        with contextlib.suppress(OSError):
            with self._listener:
                self._listener.settimeout(_SECONDS_TO_MEET)
                connection = self._listener.accept()[0]
            with connection:
                _expect(connection, self.invitation.callers_password)
                connection.sendall(self.invitation.hosts_password)
                line = Line(connection)
                while True:
                    line.send(answer(line.receive()))


def call(invitation: Invitation, is_other_side_alive: Callable[[], bool]) -> Line | None:
    """None if the door cannot be reached, as through a firewall."""
    with contextlib.suppress(OSError), contextlib.ExitStack() as on_failure:
        address = invitation.host, invitation.port
        connection = on_failure.enter_context(socket.create_connection(address, _SECONDS_TO_MEET))
        connection.sendall(invitation.callers_password)
        _expect(connection, invitation.hosts_password)
        on_failure.pop_all()
        return Line(connection, is_other_side_alive)
    return None


def _expect(connection: socket.socket, password: bytes) -> None:
    connection.settimeout(_SECONDS_TO_MEET)
    with connection.makefile("rb", buffering=len(password)) as file:
        if not hmac.compare_digest(file.read(len(password)), password):
            raise ConnectionError("wrong password")
