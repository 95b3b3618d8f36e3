"""Quicker sessions for old code: prepared calls, and no thread pools for small graphs."""
