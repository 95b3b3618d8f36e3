"""Each kind of file that declares requirements gives the same ones."""

import pytest

from tf1rl.compat.checking.requirements import Requirements

FORK = "git+https://github.com/example/sim.git@abc123"
LINES = f"# pinned\nKeras_RL==0.4.0  # why\n-e {FORK}#egg=sim\n"
FILES = {
    "plain": {"requirements.txt": LINES},
    "a BOM and CRLF": {"requirements.txt": LINES.replace("\n", "\r\n").encode("utf-8-sig")},
    "PowerShell's pip freeze": {"requirements.txt": LINES.replace("\n", "\r\n").encode("utf-16")},
    "includes in a circle": {"requirements-dev.txt": "-r a/b.txt", "a/b.txt": f"-r ../requirements-dev.txt\n{LINES}"},
    "hashes, options and markers": {
        "requirements.txt": "--pre\n-e .\nkeras-rl == 0.4.0 \\\n  --hash=sha256:00\nfutures; python_version < '3'\n"
        "git+git://github.com/example/sim.git@abc123"
    },
    "a subfolder": {"environment/gpu-env.yml": "dependencies:\n- pip:\n  - -r pins.txt", "environment/pins.txt": LINES},
    "pip list": {"requirements.txt": f"Package Version\n------- ---\nkeras-rl 0.4.0\nsim @ {FORK}"},
    "setup.py": {
        "setup.py": f"raise SystemExit\nneeds = ['keras-rl==0.4.0']\nmore = {{}}\nmore['all'] = ['sim @ {FORK}']\n"
        "setup(name='own', install_requires=needs + open('absent').readlines(), extras_require=more)"
    },
    "setup.cfg": {"setup.cfg": f"[options]\rinstall_requires =\r  keras-rl==0.4.0\r  sim @ {FORK}"},
    "pyproject.toml": {"pyproject.toml": f'[project]\ndependencies = ["keras-rl==0.4.0", "sim @ {FORK}"]'},
    "Poetry": {
        "pyproject.toml": '[tool.poetry.dependencies]\npython = "^3.6"\nkeras-rl = "0.4.0"\n'
        'sim = {git = "https://github.com/example/sim.git", rev = "abc123"}'
    },
    "Pipfile": {
        "Pipfile": '[packages]\nkeras-rl = "==0.4.0"\n'
        'sim = {git = "git@github.com:example/sim.git", ref = "abc123", editable = true}'
    },
    "conda": {"environment.yml": f"dependencies:\n- pip:\n  - keras-rl==0.4.0\n  - '{FORK}'"},
}


def read(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return Requirements([folder])


@pytest.mark.parametrize("form", FILES)
def test_the_forms(form, tmp_path):
    found = read(tmp_path, FILES[form])
    assert {each.name: each.url or str(each.specifier) for each in found.declared} == {
        "keras-rl": "==0.4.0",
        "sim": FORK,
    }
    assert not found.unread


def test_names_from_conda_or_another_index_are_not_taken_for_pypis(tmp_path):
    files = {
        "environment.yml": "dependencies:\n- conda-forge::one=1.2=py36_0\n- two>=3",
        "requirements.txt": "--index-url https://example.org/simple\nthree",
        "requirements-frozen.txt": "four @ file:///tmp/build/four\nfive=2.0=0",
    }
    found = {each.name: (str(each.specifier), each.url, each.is_on_pypi) for each in read(tmp_path, files).declared}
    pins = {"one": "==1.2.*", "five": "==2.0.*"}
    assert found == {name: (pins.get(name, ""), None, False) for name in ("one", "two", "three", "four", "five")}


def test_what_cannot_be_read_is_named_and_the_rest_counts(tmp_path):
    files = {"requirements.txt": "-r gone.txt\nfirst; rm -rf x\nsecond", "setup.py": "print 1", "Pipfile": "packages=1"}
    found = read(tmp_path, files)
    assert [each.name for each in found.declared] == ["second"]
    places = [message.split(": ")[0].rpartition("/")[2] for message in found.unread]
    assert places == ["gone.txt", "requirements.txt:2", "Pipfile", "setup.py"]
