"""``gym.envs.box2d``."""

from tf1rl.compat.gym.bundled import BundledClass
from tf1rl.compat.gym.utils.extras import imported

_new = imported("gymnasium.envs.box2d", "box2d")


class LunarLander(BundledClass, of=_new.LunarLander):
    continuous = False


class LunarLanderContinuous(LunarLander):
    continuous = True


class BipedalWalker(BundledClass, of=_new.BipedalWalker):
    hardcore = False


class BipedalWalkerHardcore(BipedalWalker):
    hardcore = True


class CarRacing(BundledClass, of=_new.CarRacing):
    pass
