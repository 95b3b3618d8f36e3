"""The NumPy, SciPy and standard library of Python 3.7's time."""
