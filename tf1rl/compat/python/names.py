"""The living modules whose old form only old code gets, and what stands in for each."""

from tf1rl.compat.tables import Modules

_PYTHON = "tf1rl.compat.python"
_NUMPY = f"{_PYTHON}.old_numpy:names", "numpy"

MODULES: Modules = {
    "numpy": _NUMPY,
    "numpy.lib": ("numpy.lib", *_NUMPY),
    **{
        f"numpy.core{part}": (f"numpy.core{part}", *_NUMPY)
        for part in ("", ".fromnumeric", ".numeric", ".numerictypes")
    },
    "scipy": ("scipy",),
    "scipy.integrate": ("scipy.integrate", f"{_PYTHON}.old_integrate"),
    "scipy.misc": (f"{_PYTHON}.old_scipy",),
    "scipy.signal": ("scipy.signal", "scipy.signal.windows"),
    "matplotlib": ("matplotlib",),
    **{
        f"matplotlib.{name}": (f"{_PYTHON}.old_matplotlib:old_{name}", f"matplotlib.{name}")
        for name in ("cm", "pyplot", "style")
    },
    "PIL": ("PIL",),
    "PIL.Image": ("PIL.Image", f"{_PYTHON}.old_pillow"),
    "yaml": (f"{_PYTHON}.old_yaml", "yaml"),
    "collections": ("collections", "collections.abc"),
    **{
        name: (f"{_PYTHON}.standard_library:old_{name}", name)
        for name in ("base64", "fractions", "importlib", "inspect", "random", "time")
    },
}

ALIASES = {f"matplotlib.pyplot.{name}": f"matplotlib.{name}" for name in ("cm", "style")}

REPLACEMENTS = {
    "scipy.misc": "Pillow or imageio",
    **dict.fromkeys(
        (f"numpy.{name}" for name in ("fv", "ipmt", "irr", "mirr", "nper", "npv", "pmt", "ppmt", "pv", "rate")),
        "the numpy-financial package",
    ),
}

REMOVED = {
    "distutils": '"setuptools<81"',
    "pkg_resources": '"setuptools<81"',
    "imp": "zombie-imp",
    "cgi": "legacy-cgi",
    **{
        name: f"standard-{name}"
        for name in ("aifc", "asynchat", "asyncore", "chunk", "imghdr", "pipes", "sndhdr", "telnetlib", "uu", "xdrlib")
    },
}
"""What a Python environment no longer comes with, and the package that brings it back."""
