import pytest
from helpers import snapshot

from tf1rl.experiments.sweeps import folder_copies
from tf1rl.experiments.sweeps.folder_copies import Receiver, Sender


@pytest.fixture
def source(tmp_path, monkeypatch):
    monkeypatch.setattr(folder_copies, "CHUNK_BYTES", 10)
    (tmp_path / "source/model").mkdir(parents=True)
    for name, size in {"config.yml": 10, "empty": 0, "model/old": 3, "model/large": 47}.items():
        (tmp_path / "source" / name).write_bytes(bytes(range(size)))
    return tmp_path / "source"


def test_only_changes_are_sent_and_only_a_complete_transfer_counts(source, folder):
    sender, receiver = Sender(source, is_in_sync=False), Receiver(folder)
    for chunk in sender.changes():
        assert sum(len(piece) for _, piece in chunk.pieces) <= 10
        receiver.receive(chunk)
    assert (before := snapshot(folder)) == snapshot(source)

    (source / "model/old").unlink()
    (source / "model/new").write_bytes(bytes(25))
    chunks = list(sender.changes())
    assert {name for chunk in chunks for name, _ in chunk.pieces} == {"model/new"}
    receiver.receive(chunks[0])
    receiver = Receiver(folder)  # as after a lost worker
    assert snapshot(folder) == before

    for side in (source, folder):
        (side / "notes.txt").write_text("mine")
    for chunk in chunks:
        receiver.receive(chunk)
    assert snapshot(folder) == snapshot(source)
