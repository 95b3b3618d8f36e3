"""The form of the tables in which each family of old modules lists its names."""

Modules = dict[str, tuple[str, ...]]
"""For each old module, its sources. A name comes from the first that has it: a module, or ``module:object``."""


def each(package: str, modules: str, *sources: str) -> Modules:
    return {f"{package}.{module}": sources for module in modules.split()}
