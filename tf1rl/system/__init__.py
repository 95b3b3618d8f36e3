"""What knows nothing of learning: files, the machine, imports, YAML and typed values."""
