"""What a row was allowed to know, in one sentence."""

from datetime import timedelta

from bregman.errors import InputError
from bregman.forecasts.options import Options
from bregman.tables.durations import as_duration, spell_duration
from bregman.tables.text import counted


def cutoff_length(options: Options) -> timedelta | None:
    """The length of time that ``cutoff`` spells, if it spells one."""
    try:
        length = options.cutoff and as_duration(options.cutoff, "cutoff")
    except InputError:
        return None
    return length if isinstance(length, timedelta) and length else None


def knowledge(options: Options) -> str:
    """The sentence for options that a table has settled."""
    lag, length = as_duration(options.lag or 0, "lag"), cutoff_length(options)
    if length == timedelta(days=1):
        known = "of earlier days"
    elif length:
        known = f"of earlier periods of {spell_duration(length)}"
    elif options.cutoff:
        known = f"up to the cutoff that {options.cutoff!r} gives"
    elif options.horizon:
        known = f"as far back as {options.horizon!r} says that it was forecast"
    elif options.delay:
        known = f"over {counted(options.delay, 'row')} back in its series"
    else:
        known = "of earlier times" if options.time else "of earlier rows"
    return f"Each row learnt only from outcomes {known}{f', less a lag of {spell_duration(lag)}' if lag else ''}."
