import lzma
from types import SimpleNamespace

import numpy as np
import pytest
from helpers import ROOT

WEIGHTS = ROOT / "tests/fixtures/old/weights"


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
