import textwrap

import pytest
from processes import run_python


@pytest.fixture
def old(tmp_path):
    """Writes files, and runs ``tf1rl run`` on the first."""

    def run(files, *arguments, before=(), **options):
        files = {"script.py": files} if isinstance(files, str) else files
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(textwrap.dedent(text))
        words = (*before, *(() if "-m" in before else [next(iter(files))]), *arguments)
        return run_python("-m", "tf1rl", "run", *words, cwd=tmp_path, **options)

    return run
