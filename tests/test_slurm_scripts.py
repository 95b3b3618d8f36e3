"""The manual's job scripts, with stand-ins for Slurm's commands."""

import os
import re
import subprocess
import textwrap

import pytest
from helpers import ROOT

pytestmark = pytest.mark.skipif(os.name != "posix", reason="runs bash")

STAND_INS = 'srun() { echo srun "$@"; return "$STATUS"; }; scontrol() { echo scontrol "$@"; }\n'
JOB = {"SLURM_JOB_ID": "70", "SLURM_CPUS_PER_TASK": "2"}
TASK = {**JOB, "SLURM_ARRAY_JOB_ID": "70", "SLURM_ARRAY_TASK_ID": "0"}


def commands_of(page, variables, status):
    script = re.search(r"^    #!/bin/bash\n(?:    .*\n|\n)+", (ROOT / "docs" / page).read_text(encoding="utf-8"), re.M)
    environment = {"PATH": os.environ["PATH"], "STATUS": str(status), **variables}
    command = ["bash", "-c", STAND_INS + textwrap.dedent(script[0])]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (status, "")
    assert done.stdout.startswith("srun --cpus-per-task=2 tf1rl ")
    return done.stdout.splitlines()


def test_only_the_job_or_the_task_that_was_stopped_is_queued_again():
    assert commands_of("resuming.rst", JOB, 143)[1:] == ["scontrol requeue 70"]
    assert commands_of("resuming.rst", TASK, 143)[1:] == ["scontrol requeue 70_0"]
    assert commands_of("resuming.rst", TASK, 1)[1:] == []


def test_a_task_of_an_array_takes_its_own_run():
    assert commands_of("sweeps.rst", TASK, 0)[0].endswith(" --index 0")
