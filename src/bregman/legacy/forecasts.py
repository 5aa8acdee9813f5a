"""The names in release 0.1's pickles of combiners and their results."""

MOVED: dict[str, dict[str, str]] = {
    "bregman.forecasts.batch": {
        "Batch": "bregman.forecasts.panel.base:Panel",
        "_slice": "bregman.forecasts.panel.arrays:read_matrix",
    },
    "bregman.forecasts.roles": {"Roles": "bregman.forecasts.panel.roles:Roles"},
    "bregman.forecasts.tables": {"_read": "bregman.forecasts.panel.forecasters:read_columns"},
    "bregman.forecasts.job": {
        "Job": "bregman.legacy.combinations:Job",
        "Played": "bregman.legacy.combinations:Unused",
    },
    "bregman.forecasts.sweep": dict.fromkeys(("Sheets", "Ends"), "bregman.legacy.combinations:Unused"),
}
