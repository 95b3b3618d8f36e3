"""Utilities that are not about learning: files, the machine, imports, YAML and typed values."""
