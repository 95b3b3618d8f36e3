"""The modules of ZhuSuan, and what stands in for each."""

from tf1rl.compat.tables import Modules

MODULES: Modules = {
    "zhusuan": (),
    "zhusuan.distributions": ("tf1rl.distributions",),
}

REPLACEMENTS = {
    "zhusuan": "tf1rl.distributions, which is all of ZhuSuan that is supplied",
}
