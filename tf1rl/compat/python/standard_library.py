import time
from types import SimpleNamespace

old_time = SimpleNamespace(clock=time.process_time)
