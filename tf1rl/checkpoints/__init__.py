"""Plain Saver checkpoints: committing, finding, pruning and restoring them."""
