"""``ale_python_interface``, the emulator's own bindings, of which atari_py was a fork."""

import numpy as np

from tf1rl.compat.gym.simulators import atari_py


class ALEInterface(atari_py.ALEInterface):
    def getScreenRGB(self, screen_data: np.ndarray | None = None) -> np.ndarray:
        return self.getScreenRGB2(screen_data)
