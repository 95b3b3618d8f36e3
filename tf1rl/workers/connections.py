"""A direct connection to a Ray actor. A call through Ray costs milliseconds, which a step would pay for each actor."""

import contextlib
import hmac
import secrets
import socket
import struct
from collections.abc import Callable
from typing import NamedTuple

_LENGTH = struct.Struct("!Q")
_SECONDS_FOR_HANDSHAKE, _SECONDS_BETWEEN_CHECKS = 5, 1
_PASSWORD_BYTES = 32


class Endpoint(NamedTuple):
    """It is sent through Ray. Each side authenticates with its password before anything is unpickled."""

    host: str
    port: int
    client_password: bytes
    server_password: bytes


class Connection:
    """Length-prefixed messages. ``is_peer_alive`` is called on each timeout, as a lost machine closes no socket."""

    def __init__(self, sock: socket.socket, is_peer_alive: Callable[[], bool] | None = None) -> None:
        sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        sock.settimeout(_SECONDS_BETWEEN_CHECKS if is_peer_alive else None)
        self._socket, self._is_peer_alive = sock, is_peer_alive

    def send(self, message: bytes) -> None:
        rest = memoryview(_LENGTH.pack(len(message)) + message)
        while rest:
            rest = rest[self._retry_while_alive(self._socket.send, rest) :]

    def receive(self) -> bytes:
        return self._read(*_LENGTH.unpack(self._read(_LENGTH.size)))

    def close(self) -> None:
        self._socket.close()

    def _read(self, size: int) -> bytes:
        rest = memoryview(message := bytearray(size))
        while rest:
            rest = rest[self._retry_while_alive(self._socket.recv_into, rest) :]
        return bytes(message)

    def _retry_while_alive(self, transfer: Callable[[memoryview], int], buffer: memoryview) -> int:
        while True:
            try:
                if count := transfer(buffer):
                    return count
                raise ConnectionError("the connection was closed")
            except TimeoutError:
                if self._is_peer_alive is None or not self._is_peer_alive():
                    raise


class Listener:
    """The actor's side. It listens on one address, for one client."""

    def __init__(self, host: str) -> None:
        self._socket = socket.create_server((host, 0), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
        passwords = (secrets.token_bytes(_PASSWORD_BYTES) for _ in range(2))
        self.endpoint = Endpoint(host, self._socket.getsockname()[1], *passwords)

    def serve(self, answer: Callable[[bytes], bytes]) -> None:
        """Answer until the client disconnects. If none connects, or its password is wrong, it only closes."""
        with contextlib.suppress(OSError):
            with self._socket:
                self._socket.settimeout(_SECONDS_FOR_HANDSHAKE)
                sock = self._socket.accept()[0]
            with sock:
                _require_password(sock, self.endpoint.client_password)
                sock.sendall(self.endpoint.server_password)
                connection = Connection(sock)
                while True:
                    connection.send(answer(connection.receive()))


def connect(endpoint: Endpoint, is_peer_alive: Callable[[], bool]) -> Connection | None:
    """None if the listener cannot be reached, as through a firewall."""
    with contextlib.suppress(OSError), contextlib.ExitStack() as on_failure:
        address = endpoint.host, endpoint.port
        sock = on_failure.enter_context(socket.create_connection(address, _SECONDS_FOR_HANDSHAKE))
        sock.sendall(endpoint.client_password)
        _require_password(sock, endpoint.server_password)
        on_failure.pop_all()
        return Connection(sock, is_peer_alive)
    return None


def _require_password(sock: socket.socket, password: bytes) -> None:
    sock.settimeout(_SECONDS_FOR_HANDSHAKE)
    with sock.makefile("rb", buffering=len(password)) as file:
        if not hmac.compare_digest(file.read(len(password)), password):
            raise ConnectionError("wrong password")
