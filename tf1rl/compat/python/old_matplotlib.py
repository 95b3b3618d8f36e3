"""What the functions of matplotlib 2 took and today's refuse. The methods of figures and axes are today's."""

from types import SimpleNamespace
from typing import Any

import matplotlib.style
from matplotlib import pyplot

# For each function, the keywords that it has lost: their new names, or None for those that had no effect.
_KEYWORDS: dict[str, dict[str, str | None]] = {
    "grid": {"b": "visible"},
    "hist": {"normed": "density"},
    "locator_params": {"nticks": None},
    "xscale": {"basex": "base", "nonposx": "nonpositive"},
    "yscale": {"basey": "base", "nonposy": "nonpositive"},
}


def _with_old_keywords(name: str) -> Any:
    def call(*arguments: Any, **keywords: Any) -> Any:
        renamed = {new: value for old, value in keywords.items() if (new := _KEYWORDS[name].get(old, old))}
        return getattr(pyplot, name)(*arguments, **renamed)

    return call


def _current_style(style: Any) -> Any:
    if isinstance(style, list | tuple):
        return [*map(_current_style, style)]
    renamed = style.replace("seaborn", "seaborn-v0_8", 1) if isinstance(style, str) else None
    return renamed if renamed in matplotlib.style.available else style


old_cm = SimpleNamespace(get_cmap=pyplot.get_cmap)
old_pyplot = SimpleNamespace(**{name: _with_old_keywords(name) for name in _KEYWORDS})
old_style = SimpleNamespace(
    use=lambda style: matplotlib.style.use(_current_style(style)),
    context=lambda style, after_reset=False: matplotlib.style.context(_current_style(style), after_reset),
)
