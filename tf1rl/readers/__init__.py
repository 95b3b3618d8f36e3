"""Old checkpoints, with one reader for each format."""
