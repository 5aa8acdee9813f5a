"""Between instants and the times that a local clock shows, both in microseconds."""

from dataclasses import dataclass
from datetime import timedelta
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from bregman.tables import zones

Ticks = NDArray[Any]

_OFFSET = r"\d:\d\d.*([+-])(\d\d):?(\d\d)?\s*$"


@dataclass(frozen=True)
class WallClock:
    """Local times, by a ``zone`` or else by the ``offsets`` from UTC that hold from each of ``moments`` on."""

    zone: str | None = None
    moments: Ticks | None = None
    offsets: Ticks | None = None

    @classmethod
    def shown_by(cls, text: pl.Series, instants: Ticks) -> "WallClock":
        """The clock of times that are written with offsets, as in 2024-03-31T01:00+01:00."""
        moments, rows = np.unique(instants, return_index=True)
        sign, hours, minutes = text.gather(rows).cast(pl.String).str.extract_groups(_OFFSET).struct.unnest()
        offsets = (sign + hours).cast(pl.Int64) * 60 + (sign + minutes.fill_null("0")).cast(pl.Int64)
        return cls(None, moments, offsets.fill_null(0).to_numpy() * 60_000_000)

    def local(self, instants: Ticks) -> Ticks:
        """What the clock showed at these instants."""
        if self.zone:
            zoned = pl.Series(instants).cast(pl.Datetime("us", "UTC")).dt.convert_time_zone(self.zone)
            return zoned.dt.replace_time_zone(None).to_physical().to_numpy()
        if self.moments is None or self.offsets is None:
            return instants
        return instants + self.offsets[np.maximum(np.searchsorted(self.moments, instants, "right") - 1, 0)]

    def instants(self, local: Ticks) -> Ticks:
        """When the clock first showed these times, or for one that it skipped, the time an hour later."""
        if self.zone:
            times = pl.Series(local).cast(pl.Datetime("us"))
            found = zones.instants(times, self.zone)
            if found.null_count():
                found = found.fill_null(zones.instants(times + timedelta(hours=1), self.zone))
            return found.to_physical().to_numpy()
        if self.moments is None or self.offsets is None:
            return local
        following = np.searchsorted(np.maximum.accumulate(self.moments + self.offsets), local)
        return local - self.offsets[np.minimum(following, len(self.offsets) - 1)]
