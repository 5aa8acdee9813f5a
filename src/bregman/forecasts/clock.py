"""From the numbers that stand for times back to times."""

from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo


def show_time(tick: float, clock: str, zone: str | None = None) -> str:
    """One time as the user would write it."""
    if clock == "durations":
        return str(timedelta(microseconds=int(tick)))
    if "dates" not in clock:
        return str(int(tick) if tick == int(tick) else float(tick))
    moment = datetime(1970, 1, 1) + timedelta(microseconds=int(tick))
    if zone and "/" in zone:
        return str(moment.replace(tzinfo=UTC).astimezone(ZoneInfo(zone)))
    return str(moment).removesuffix(" 00:00:00")
