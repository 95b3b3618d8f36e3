"""A run goes on only from what is its own, and an error about a file names the true cause."""

import contextlib
import errno
import os
import shutil
import socket
import sys
import tempfile
from pathlib import Path

import pytest
from helpers import assert_same_logs, at, rows, small, snapshot

import tf1rl
from algos import DQN
from tf1rl.checkpoints import restoring, saving
from tf1rl.cli import main
from tf1rl.run_folder import lock
from tf1rl.run_folder.config import RunConfig
from tf1rl.system import files

pytestmark = pytest.mark.usefixtures("empty_curves")


def make(path, **settings):
    return small(DQN, save_path=path, **{"horizon": 200, "save_every": 30, "log_every": 20, **settings})


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    make(path := tmp_path_factory.mktemp("finished")).learn(70).close()
    return path


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    make(path := tmp_path_factory.mktemp("unbroken")).learn(120).close()
    return path


@pytest.fixture
def run(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "run")


@pytest.mark.parametrize("settings", [{}, {"log_every": 1000, "save_every": 1000}], ids=["at a row", "at the end"])
def test_a_run_whose_folder_was_replaced_writes_nothing_more(settings, finished, folder):
    def replace(agent):
        shutil.rmtree(folder)
        shutil.copytree(finished, folder)

    with make(folder, seed=1, **settings) as agent, pytest.raises(tf1rl.Error, match="was deleted, moved or taken"):
        agent.learn(50, at(10, replace))
    assert snapshot(folder) == snapshot(finished)


def test_a_live_run_whose_files_were_deleted_writes_them_again(folder):
    def empty(agent):
        for path in folder.glob("[!.e]*"):
            (shutil.rmtree if path.is_dir() else os.unlink)(path)

    make(folder).learn(50, at(10, empty)).close()
    assert tf1rl.load(folder).variables["global_step"] == 50


def test_a_config_that_is_cut_anywhere_is_refused_and_fresh_gets_past_it(run):
    whole = (config := run / "config.yml").read_text()
    for end in range(0, whole.index("versions:") + 8, 29):
        config.write_text(whole[:end])
        with pytest.raises(tf1rl.Error, match=r"config\.yml.*--fresh"):
            DQN(save_path=run)
        with pytest.raises(tf1rl.Error, match=r"config\.yml"):
            tf1rl.load(run)
    config.unlink()
    with pytest.raises(tf1rl.Error, match=r"config\.yml is missing"):
        DQN(save_path=run)
    make(run, fresh=True).close()
    assert (run.with_name("run.old-1") / "progress.csv").exists()


@pytest.mark.parametrize(
    ("line", "edited", "message"),
    [("seed: 0", "seed: 1", "seed was 0 and is 1"), ("  target_update_every: 30\n", "", "target_update_every was 30")],
)
def test_a_config_that_is_not_the_checkpoints_is_refused(line, edited, message, run):
    (run / "config.yml").write_text((run / "config.yml").read_text().replace(line, edited))
    with pytest.raises(tf1rl.Error, match=f"does not belong with .*{message}"):
        DQN(save_path=run)


def test_a_config_that_an_editor_has_saved_again(run):
    saved, text = RunConfig.read(run), (run / "config.yml").read_text()
    text = text.replace(": ", ":\N{NO-BREAK SPACE}").replace("\n  ", "\n\t").replace("\n", "\r\n")
    (run / "config.yml").write_bytes(text.encode("utf-16"))
    assert RunConfig.read(run) == saved


def test_an_edited_setting_is_mentioned(run, capsys):
    (run / "config.yml").write_text((run / "config.yml").read_text().replace("gamma: 0.99", "gamma: 0.5"))
    DQN(save_path=run).close()
    assert "gamma was 0.99 and is 0.5" in capsys.readouterr().err


def test_sorted_logs_lose_and_double_no_row(run, unbroken):
    for name, above in (("progress.csv", 1), ("0.monitor.csv", 2)):
        lines = (run / name).read_text().splitlines(keepends=True)
        (run / name).write_text("".join([*lines[:above], *lines[above:][::-1]]))
    make(run).learn(120).close()
    assert_same_logs(run, unbroken)


def test_a_run_resumes_while_a_spreadsheet_has_its_log_open(run, unbroken, monkeypatch, capsys):
    def locked(path, mode="r", *args, **kwargs):
        if path.name == "progress.csv" and mode[0] != "r":
            raise PermissionError
        return path_open(path, mode, *args, **kwargs)

    path_open, before = Path.open, rows(run / "progress.csv")
    with monkeypatch.context() as patch:
        patch.setattr(Path, "open", locked)
        make(run).learn(110).close()
    assert capsys.readouterr().err.count("progress.csv is locked") == 1
    assert rows(run / "progress.csv") == before
    make(run).learn(120).close()
    assert_same_logs(run, unbroken)


def test_every_rename_may_be_refused_once(run, unbroken, monkeypatch):
    def refusing(source, target):
        calls.append(target)
        if len(calls) % 2:
            raise PermissionError(errno.EACCES, "Access is denied")
        replace(source, target)

    replace, calls = os.replace, []
    monkeypatch.setattr(os, "replace", refusing)
    monkeypatch.setattr(files, "_PAUSES_BETWEEN_RENAMES", [0])
    make(run).learn(120).close()
    assert len(calls) > 20
    assert_same_logs(run, unbroken)


@pytest.mark.parametrize("code", [errno.ENOSYS, errno.ENOLCK])
def test_without_flock_a_live_process_holds_a_folder_and_a_dead_one_does_not(code, tmp_path, monkeypatch):
    def no_flock(*_):
        raise OSError(code, os.strerror(code))

    monkeypatch.setattr(pytest.importorskip("fcntl"), "flock", no_flock)
    monkeypatch.setattr(lock, "LEASE_SECONDS", 1.0)
    (first := lock.FolderLock(tmp_path)).acquire()
    assert lock.is_in_use(tmp_path)
    with pytest.raises(tf1rl.Error, match="Another process is using"):
        lock.FolderLock(tmp_path).acquire()
    marker = (tmp_path / ".lease").read_text()
    first.release()
    assert socket.gethostname() in marker
    (tmp_path / ".lease").write_text(marker.replace(socket.gethostname(), "elsewhere"))
    (second := lock.FolderLock(tmp_path)).acquire()
    assert second.is_acquired and not second.is_lost
    second.release()


@contextlib.contextmanager
def withheld(run, name):
    """A copy of the run in which this user may do anything but read one path."""
    with tempfile.TemporaryDirectory() as parent:
        copy = shutil.copytree(run, Path(parent, "run"))
        for path in (Path(parent), *Path(parent).rglob("*")):
            path.chmod(0o777)
        paths = [*copy.glob(name)] if name else [copy]
        for path in paths:
            path.chmod(0)
        os.seteuid(os.getuid() or 65534)  # root may read anything
        try:
            yield copy
        finally:
            os.seteuid(os.getuid())
            for path in paths:
                path.chmod(0o777)
        assert snapshot(copy) == snapshot(run)


@pytest.mark.skipif(os.name == "nt", reason="Windows has other permissions")
@pytest.mark.parametrize(
    ("name", "uses"),
    [
        *(
            (name, "resume play")
            for name in ("", "config.yml", "model", "model/model-70.index", "model/model-70.data*")
        ),
        *((name, "resume") for name in ("model/model-70.state.npz", "model/replay")),
        *((name, "play") for name in ("policy.pb", "policy.json")),
    ],
)
def test_a_missing_permission_is_named_and_nothing_is_set_aside(name, uses, finished):
    with withheld(finished, name) as run:
        for use in uses.split():
            with pytest.raises(tf1rl.Error, match="Permission denied"):
                tf1rl.load(run) if use == "play" else DQN(save_path=run)


def test_a_fault_of_our_own_is_not_called_damage(finished, monkeypatch):
    monkeypatch.setattr("tf1rl.run_folder.acting_graph.impure_ops", lambda graph: {}["our own"])
    with pytest.raises(KeyError, match="our own"):
        tf1rl.load(finished)


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
@pytest.mark.parametrize("name", ["a\\b", "50% {x} *?", "caf\udce9"], ids=ascii)
def test_the_letters_of_a_path_are_not_damage(name, finished, tmp_path, capsys):
    assert tf1rl.load(shutil.copytree(finished, tmp_path / name)).variables["global_step"] == 70
    assert "Falling back" not in capsys.readouterr().err


def test_a_path_that_tensorflow_cannot_write_to_is_refused_at_once(tmp_path):
    with pytest.raises(tf1rl.Error, match="only to paths in UTF-8"):
        make(tmp_path / "caf\udce9")
    assert not os.listdir(tmp_path)


def test_a_writer_at_work_is_not_damage(run, monkeypatch, capsys):
    def half_replaced(path):
        """As between the renames of a checkpoint's data and of its index."""
        monkeypatch.undo()
        data = next(run.glob("model/model-70.data*"))
        (run / "model/.committed").mkdir()
        data.rename(run / "model/.committed" / data.name)
        return restoring.tf.train.NewCheckpointReader(path)

    monkeypatch.setattr(restoring.tf.train, "NewCheckpointReader", half_replaced)
    assert tf1rl.load(run).variables["global_step"] == 70
    assert not capsys.readouterr().err
    pruned = run / "model/model-10"
    assert restoring.newest_readable([pruned], restoring.read_variables)[0] == saving.checkpoints_in(run / "model")[0]


@pytest.mark.parametrize(
    ("path", "message"),
    [
        ("gs://bucket/run", "is an address"),
        (Path("s3://bucket/run"), "is an address"),
        ("~nosuchuser/run", "no user nosuchuser"),
    ],
)
def test_a_path_that_is_no_local_one(path, message, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(tf1rl.Error, match=message):
        make(path)
    for command in ("plot", "eval"):
        assert main([command, str(path)]) == 2
        assert message in capsys.readouterr().err
    assert not os.listdir()


@pytest.mark.parametrize("command", ["train dqn", "eval run", "plot .", "plot run", "inspect run", "sweep dqn"])
def test_a_deleted_working_folder(command, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    tmp_path.rmdir()
    assert main(command.split()) == 2
    assert "working folder has been deleted" in capsys.readouterr().err
