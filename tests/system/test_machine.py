import sys

import psutil
import pytest

import tf1rl
from tf1rl.system import machine

UNLIMITED_V1 = 9223372036854771712


@pytest.mark.parametrize(
    ("own_groups", "files"),
    [
        ("0::/", {"memory.max": 5000}),
        ("0::/job/step", {"job/memory.max": 5000, "job/step/memory.max": "max"}),
        ("5:cpu,cpuacct:/docker/a\n4:memory:/docker/a\n0::/", {"memory/memory.limit_in_bytes": 5000}),
        (
            "4:memory:/slurm/job:1/step\n1:name=systemd:/other",
            {
                "memory/memory.limit_in_bytes": UNLIMITED_V1,
                "memory/slurm/job:1/memory.limit_in_bytes": 5000,
                "memory/other/memory.limit_in_bytes": 10,
            },
        ),
    ],
    ids=["container", "job", "container in version 1", "job in version 1"],
)
def test_a_control_groups_memory_limit_counts(own_groups, files, tmp_path, monkeypatch):
    monkeypatch.setattr(machine, "_CONTROL_GROUPS", tmp_path)
    monkeypatch.setattr(machine, "_OWN_GROUPS", tmp_path / "own")
    assert machine.memory_limit() == psutil.virtual_memory().total
    for name, content in {**files, "own": own_groups}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{content}\n")
    assert machine.memory_limit() == 5000


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces these limits")
@pytest.mark.parametrize(("flag", "name", "field"), [("-v", "RLIMIT_AS", "vms"), ("-d", "RLIMIT_DATA", "data")])
def test_what_a_ulimit_leaves_counts(flag, name, field):
    process, kind = psutil.Process(), getattr(psutil, name)
    before = process.rlimit(kind)
    process.rlimit(kind, (getattr(process.memory_info(), field) + 300_000_000, before[1]))
    try:
        machine.require_memory(100_000_000, "A replay", "")
        with pytest.raises(tf1rl.Error, match=f"`ulimit {flag}` leaves only .* Lower it"):
            machine.require_memory(400_000_000, "A replay", "Lower it.")
    finally:
        process.rlimit(kind, before)


def test_the_cores_are_those_of_a_quota_or_of_a_runs_share(monkeypatch):
    monkeypatch.setattr("joblib.cpu_count", lambda: 6)
    assert machine.usable_cores() == 6
    monkeypatch.setattr(machine, "_share_of_cores", None)
    machine.limit_cores(4)
    assert machine.usable_cores() == 4
