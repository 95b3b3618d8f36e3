"""Holding back Ctrl-C and SIGTERM until training is between two steps, where it can save."""

import signal
import threading
import time
from types import FrameType
from typing import Any

# Tools such as `timeout` deliver one signal twice, and people tap twice.
_DEBOUNCE_SECONDS = 1.0


class HeldSignals:
    """Within the context, a signal only sets ``received``. It takes effect when the context ends."""

    def __init__(self) -> None:
        self.received: int | None = None
        self._received_at = 0.0
        self._earlier_handlers: dict[int, Any] = {}

    def __enter__(self) -> "HeldSignals":
        if threading.current_thread() is threading.main_thread():  # only it may handle signals
            for name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK"):
                if (number := getattr(signal, name, None)) is None:
                    continue
                earlier = signal.getsignal(number)
                if earlier is not None and not (name == "SIGHUP" and earlier == signal.SIG_IGN):  # as under nohup
                    self._earlier_handlers[number] = signal.signal(number, self._hold)
        return self

    def __exit__(self, error_type: type[BaseException] | None, *details: object) -> None:
        for number, handler in self._earlier_handlers.items():
            signal.signal(number, handler)
        if self.received is None or error_type is not None:
            return
        if callable(handler := self._earlier_handlers[self.received]):
            handler(self.received, None)
        raise KeyboardInterrupt if self.received == signal.SIGINT else SystemExit(128 + self.received)

    def _hold(self, number: int, frame: FrameType | None) -> None:
        if self.received is None:
            self.received, self._received_at = number, time.monotonic()
        elif number == signal.SIGINT and time.monotonic() - self._received_at > _DEBOUNCE_SECONDS:
            raise KeyboardInterrupt  # the way out of an environment that hangs
