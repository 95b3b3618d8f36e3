"""Sweeps, statistics, plots and reproductions."""
