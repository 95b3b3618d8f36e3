import json
import lzma
import tarfile
from types import SimpleNamespace

import numpy as np
import pytest
from helpers import ROOT

WEIGHTS = ROOT / "tests/fixtures/old/weights"
AGENTS = ROOT / "tests/fixtures/old/agents"


@pytest.fixture
def recorded(tmp_path):
    """Unpacks a file that an old library wrote, under a name that says nothing about it."""

    def unpack(name):
        path, truth = tmp_path / name / "saved", WEIGHTS / f"{name}.npz"
        path.parent.mkdir()
        path.write_bytes(lzma.decompress((WEIGHTS / f"{name}.xz").read_bytes()))
        if (statistics := WEIGHTS / f"{name}.statistics.xz").exists():
            path.with_name("stats.pkl").write_bytes(lzma.decompress(statistics.read_bytes()))
        return SimpleNamespace(path=path, expected=dict(np.load(truth)) if truth.exists() else {})

    return unpack


@pytest.fixture
def agent_files(tmp_path):
    """Unpacks the files of an agent that an old library wrote, and takes its hints and answers out from among them."""

    def unpack(name):
        with tarfile.open(AGENTS / f"{name}.tar.xz") as archive:
            archive.extractall(folder := tmp_path / "agent", filter="data")
        facts, expected = json.loads((folder / "case.json").read_text()), dict(np.load(folder / "expected.npz"))
        for answers in ("case.json", "expected.npz"):
            (folder / answers).unlink()
        return SimpleNamespace(folder=folder, path=folder / facts["entry"], hints=facts["hints"], **expected)

    return unpack
