import contextlib
import threading

import pytest

from tf1rl.workers import connections


@contextlib.contextmanager
def serving(answer):
    door = connections.Door("127.0.0.1")
    thread = threading.Thread(target=door.serve, args=[answer])
    thread.start()
    yield door.invitation
    thread.join()


def test_messages_of_any_size_arrive_whole_and_only_one_caller_gets_in():
    with serving(lambda message: message[::-1]) as invitation:
        line = connections.call(invitation, lambda: True)
        for message in (b"", b"ab", bytes(range(256)) * 40_000):
            line.send(message)
            assert line.receive() == message[::-1]
        assert connections.call(invitation, lambda: True) is None
        line.close()


@pytest.mark.parametrize("password", ["callers_password", "hosts_password"])
def test_a_wrong_password_opens_no_line(password):
    with serving(bytes) as invitation:
        assert connections.call(invitation._replace(**{password: bytes(32)}), lambda: True) is None


def test_silence_ends_a_wait_only_once_the_other_side_is_gone(monkeypatch):
    monkeypatch.setattr(connections, "_SECONDS_BETWEEN_CHECKS", 0.01)
    released, verdicts = threading.Event(), [False, True, True]
    with serving(lambda message: bytes(released.wait())) as invitation:
        line = connections.call(invitation, verdicts.pop)
        line.send(b"step")
        with pytest.raises(TimeoutError):
            line.receive()
        released.set()
        line.close()
    assert verdicts == []
