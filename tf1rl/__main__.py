"""``python -m tf1rl``."""

import sys

from tf1rl.cli import main

sys.exit(main())
