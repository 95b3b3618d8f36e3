"""Sphinx's settings for the manual, which ``make docs`` builds."""

import sys
from pathlib import Path

DOCS = Path(__file__).resolve().parent
sys.path[:0] = [str(DOCS), str(DOCS.parent)]

import tf1rl  # noqa: E402

project = "tf1rl"
release = tf1rl.__version__
extensions = ["sphinx.ext.autodoc", "tf1rl_sphinx"]
nitpicky = True
smartquotes = False  # it would turn the dashes of a flag into an en dash

add_module_names = False
autodoc_member_order = "bysource"
autodoc_preserve_defaults = True
autodoc_typehints = "none"  # they name private aliases, and TensorFlow's inner modules
toc_object_entries_show_parents = "hide"

html_theme = "furo"
html_static_path = html_css_files = ["wide.css"]
html_show_copyright = False
