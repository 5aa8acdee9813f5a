"""The names in release 0.1's pickles of learners, their runs, domains and geometries."""

MOVED: dict[str, dict[str, str]] = {}
