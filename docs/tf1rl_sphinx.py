"""The Sphinx extension that fills the manual in from the code, and makes links between .rst files work in HTML."""

import importlib
import inspect
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from docutils import nodes
from sphinx import addnodes
from sphinx.application import Sphinx
from sphinx.errors import ExtensionError
from sphinx.transforms import SphinxTransform
from sphinx.util.docutils import SphinxDirective
from sphinx.util.rst import escape

import tf1rl
from tf1rl.agents.registry import ALGORITHMS, find_algorithm
from tf1rl.system.settings import Rules, declared, defaults_of, description_of, sections

AGENTS = [find_algorithm(name) for name in ALGORITHMS]
SETTING_COLUMNS = ["Setting", "Default", "Range", "Meaning", "May change"]


class PageLinks(SphinxTransform):
    """The pages link to .rst files, which works on a forge. The README, which is the front page, adds ``docs/``."""

    default_priority = 500

    def apply(self, **_: Any) -> None:
        for image in self.document.findall(nodes.image):
            image["uri"] = image["uri"].removeprefix("docs/")
        for link in list(self.document.findall(nodes.reference)):
            if page := re.fullmatch(r"(?:docs/)?([\w-]+)\.rst", link.get("refuri", "")):
                target = {"refdomain": "std", "reftype": "doc", "reftarget": page[1], "refexplicit": True}
                link.replace_self(addnodes.pending_xref("", nodes.inline("", "", *link.children), **target))


class Generated(SphinxDirective):
    """A directive that stands for the reStructuredText that ``lines`` yields."""

    def run(self) -> list[nodes.Node]:
        return self.parse_text_to_nodes("\n".join(self.lines()), allow_section_headings=True)

    def lines(self) -> Iterator[str]:
        raise NotImplementedError


class PublicNames(Generated):
    """All of a package's ``__all__``. A class shows only the members that a line ``Class: one, other`` promises."""

    required_arguments, has_content = 1, True

    def lines(self) -> Iterator[str]:
        package = importlib.import_module(self.arguments[0])
        members = dict(re.findall(r"^(\w+):(.*(?:\n .*)*)", "\n".join(self.content), re.MULTILINE))
        if unknown := members.keys() - package.__all__:
            raise self.error(f"{package.__name__}.__all__ lacks {', '.join(sorted(unknown))}.")
        yield f".. currentmodule:: {package.__name__}\n"
        for name in package.__all__:
            value = getattr(package, name)
            yield f".. {'autoclass' if inspect.isclass(value) else 'autofunction'}:: {name}"
            if name in members:
                yield "   :undoc-members:"
                for option in ("members", "private-members", "special-members"):
                    yield f"   :{option}: {' '.join(members[name].split())}"
            yield ""


class AlgorithmTable(Generated):
    def lines(self) -> Iterator[str]:
        rows = [
            [
                f":ref:`{agent.__name__} <{agent.__name__} settings>`",
                ", ".join(space.__name__ for space in agent.action_spaces),
                "off-policy" if issubclass(agent, tf1rl.OffPolicyAgent) else "on-policy",
                _memory(agent),
                agent.default_env,
                _paper(agent),
            ]
            for agent in AGENTS
        ]
        yield from _table(["Algorithm", "Actions", "Kind", "Memory", "Default environment", "Paper"], rows)


class SettingTables(Generated):
    """Each section of ``--help`` once, and under each algorithm what it changes in the sections that it inherits."""

    def lines(self) -> Iterator[str]:
        # The Settings class in which each section first appears, the most general first.
        declarers: dict[str, type] = {}
        for ancestor in (cls for agent in AGENTS for cls in reversed(agent.__mro__) if issubclass(cls, tf1rl.Agent)):
            for title in sections(ancestor.Settings):
                declarers.setdefault(title, ancestor.Settings)
        algorithms = {f"{agent.__name__} settings": agent.Settings for agent in AGENTS}

        for title, declarer in declarers.items():
            if title not in algorithms:
                users = [agent.__name__ for agent in AGENTS if title in sections(agent.Settings)]
                yield from _heading(title)
                yield f"For {'every algorithm' if len(users) == len(AGENTS) else ', '.join(users)}.\n"
                yield from _table(SETTING_COLUMNS, _setting_rows(declarer, sections(declarer)[title]))

        for title, settings_class in algorithms.items():
            inherited = sections(settings_class)
            yield from _heading(title)
            yield from _table(SETTING_COLUMNS, _setting_rows(settings_class, inherited.pop(title, [])))
            changed = []
            for section, names in inherited.items():
                usual = _setting_rows(declarers[section], names)
                changed += [row for row in _setting_rows(settings_class, names) if row not in usual]
            links = ", ".join(f":ref:`{section} <{section}>`" for section in inherited)
            yield f"It inherits the {links}{', with these changes:' if changed else '.'}\n"
            yield from _table(SETTING_COLUMNS, changed)


def _setting_rows(settings_class: type, names: Iterable[str]) -> list[list[str]]:
    settings, defaults = declared(settings_class), defaults_of(settings_class)
    return [
        [f"``{name}``", f"``{defaults[name]!r}``", _range(rules), escape(rules.help), "yes" * rules.may_change]
        for name in names
        for rules in [settings[name].rules]
    ]


def _range(rules: Rules) -> str:
    limits = {"≥": rules.least, ">": rules.above, "≤": rules.most}
    bounds = [f"{sign}\N{NO-BREAK SPACE}{limit:,}" for sign, limit in limits.items() if limit is not None]
    return ", ".join([*bounds, *rules.choices])


def _memory(agent: Any) -> str:
    if issubclass(agent, tf1rl.SequenceAgent):
        return "LSTM"
    return "LSTM with ``recurrent``" if "recurrent" in declared(agent.Settings) else "none"


def _paper(agent: Any) -> str:
    """The docstring of an algorithm's module cites it as ``(Authors, arXiv number)`` or ``(Authors, year)``."""
    citation = re.search(r"\(([^()]+), (?:arXiv ([\d.]+)|(\d{4}))\)", sys.modules[agent.__module__].__doc__ or "")
    if citation is None:
        raise ExtensionError(f"The docstring of {agent.__module__} cites no paper as (Authors, arXiv number).")
    authors, number, year = citation.groups()
    return f"{authors}, {year}" if year else f"`{authors}, 20{number[:2]} <https://arxiv.org/abs/{number}>`__"


def _heading(title: str) -> Iterator[str]:
    yield f".. _{title}:\n\n{title}\n{'-' * len(title)}\n"


def _table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> Iterator[str]:
    if rows:
        yield ".. list-table::\n   :header-rows: 1\n"
        yield from ("   * - " + "\n     - ".join(row) for row in [header, *rows])
        yield ""


def _without_settings(app: Sphinx, what: str, name: str, value: Any, options: Any, lines: list[str]) -> None:
    """An agent's docstring ends with its settings, which have a page of their own."""
    if what == "class" and issubclass(value, tf1rl.Agent):
        lines[:] = [*description_of(value).splitlines(), ""]


def setup(app: Sphinx) -> dict[str, Any]:
    app.add_transform(PageLinks)
    app.add_directive("public-names", PublicNames)
    app.add_directive("algorithm-table", AlgorithmTable)
    app.add_directive("setting-tables", SettingTables)
    app.connect("autodoc-process-docstring", _without_settings)
    return {"parallel_read_safe": True}
