"""The part of ``gym.error`` that Gymnasium has dropped, or has given other parents."""

from types import SimpleNamespace

from gymnasium.error import Error, UnregisteredEnv

from tf1rl.compat.stand_ins import stand_in

in_wrappers = SimpleNamespace(error=stand_in("gym.error"))
Unregistered = UnregisteredEnv

_DROPPED = """APIConnectionError APIError AuthenticationError DoubleWrapperError InvalidFrame InvalidRequestError
RateLimitError ResetNotAllowed RetriesExceededError UnregisteredBenchmark UnseedableEnv VideoRecorderError
WrapAfterConfigureError""".split()  # noqa: SIM905
globals().update({name: type(name, (Error,), {"__module__": __name__}) for name in _DROPPED})

__all__ = ["Unregistered", *_DROPPED]


class BadSeed(Error, ValueError):
    pass
