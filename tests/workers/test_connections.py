import contextlib
import socket
import threading
from concurrent.futures import Future

import pytest

from tf1rl.workers import connections


@contextlib.contextmanager
def serving(answer):
    listener = connections.Listener("127.0.0.1")
    thread = threading.Thread(target=listener.serve, args=[answer], daemon=True)
    thread.start()
    yield listener.endpoint
    thread.join(20)
    assert not thread.is_alive()


def test_messages_of_any_size_arrive_whole_and_only_one_client_is_accepted():
    with serving(lambda message: message[::-1]) as endpoint, connections.connect(endpoint, Future()) as connection:
        for message in (b"", b"ab", bytes(range(256)) * 40_000):
            connection.send_bytes(message)
            assert connection.recv_bytes() == message[::-1]
        assert connections.connect(endpoint, Future()) is None


def test_a_wrong_key_opens_no_connection():
    with serving(bytes) as endpoint:
        assert connections.connect(endpoint._replace(authkey=bytes(32)), Future()) is None


def test_neither_side_waits_for_a_silent_peer(monkeypatch):
    monkeypatch.setattr(connections, "_SECONDS_FOR_HANDSHAKE", 0.2)
    with contextlib.ExitStack() as open_sockets:
        with serving(bytes) as endpoint:
            open_sockets.enter_context(socket.create_connection(endpoint.address))
        silent = open_sockets.enter_context(socket.create_server(("127.0.0.1", 0)))
        assert connections.connect(connections.Endpoint(silent.getsockname(), b"key"), Future()) is None


def test_a_wait_ends_once_the_actor_is_known_to_be_lost():
    released, actor = threading.Event(), Future()
    with (
        serving(lambda message: bytes(released.wait())) as endpoint,
        connections.connect(endpoint, actor) as connection,
    ):
        connection.send_bytes(b"step")
        assert not connection.poll(0.05)
        threading.Timer(0.05, actor.set_exception, [RuntimeError("its node is gone")]).start()
        with pytest.raises(EOFError):
            connection.recv_bytes()
        released.set()
