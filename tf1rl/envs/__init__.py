"""Making, adapting, grouping and normalising environments."""
