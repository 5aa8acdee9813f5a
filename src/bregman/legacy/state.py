"""The names in release 0.1's pickles of saved states and tables."""

MOVED: dict[str, dict[str, str]] = {
    "bregman.files.archive": {"Saved": "bregman.state.archive:Saved"},
    "bregman.files.columns": {"row_number": "bregman.tables.columns:row_number"},
    "bregman.files.frames": {"Frame": "bregman.tables.frames:Frame"},
}
