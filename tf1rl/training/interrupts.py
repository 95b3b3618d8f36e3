"""Holding back Ctrl-C and SIGTERM until training is between two steps, where it can save."""

import signal
import sys
import threading
import time
from types import FrameType

from tf1rl.errors import EnvironmentFailed, notify
from tf1rl.system.signals import handled_by, signal_main_thread

SECONDS_FOR_LAST_STEP = 30
"""How long a signal waits for an environment."""
# Tools such as `timeout` deliver one signal twice, and people tap twice.
_DEBOUNCE_SECONDS = 1.0
_CALLERS_OF_ENVIRONMENTS = ("tf1rl.training.collector", "tf1rl.play.evaluation")


class _EnvironmentHangs(BaseException):
    """Not an ``Exception``, which an environment that retries would catch."""


class HeldSignals:
    """Within the context, a signal only sets ``received``. It takes effect when the context ends."""

    def __init__(self) -> None:
        self.received: int | None = None
        self._received_at = 0.0
        self._environment_hangs = False
        self._timer: threading.Timer | None = None
        self._handling = handled_by(self._hold)

    def __enter__(self) -> "HeldSignals":
        self._earlier_handlers = self._handling.__enter__()
        return self

    def __exit__(self, error_type: object, error: BaseException | None, details: object) -> None:
        if self._timer is not None:
            self._timer.cancel()
        self._handling.__exit__(None, None, None)
        if self.received is None:
            return
        # A signal to a whole job ends an environment's simulator too. The job has still been stopped, and not failed.
        if isinstance(error, EnvironmentFailed | _EnvironmentHangs):
            notify(f"stopped by {signal.Signals(self.received).name} without saving. {error}")
        elif error is not None:
            return
        if callable(handler := self._earlier_handlers[self.received]):
            handler(self.received, None)
        raise KeyboardInterrupt if self.received == signal.SIGINT else SystemExit(128 + self.received)

    def _hold(self, number: int, frame: FrameType | None) -> None:
        if self.received is None:
            self.received, self._received_at = number, time.monotonic()
            if call := _call_to_environment(frame):
                self._timer = threading.Timer(SECONDS_FOR_LAST_STEP, self._interrupt_if_in, [call, number])
                self._timer.start()
        elif self._environment_hangs:
            raise _EnvironmentHangs(f"The environment had not answered {SECONDS_FOR_LAST_STEP} s later.")
        elif number == signal.SIGINT and time.monotonic() - self._received_at > _DEBOUNCE_SECONDS:
            raise KeyboardInterrupt  # the way out for one who will not wait

    def _interrupt_if_in(self, call: FrameType, number: int) -> None:
        """An update or a save may take as long as it needs. Only a single call to the environment may not."""
        frame = sys._current_frames().get(threading.main_thread().ident or 0)  # noqa: SLF001
        if _call_to_environment(frame) is call:
            self._environment_hangs = True
            signal_main_thread(number)


def _call_to_environment(frame: FrameType | None) -> FrameType | None:
    while frame is not None and frame.f_globals.get("__name__") not in _CALLERS_OF_ENVIRONMENTS:
        frame = frame.f_back
    return frame
