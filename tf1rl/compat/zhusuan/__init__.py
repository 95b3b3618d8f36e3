"""ZhuSuan's distributions, where it is not installed."""
