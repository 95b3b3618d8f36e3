"""Holds only sitecustomize.py, since this folder goes on PYTHONPATH."""
