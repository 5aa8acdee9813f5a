"""The names in release 0.1's pickles of the results of solvers and flows."""

MOVED: dict[str, dict[str, str]] = {}
