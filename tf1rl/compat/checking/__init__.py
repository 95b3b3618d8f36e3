"""``tf1rl run --check``: what a project lacks and how to install it, found by reading it. None of its code runs."""
