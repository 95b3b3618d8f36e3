import contextlib
import threading

import pytest

from tf1rl.workers import connections


@contextlib.contextmanager
def serving(answer):
    listener = connections.Listener("127.0.0.1")
    thread = threading.Thread(target=listener.serve, args=[answer])
    thread.start()
    yield listener.endpoint
    thread.join()


def test_messages_of_any_size_arrive_whole_and_only_one_client_is_accepted():
    with serving(lambda message: message[::-1]) as endpoint:
        connection = connections.connect(endpoint, lambda: True)
        for message in (b"", b"ab", bytes(range(256)) * 40_000):
            connection.send(message)
            assert connection.receive() == message[::-1]
        assert connections.connect(endpoint, lambda: True) is None
        connection.close()


@pytest.mark.parametrize("password", ["client_password", "server_password"])
def test_a_wrong_password_opens_no_connection(password):
    with serving(bytes) as endpoint:
        assert connections.connect(endpoint._replace(**{password: bytes(32)}), lambda: True) is None


def test_a_timeout_raises_only_once_the_peer_is_gone(monkeypatch):
    monkeypatch.setattr(connections, "_SECONDS_BETWEEN_CHECKS", 0.01)
    released, is_alive = threading.Event(), [False, True, True]
    with serving(lambda message: bytes(released.wait())) as endpoint:
        connection = connections.connect(endpoint, is_alive.pop)
        connection.send(b"step")
        with pytest.raises(TimeoutError):
            connection.receive()
        released.set()
        connection.close()
    assert is_alive == []
