import re

import pytest
from docutils import nodes
from docutils.core import publish_doctree
from helpers import ROOT

PAGES = [ROOT / "README.rst", *sorted((ROOT / "docs").glob("*.rst"))]


def parsed(page):
    return publish_doctree(page.read_text(encoding="utf-8"), settings_overrides={"halt_level": 2})


def python_examples():
    for page in PAGES:
        blocks = [block for block in parsed(page).findall(nodes.literal_block) if "python" in block["classes"]]
        yield from (pytest.param(block.astext(), id=f"{page.stem}-{number}") for number, block in enumerate(blocks))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    targets = [link["refuri"] for link in parsed(page).findall(nodes.reference) if "refuri" in link]
    targets += [image["uri"] for image in parsed(page).findall(nodes.image)]
    assert [
        target for target in targets if not re.match("https?:", target) and not (page.parent / target).exists()
    ] == []


@pytest.mark.parametrize("code", list(python_examples()))
def test_examples_run(code, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec(compile(code, "example", "exec"), {"__name__": __name__})
