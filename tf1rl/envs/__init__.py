"""Making, adapting and normalising environments."""
