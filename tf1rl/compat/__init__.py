"""What TF1-era scripts import. Nothing here acts until ``enable()``, which ``tf1rl run`` calls."""

from tf1rl.compat.importing import enable

__all__ = ["enable"]
