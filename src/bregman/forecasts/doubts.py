"""The earlier name of `bregman.forecasts.panel.notes`."""

from typing import Any

from bregman.forecasts.batch import widened
from bregman.forecasts.panel import Known
from bregman.forecasts.panel.notes import table_notes


def doubts(job: Any, table: Any) -> list[str]:
    known = Known(job.names, unused=job.unused) if job.resumed else Known()
    return table_notes(job.batch, widened(job.options), [*job.older_labels, *job.labels], known)
