"""Training many runs, here or on a Ray cluster."""
