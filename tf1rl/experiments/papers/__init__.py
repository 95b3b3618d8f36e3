"""Reproducing papers: their presets, in the YAML files here, and the verdict on our runs."""
