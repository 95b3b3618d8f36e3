"""``tf1rl run --check`` on small projects. None uses a name of TensorFlow, which would end eager execution here."""

import importlib
import shlex
import sys
import textwrap
from pathlib import Path

import pytest
from helpers import ROOT

from tf1rl import cli
from tf1rl.compat.baselines.names import URL
from tf1rl.compat.checking import catalogue
from tf1rl.compat.checking.report import check
from tf1rl.compat.stand_ins import resolve
from tf1rl.compat.tables import unsupplied


@pytest.fixture
def checked(tmp_path, monkeypatch):
    """Writes a repository, and checks its first file or a module."""
    (tmp_path / ".git").mkdir()
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("PYTHONPATH", raising=False)

    def run(files, *arguments, module=None):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(textwrap.dedent(text))
        importlib.invalidate_caches()
        return check(module or tmp_path / next(iter(files)), arguments)

    return run


def packages(report):
    words = shlex.split(report.command.rpartition(" && ")[2])
    assert words[:5] == [sys.executable, "-m", "pip", "install", "--no-deps"]
    return set(words[5:])


def subjects(messages):
    return sorted(" ".join(message.split()[:2]) for message in messages)


def test_it_lists_what_is_missing_and_runs_nothing(checked, tmp_path, monkeypatch):
    monkeypatch.setitem(vars(resolve("gym.wrappers")), "Lost", unsupplied("gym.wrappers.Lost", "a new one"))
    script = """\
        import gym, helper, absent_package
        open("ran", "w")
        gym.nonesuch(gym.make("Pendulum-v0").spec, gym.make("Own-v0"), gym.make("helper:Other-v0"))
        from gym.wrappers import Lost
        gym.register(id="Own-v0")
        def shadows(gym):
            return gym.anything
    """
    helper = "open('ran', 'w')\nimport numpy as np\nnp.float, np.random.rand, np.nonesuch\nimport legacy"
    report = checked({"s.py": script, "helper.py": helper, "legacy.py": "print 1", "setup.py": "open('ran', 'w')"})
    assert subjects(report.problems) == [
        "helper.py:3: numpy.nonesuch",
        "legacy.py:1: This",
        "s.py:1: absent_package",
        "s.py:3: gym.nonesuch",
        "s.py:4: gym.wrappers.Lost",
    ]
    assert "only a guess" in str(report) and not report.command and not report.notes
    assert not (tmp_path / "ran").exists()
    assert "Nonesuch-v0" in checked({"t.py": "import gym\ngym.make('Nonesuch-v0')"}).problems[0]


def test_guards_and_unreached_code_do_not_alarm(checked):
    script = """\
        import sys, numpy as np, lib
        try:
            import cPickle as pickle
        except ImportError:
            import pickle
        try:
            import json
        except ImportError:
            import absent_fallback
        if sys.version_info < (3,):
            import Queue
        if hasattr(np, "nonesuch"):
            np.nonesuch
        if sys.argv[1:]:
            import absent_sometimes
        try:
            import absent_first
        except Exception:
            import absent_second
        try:
            import absent_anyway
        except ImportError:
            raise SystemExit("Install it")
    """
    library = "def plot():\n import absent_plots\nif __name__ == '__main__':\n import absent_demo"
    report = checked({"s.py": script, "lib.py": library, "unreached.py": "import absent_elsewhere"})
    assert subjects(report.problems) == ["s.py:19: absent_second", "s.py:21: absent_anyway"]
    assert subjects(report.notes) == ["lib.py:2: Only", "s.py:15: Only"]


PACKAGE = {"own/__init__.py": "from .inner import x", "own/inner.py": "import sonnet"}


def test_a_package_at_the_root_is_followed_and_has_to_go_on_the_path(checked, tmp_path, monkeypatch):
    files = {"experiments/train.py": "import own", **PACKAGE}
    report = checked(files)
    assert report.python_path == [tmp_path] and "dm-sonnet==1.36" in packages(report)
    assert f"export PYTHONPATH={tmp_path}" in str(report)
    assert subjects(checked({}, module="experiments.train").problems) == ["own/inner.py:1: sonnet"]
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    assert subjects(checked(files).problems) == ["own/inner.py:1: sonnet"]


@pytest.mark.parametrize(
    "line",
    [
        "sys.path.append('third')",
        "sys.path.insert(0, os.path.join(os.path.dirname(__file__), os.pardir, 'third'))",
        "top = Path(__file__).resolve().parents[1]; sys.path += [str(top / 'third')]",
        "sys.path = [dirname(dirname(abspath(__file__))) + '/third'] + sys.path",
        "sys.path.append(computed())",
    ],
)
def test_a_script_that_extends_its_path(checked, line):
    files = {f"third/{name}": text for name, text in PACKAGE.items()}
    report = checked({"bin/train.py": f"import os, sys\n{line}\nimport own", **files})
    assert subjects(report.problems) == ["third/own/inner.py:1: sonnet"]


@pytest.mark.parametrize("name", ["algos", "baselines"])
def test_the_projects_own_package_comes_before_ours(checked, tmp_path, name):
    report = checked({"bin/s.py": f"import {name}.own", f"{name}/__init__.py": "", f"{name}/own.py": ""})
    assert (report.python_path, len(report.problems), report.command) == ([tmp_path], 1, "")


def test_the_command_keeps_and_drops_pins_and_leaves_the_environment_alone(checked):
    requirements = """
        tensorflow-gpu==1.9.0
        numpy==1.14.0
        gym==0.9.4
        Keras==2.2.4
        PyYAML==3.12
        gpflow==1.0.0
        keras-rl
        pybullet==1.9.5
        python-oddity>=1,<2
        never-imported==1.0
        -e git+https://example.org/a/$(sim).git#egg=sim&subdirectory=it's
    """
    script = "import tensorflow, numpy, gym, keras, yaml, gpflow, rl.agents, pybullet_envs, oddity, sim"
    report = checked({"s.py": script, "requirements.txt": requirements})
    assert packages(report) == {
        "gpflow==1.0.0",
        "multipledispatch",
        "keras-rl==0.4.2",
        "pybullet",
        "python-oddity<2,>=1",
        "git+https://example.org/a/$(sim).git#subdirectory=it's",
    }


def test_requirements_count_for_files_that_a_computed_import_may_load(checked):
    files = {"s.py": "__import__(input())", "agents/a.py": "import oddity, undeclared", "requirements.txt": "oddity"}
    assert packages(checked(files)) == {"oddity"}


@pytest.mark.parametrize(
    ("script", "arguments"),
    [
        ("import gym\ngym.make('LunarLander-v2')", []),
        ("import gym\ngym.make(name)", ["--env=LunarLander-v2"]),
        ("import gym\nparser.add_argument('--env', default='LunarLander-v2')", []),
        ("import gym\ngym.make(name)", []),
        ("from gym.envs.box2d import LunarLander", []),
    ],
)
def test_a_simulator_comes_from_an_extra_by_the_path(checked, monkeypatch, script, arguments):
    monkeypatch.setitem(sys.modules, "Box2D", None)
    report = checked({"s.py": script, "requirements.txt": "gym[box2d]==0.10.5"}, *arguments)
    assert shlex.split(report.command)[3:] == ["install", "-e", f"{ROOT}[box2d]"]
    assert not checked({"t.py": "import gym\ngym.make(name)"}, "CartPole-v0").command


@pytest.mark.parametrize("env_id", ["'Maze-v0'", "name + '-v0'"])
def test_making_a_librarys_environment_needs_what_its_class_imports(checked, tmp_path, monkeypatch, env_id):
    registers = f"import gym\ndef add(name):\n    gym.register(id={env_id}, entry_point='mazes.maze:Maze')"
    files = {"site-packages/mazes/__init__.py": registers, "site-packages/mazes/maze.py": "import xmltodict"}
    (tmp_path / "site-packages").mkdir()
    monkeypatch.syspath_prepend(tmp_path / "site-packages")
    assert packages(checked({"s.py": "import gym, mazes\ngym.make('Maze-v0')", **files})) == {"xmltodict"}
    assert not checked({"t.py": "import gym, mazes\ngym.make('CartPole-v0')"}).problems


def test_a_package_that_cannot_be_built_stays_out_of_the_command(checked):
    report = checked({"s.py": "import demjson, dotmap", "requirements.txt": "demjson==2.2.4"})
    assert packages(report) == {"dotmap"} and "demjson3" in str(report)


def test_an_extra_shares_its_command_with_current_packages_but_not_with_old_ones(checked, monkeypatch):
    monkeypatch.setitem(sys.modules, "Box2D", None)
    report = checked({"s.py": "import Box2D, dotmap"})
    assert shlex.split(report.command)[3:] == ["install", "-e", f"{ROOT}[box2d,compat]", "dotmap"]
    assert packages(checked({"t.py": "import Box2D, dotmap, tflearn"})) == {"dotmap", "tflearn==0.5.0"}


def test_an_installed_library_is_checked_in_place_of_the_stand_in(checked, tmp_path, monkeypatch):
    script = {"s.py": "from baselines import logger\nfrom baselines.ppo1 import learn\nlogger.old\nlogger.dumpkvs"}
    assert {URL, "--no-build-isolation"} <= packages(checked(script))

    monkeypatch.syspath_prepend(tmp_path / "site-packages")
    library = {"__init__": "", "logger": "old = 1", "ppo1": "import gin\ndef learn():\n import absent_lazy"}
    report = checked(script | {f"site-packages/baselines/{name}.py": text for name, text in library.items()})
    assert subjects(report.problems) == ["s.py:4: baselines.logger.dumpkvs", "site-packages/baselines/ppo1.py:1: gin"]
    assert packages(report) == {"gin-config==0.4.0"}


def test_a_second_check_finds_what_no_deps_left_out(checked, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path / "site-packages")
    needs = "oddity>=2", "gym", "tensorflow<2", "opencv-python", "numpy<1.16", "unwanted; extra == 'all'"
    files = {
        "site-packages/modern.py": "",
        "site-packages/modern-1.dist-info/top_level.txt": "modern",
        "site-packages/modern-1.dist-info/METADATA": "Name: modern\nVersion: 1\nRequires-Python: >=3.10\n"
        + "".join(f"Requires-Dist: {need}\n" for need in needs),
    }
    assert packages(checked({"s.py": "import modern", **files})) == {"oddity>=2"}


def test_a_project_that_is_installed_in_place_is_read_whole(checked, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path / "src")
    files = {"s.py": "import own", "src/own.py": "import numpy\ndef f():\n numpy.nonesuch"}
    assert subjects(checked(files).problems) == ["src/own.py:3: numpy.nonesuch"]


def test_a_module_that_python_has_dropped(checked, monkeypatch):
    monkeypatch.setitem(sys.modules, "pipes", None)
    assert packages(checked({"s.py": "import pipes"})) == {"standard-pipes"}


def test_the_catalogue_never_asks_for_what_tf1rl_supplies():
    names = [name for package in catalogue.BY_NAME.values() for name in (package.name, *package.needs.split())]
    assert not [*filter(catalogue.SUPPLIED.fullmatch, names)]


def test_the_command_line(checked, capsys, monkeypatch):
    monkeypatch.setattr("os.environ", {})
    Path("good.py").write_text("import gym\ngym.spaces.Box")
    Path("bad.py").write_text("import tflearn")
    assert not cli.main(["run", "--check", "good.py"])
    assert "Nothing is missing in 1 file" in capsys.readouterr().out
    assert cli.main(["run", "--check", "-m", "bad"]) == 1
    assert "pip install --no-deps tflearn==0.5.0" in capsys.readouterr().out
    assert cli.main(["run", "--check", "-m", "nonesuch"]) == 2
