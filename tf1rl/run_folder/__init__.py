"""Reading and writing a run folder: its lock, configuration, checkpoints, acting graph and logs."""
