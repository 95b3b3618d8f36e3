import pytest
from helpers import snapshot

from tf1rl.experiments.sweeps import folder_copies
from tf1rl.experiments.sweeps.folder_copies import Receiver, Sender


@pytest.fixture
def source(tmp_path, monkeypatch):
    monkeypatch.setattr(folder_copies, "PARCEL_BYTES", 10)
    (tmp_path / "source/model").mkdir(parents=True)
    for name, size in {"config.yml": 10, "empty": 0, "model/old": 3, "model/large": 47}.items():
        (tmp_path / "source" / name).write_bytes(bytes(range(size)))
    return tmp_path / "source"


def test_only_changes_travel_and_only_a_whole_delivery_counts(source, folder):
    sender, receiver = Sender(source, is_there_already=False), Receiver(folder)
    for parcel in sender.delivery():
        assert sum(len(piece) for _, piece in parcel.pieces) <= 10
        receiver.take(parcel)
    assert (before := snapshot(folder)) == snapshot(source)

    (source / "model/old").unlink()
    (source / "model/new").write_bytes(bytes(25))
    delivery = list(sender.delivery())
    assert {name for parcel in delivery for name, _ in parcel.pieces} == {"model/new"}
    receiver.take(delivery[0])
    receiver = Receiver(folder)  # as after a lost worker
    assert snapshot(folder) == before

    for home in (source, folder):
        (home / "notes.txt").write_text("mine")
    for parcel in delivery:
        receiver.take(parcel)
    assert snapshot(folder) == snapshot(source)
