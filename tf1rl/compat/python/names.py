"""The modules whose old form only old code gets, and what stands in for each."""

from tf1rl.compat.tables import Modules

MODULES: Modules = {
    "numpy": ("tf1rl.compat.python.old_numpy:names", "numpy"),
    "scipy": ("scipy",),
    "scipy.misc": ("tf1rl.compat.python.old_scipy",),
    "collections": ("collections", "collections.abc"),
    "time": ("time", "tf1rl.compat.python.standard_library:old_time"),
}

REPLACEMENTS = {
    "scipy.misc": "Pillow or imageio",
}
