"""The old modules of every family, in one table."""

from tf1rl.compat.baselines import names as baselines
from tf1rl.compat.gym import names as gym
from tf1rl.compat.mpi import names as mpi
from tf1rl.compat.python import names as python
from tf1rl.compat.tf1 import names as tf1
from tf1rl.compat.zhusuan import names as zhusuan

_FAMILIES = baselines, gym, mpi, python, tf1, zhusuan

MODULES = {name: sources for family in _FAMILIES for name, sources in family.MODULES.items()}
ALIASES = python.ALIASES | tf1.ALIASES
UNSUPPLIED: dict[str, list[str]] = {
    module: names.split() for family in _FAMILIES for module, names in vars(family).get("UNSUPPLIED", {}).items()
}
"""For each module, the names that import, but raise when they are used."""
REPLACEMENTS = {name: advice for family in _FAMILIES for name, advice in family.REPLACEMENTS.items()}
"""For a name that is not supplied: by the longest start of it that is listed here."""

DISCONTINUED = {name for family in (baselines, gym, mpi, zhusuan) for name in family.MODULES if "." not in name}
"""Packages that everyone gets a stand-in for, unless the real one is installed."""
OF_TENSORFLOW = ("tensorflow", "keras")
"""Living packages whose stand-ins load nothing until a name is used."""
