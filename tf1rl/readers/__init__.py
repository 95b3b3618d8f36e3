"""Old checkpoints. ``formats`` has a reader for each, and the rest is what the readers share."""
