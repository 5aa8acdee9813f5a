"""The names in release 0.1's pickles of linear models."""

MOVED: dict[str, dict[str, str]] = {}
