"""The names in release 0.1's pickles of combiners and their results."""

MOVED: dict[str, dict[str, str]] = {}
