"""The package as users install it, away from the checkout."""

import os
import runpy
import shutil
import subprocess
import sys
from unittest import mock

import pytest
import yaml
from helpers import ROOT


def run(*command, **options):
    done = subprocess.run([*map(str, command)], capture_output=True, text=True, timeout=280, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def python_in(environment):
    return environment / ("Scripts" if os.name == "nt" else "bin") / "python"


def copy_of_the_source(folder):
    ignored = shutil.ignore_patterns(".*", "build", "runs", "*.egg-info", "__pycache__")
    return shutil.copytree(ROOT, folder / "source", ignore=ignored)


@pytest.mark.long
@pytest.mark.timeout(900)
def test_a_clean_environment_trains_from_wheels_alone(tmp_path):
    run(sys.executable, "-m", "build", "--no-isolation", "--wheel", "--outdir", tmp_path, copy_of_the_source(tmp_path))
    run(sys.executable, "-m", "venv", tmp_path / "clean")
    python = python_in(tmp_path / "clean")
    apart = {"cwd": tmp_path, "env": {**os.environ, "PYTHONPATH": ""}}
    run(python, "-m", "pip", "install", "--no-compile", "--only-binary", ":all:", *tmp_path.glob("*.whl"), **apart)
    assert "Score:" in run(python, "-m", "tf1rl", "train", "dqn", "--steps", "1200", **apart)


@pytest.mark.long
@pytest.mark.timeout(900)
def test_the_lowest_versions_that_are_allowed_train_and_resume(tmp_path):
    with mock.patch("setuptools.setup") as setup:
        runpy.run_path(str(ROOT / "setup.py"))
    declared, extras = (setup.call_args.kwargs[name] for name in ("install_requires", "extras_require"))
    requirements = [*declared, *extras["atari"], *extras["minigrid"]]
    assert [requirement for requirement in requirements if ">=" not in requirement] == []

    uv, python = [sys.executable, "-m", "uv"], python_in(tmp_path / "lowest")
    run(*uv, "venv", "--python", sys.executable, tmp_path / "lowest")
    run(*uv, "pip", "install", "--python", python, "--resolution=lowest-direct", "--only-binary=:all:", *requirements)
    print(run(*uv, "pip", "freeze", "--python", python))
    apart = {"cwd": tmp_path, "env": {**os.environ, "PYTHONPATH": str(ROOT)}}
    run(python, ROOT / "tests" / "everyday_use.py", **apart)


@pytest.mark.parametrize("route", ["wheel", "git"])
@pytest.mark.long
def test_an_installed_copy_trains_with_its_presets(route, tmp_path):
    source, site = copy_of_the_source(tmp_path), tmp_path / "site"
    install = [
        sys.executable,
        "-m",
        "pip",
        "install",
        "--no-deps",
        "--no-build-isolation",
        "--no-index",
        "--target",
        site,
    ]
    if route == "wheel":
        run(sys.executable, "-m", "build", "--no-isolation", "--outdir", tmp_path, source)  # by way of the sdist
        run(*install, next(tmp_path.glob("*.whl")))
    else:
        for words in ("init", "add .", "-c user.name=tests -c user.email=tests@example.com commit -m copy"):
            run("git", *words.split(), cwd=source)
        run(*install, f"git+{source.as_uri()}")
    shutil.rmtree(source)

    elsewhere = {"cwd": tmp_path, "env": {**os.environ, "PYTHONPATH": str(site)}}
    assert str(site) in run(sys.executable, "-c", "import tf1rl; print(tf1rl.__file__)", **elsewhere)
    assert "Score:" in run(next(site.glob("*/tf1rl*")), "train", "dqn", "--steps", "1200", **elsewhere)
    config = yaml.safe_load((tmp_path / "runs/dqn-CartPole-v1-seed0/config.yml").read_text())
    assert (config["preset"], config["settings"]["n_step"]) == ("CartPole-v1", 10)
    assert "td3-mujoco" in run(next(site.glob("*/tf1rl*")), "reproduce", **elsewhere)
