"""A direct connection to a Ray actor. A call through Ray costs milliseconds, which a step would pay for each actor.

``multiprocessing.connection`` frames the messages and authenticates both sides. The sockets are made here, since its
``Listener`` and ``Client`` have no timeouts and no IPv6, and leave Nagle's algorithm on.
"""

import contextlib
import secrets
import socket
import threading
from collections.abc import Callable
from concurrent.futures import Future
from multiprocessing import AuthenticationError
from multiprocessing.connection import Connection, answer_challenge, deliver_challenge
from typing import Any, NamedTuple

from tf1rl.system.processes import kept_from_forks

_SECONDS_FOR_HANDSHAKE = 5
_FAILURES = OSError, EOFError, AuthenticationError, AssertionError  # the last for a peer that sends no challenge


class Endpoint(NamedTuple):
    """It is sent through Ray."""

    address: tuple[str, int]
    authkey: bytes


class Listener:
    """The actor's side. It listens on one address, for one client."""

    def __init__(self, host: str) -> None:
        self._socket = socket.create_server((host, 0), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
        self._socket.settimeout(_SECONDS_FOR_HANDSHAKE)
        self.endpoint = Endpoint(self._socket.getsockname()[:2], secrets.token_bytes(32))

    def serve(self, answer: Callable[[bytes], bytes]) -> None:
        """Answer until the client disconnects. If none connects, or its key is wrong, it only closes."""
        with contextlib.suppress(*_FAILURES):
            with self._socket:
                sock = self._socket.accept()[0]
            with _authenticated(sock, self.endpoint.authkey, deliver_challenge, answer_challenge) as connection:
                while True:
                    connection.send_bytes(answer(connection.recv_bytes()))


def connect(endpoint: Endpoint, serving: Future[Any]) -> Connection | None:
    """None if the listener cannot be reached, as through a firewall. The end of ``serving`` ends any wait for it."""
    with contextlib.suppress(*_FAILURES):
        sock = socket.create_connection(endpoint.address, _SECONDS_FOR_HANDSHAKE)
        connection = _authenticated(sock, endpoint.authkey, answer_challenge, deliver_challenge)
        serving.add_done_callback(lambda _: _shut_down(connection))  # a lost machine closes no socket
        return connection
    return None


def _authenticated(sock: socket.socket, authkey: bytes, *steps: Callable[[Connection, bytes], None]) -> Connection:
    sock.setblocking(True)
    sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    connection = kept_from_forks(Connection(sock.detach()))
    (timeout := threading.Timer(_SECONDS_FOR_HANDSHAKE, _shut_down, [connection])).start()
    try:
        for step in steps:
            step(connection, authkey)
    finally:
        timeout.cancel()
    return connection


def _shut_down(connection: Connection) -> None:
    """Unlike ``close``, this wakes a thread that waits on the connection."""
    with contextlib.suppress(OSError), socket.socket(fileno=socket.dup(connection.fileno())) as sock:
        sock.shutdown(socket.SHUT_RDWR)
