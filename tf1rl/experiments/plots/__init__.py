"""Curves and final scores over seeds, from any library's logs. Nothing here loads TensorFlow."""
