"""Saved state: the one file format, and the one way to open or create a state."""
