"""``tf1rl run``: how a script is started, and who sees the stand-ins."""

import json
import os
import signal

import numpy as np
import pytest
from helpers import ROOT, long, snapshot
from processes import run_python, running, start_python
from simulators import left_running

from tf1rl import cli

THEN = ROOT / "tests" / "fixtures" / "old" / "script"


def assert_alike(now, then):
    if isinstance(then, dict | list):
        assert len(now) == len(then)
        for key in then if isinstance(then, dict) else range(len(then)):
            assert_alike(now[key], then[key])
    else:
        assert now == (pytest.approx(then, rel=1e-5, abs=1e-5) if isinstance(then, float) else then)


@pytest.mark.long
def test_a_script_restores_its_old_checkpoint_and_computes_what_it_did_then(tmp_path):
    before = snapshot(THEN)
    done = run_python("-m", "tf1rl", "run", THEN / "same_as_then.py", cwd=tmp_path)
    assert_alike(json.loads(done.stdout), json.loads((THEN / "then.json").read_text()))
    assert all(" is retired" in line for line in done.stderr.splitlines()), done.stderr
    assert snapshot(THEN) == before


def test_arguments_siblings_threads_children_and_the_exit_status(old):
    script = """
        import multiprocessing, subprocess, sys, threading
        import sibling

        if __name__ == "__main__":
            print(sys.argv, flush=True)
            (thread := threading.Thread(target=sibling.report)).start()
            thread.join()
            for method in ("fork", "spawn"):
                child = multiprocessing.get_context(method).Process(target=sibling.report)
                child.start()
                child.join()
            subprocess.run([sys.executable, "-c", "import numpy, gym; print(numpy.float(4))"])
            sys.exit(7)
    """
    sibling = (
        "def report():\n import gym, numpy as np\n print(np.int(gym.make('CartPole-v0').reset().size), flush=True)"
    )
    done = old({"my code/train.py": script, "my code/sibling.py": sibling}, "--help", "--check", "a b", status=7)
    assert done.stdout.splitlines() == ["['my code/train.py', '--help', '--check', 'a b']", "4", "4", "4", "4.0"]


def test_a_module_and_the_projects_own_packages_come_first(old):
    files = {
        "pkg/main.py": "import sys, gym, baselines.own, algos.dqn\nfrom . import x\nprint(gym.OWN, sys.argv[1:])",
        "pkg/x.py": "import numpy\nassert numpy.float is float",
        "gym.py": "OWN = 1",
        "baselines/own.py": "",
        "algos/dqn.py": "",
    }
    assert old(files, "-v", before=["-m", "pkg.main"]).stdout == "1 ['-v']\n"


def test_a_folder_of_results_does_not_hide_a_stand_in(old):
    assert old({"s.py": "import gym\nprint(gym.__version__)", "gym/video.txt": ""}).stdout == "0.15.7\n"


def test_libraries_and_builtins_are_left_alone(old):
    old("""
        import builtins, collections, sys, time
        import numpy as np, numpy.random as npr, scipy.misc, scipy.signal
        from numpy import *
        from numpy.linalg import norm
        from scipy.misc import imresize

        real = sys.modules["numpy"]
        assert np is not real and np.ndarray is real.ndarray and npr is real.random and NaN != NaN
        assert not hasattr(real, "float") and scipy.signal._signaltools.np is real
        assert builtins.float is type(0.5) and isinstance([], collections.Iterable) and time.clock() > 0
        assert imresize(np.arange(16.0).reshape(4, 4), [2, 2], "nearest").tolist() == [[85, 119], [221, 255]]
    """)


@pytest.mark.long
def test_a_plain_import_patches_nothing_and_enable_serves_the_code_that_follows(tmp_path):
    program = """
import builtins, importlib.util, os, sys
before = dict(vars(builtins)), list(sys.meta_path)
import tf1rl, tf1rl.compat
assert before == (dict(vars(builtins)), sys.meta_path) and "TF_USE_LEGACY_KERAS" not in os.environ
assert importlib.util.find_spec("baselines") is None
import tensorflow
assert tensorflow.executing_eagerly() and not hasattr(tensorflow, "placeholder")

tf1rl.compat.enable()
import tensorflow as tf, tensorflow.contrib.layers as a, tensorflow.contrib, tensorflow.compat.v1 as v1
import tensorflow.contrib.slim as slim, keras
assert tf.__version__ == "1.15.5"
from tensorflow import contrib, layers
from tensorflow.contrib import layers as b
from tensorflow.contrib.layers import fully_connected, xavier_initializer
from tensorflow.contrib.layers.python.layers import initializers
from tensorflow.contrib.rnn import LSTMStateTuple
from tensorflow.keras.layers import Dense
from tensorflow.python.ops import variable_scope
from tensorflow.train import AdamOptimizer
from keras.layers.core import Dense as Core
from zhusuan.distributions import Normal
assert a is b is contrib.layers is tf.contrib.layers and v1 is tf and Core is Dense is keras.layers.Dense
assert Normal(std=1.0).is_reparameterized
x = tf.placeholder(tf.float32, [None, 2])
for reuse in (False, True):
    with tf.variable_scope("shared", reuse=reuse):
        layers.dense(x, 3)
assert [v.name for v in tf.trainable_variables()] == ["shared/dense/kernel:0", "shared/dense/bias:0"]
model = keras.models.Sequential([Dense(1, input_dim=2)])
model.compile(keras.optimizers.Adam(lr=0.1), "mse")
model.train_on_batch([[[1, 2]]], [[30]])
assert abs(model.get_weights()[1] - 0.1) < 1e-4

from tf1rl.compat.names import MODULES
modules = {name: tf1rl.compat.stand_ins.resolve(name) for name in MODULES if "robotics" not in name}  # an extra
empty = [name for name, its in modules.items() if not any(hasattr(its, one) for one in dir(its))]
assert not empty, empty
for statement, words in {
    "tf.contrib.learn.Estimator": "tensorflow.contrib.learn is not supplied",
    "from tensorflow.contrib.rnn import Nonesuch": "Nonesuch is not supplied by tf1rl.compat. In its place",
    "import baselines.ppo1.pposgd_simple": "pip install --no-deps --no-build-isolation git+",
    "import gym; gym.upload('results')": "remove the call",
}.items():
    try:
        exec(statement)
    except (AttributeError, ImportError, NotImplementedError) as error:
        assert words in str(error), error
    else:
        sys.exit(statement)
"""
    run_python("-c", program, cwd=tmp_path)


def notebook(*sources):
    cells = [{"cell_type": "code", "source": source.splitlines(keepends=True)} for source in sources]
    return {"book.ipynb": json.dumps({"cells": [{"cell_type": "markdown", "source": ["# Title"]}, *cells]})}


def test_a_notebook(old):
    first = "%matplotlib inline\n!pip install gym==0.9\nimport sys, numpy as np\nrest = (7\n% 4)"
    done = old(
        notebook(first, "%%time\nif rest:\n    !echo shell\nprint(np.int(rest), sys.argv[1:])", "1 / 0"), "-x", status=1
    )
    assert done.stdout == "shell\n3 ['-x']\n"
    assert "skipping !pip install" in done.stderr
    assert 'book.ipynb, cell 3", line 1' in done.stderr
    assert "cell 2 uses %timeit" in old(notebook("print(1)", "%timeit 1"), status=2).stderr


def test_a_notebooks_shell_lines_take_and_give_variables(old):
    cells = "d = 'two'\nx = !echo one; echo {d}\n%time y = x[-1]", "\n%%capture\n!echo $y {len(x)}\n1 / 0"
    done = old(notebook(*cells), status=1)
    assert done.stdout == "two 2\n"
    assert 'cell 2", line 4' in done.stderr


@pytest.mark.parametrize(("words", "message"), [([], "Name the script"), (["pkg.mod"], "put -m before it")])
def test_mistakes(words, message, capsys):
    assert cli.main(["run", *words]) == 2
    assert message in capsys.readouterr().err


def test_the_stand_in_passes_on_other_errors_of_numpy():
    from tf1rl.compat.python.old_numpy import names

    assert names.array([[1], [2, 3]]).dtype == object
    with pytest.raises(ValueError, match="cannot reshape"):
        names.reshape(np.zeros(3), [2])


COMMAND = "import sys, tf1rl.cli.run as run; run._HAS_EXEC = {}; run.main(sys.argv[1:], 'run')"
WITH_A_CHILD = """
import os, subprocess, sys, time
child = subprocess.Popen(["sleep", "100"], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, start_new_session=True)
for pid in (child.pid, os.getpid()):
    open("%d.pid" % pid, "w").close()
time.sleep(1)
try:
    print("training", flush=True)
    exec(sys.argv[1])
except KeyboardInterrupt:
    time.sleep(0.6)
    print("saved")
    sys.exit(7)
"""


@pytest.mark.skipif(os.name != "posix", reason="stands in for Windows' console with a process group")
@pytest.mark.parametrize(
    ("has_exec", "work", "stop", "status", "left"),
    [
        (True, "pass", None, 0, 1),
        (True, "time.sleep(100)", "kill", -9, 0),
        long(True, "1 / 0", None, 1, 0),
        (False, "time.sleep(100)", "Ctrl-C", 7, 1),
        long(False, "time.sleep(100)", "kill", -9, 0),
    ],
)
def test_a_scripts_processes_end_with_it_unless_it_ends_properly(has_exec, work, stop, status, left, tmp_path):
    (tmp_path / "script.py").write_text(WITH_A_CHILD)
    options = {"cwd": tmp_path, "start": start_python, "start_new_session": True}
    with running("-c", COMMAND.format(has_exec), "script.py", work, **options) as command:
        assert command.stdout.readline() == "training\n"
        if stop == "kill":
            command.kill()
        elif stop == "Ctrl-C":
            os.killpg(command.pid, signal.SIGINT)
        printed = command.communicate(timeout=60)[0]  # which also waits for the guard to close its standard error
    assert (command.returncode, printed) == (status, "saved\n" if stop == "Ctrl-C" else "")
    assert len(left_running(tmp_path)) == left
