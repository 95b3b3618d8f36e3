"""``gym.envs.toy_text``."""

from gymnasium.envs import toy_text as new

from tf1rl.compat.gym.bundled import BundledClass


class BlackjackEnv(BundledClass, of=new.BlackjackEnv):
    pass


class CliffWalkingEnv(BundledClass, of=new.CliffWalkingEnv):
    pass


class FrozenLakeEnv(BundledClass, of=new.FrozenLakeEnv):
    pass


class TaxiEnv(BundledClass, of=new.TaxiEnv):
    pass
