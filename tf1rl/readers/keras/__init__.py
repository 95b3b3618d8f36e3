"""A Keras 1 or 2 model, rebuilt from its description. Keras is not imported, so nothing in a file can run."""
