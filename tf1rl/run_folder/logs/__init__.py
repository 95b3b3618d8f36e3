"""A run's logs: ``progress.csv``, the monitor file, TensorBoard's events and the curve."""
