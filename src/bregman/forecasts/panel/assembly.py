"""From a table with one row for each key to a panel: which columns vote, and what each row may know."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import partial

import polars as pl

from bregman.checks import Array
from bregman.errors import InputError
from bregman.forecasts.options import Options
from bregman.forecasts.panel import leaks, timing
from bregman.forecasts.panel.base import Known, Panel
from bregman.forecasts.panel.bystanders import bystanders
from bregman.forecasts.panel.context import read_context
from bregman.forecasts.panel.forecasters import Forecasters, find_forecasters, read_columns
from bregman.forecasts.panel.horizons import in_ticks
from bregman.forecasts.panel.keyed import shown_format
from bregman.forecasts.panel.knowledge import cutoff_length
from bregman.forecasts.panel.names import mark
from bregman.forecasts.panel.roles import OPTION_OF, Roles, candidates, ignored_columns
from bregman.forecasts.panel.several import Keyed
from bregman.tables.columns import fold, listing, require_column


def assemble(
    wide: Keyed,
    models: dict[str, pl.Series] | None,
    y: Array,
    tables: Sequence[Keyed],
    options: Options,
    known: Known,
    *,
    zone: str | None,
    outcomes_given: bool,
) -> Panel:
    """The panel of ``wide``, which the user's ``tables`` became. A long table's forecasts are in ``models``."""
    resumed, roles = bool(known.names), wide.roles
    settled = {} if resumed else {option: getattr(roles, role) for role, option in OPTION_OF.items()}
    if options.date_format is None and (shown := shown_format(tables)):
        settled["date_format"] = shown
    timings = options.delay, options.lag, options.cutoff, roles.cutoff, roles.horizon
    told = any(each is not None for each in timings)
    if not (told or resumed) and timing.comes_in_days(wide.keys):
        options = replace(options, cutoff="1d")
    if cutoff_length(options):
        settled["cutoff"] = options.cutoff
    clock = timing.wall_clock(wide, zone)
    keys = timing.with_cutoffs(wide, options, clock, resumed=resumed)
    knows = timing.last_known(keys, options, clock)

    context, part = set(map(fold, options.context or ())), wide.part
    if fold(options.target) in context:
        raise InputError(
            f"The outcome {options.target!r} cannot be a context, since it is not known when a forecast is made."
        )
    free = [name for name in candidates(part.table.columns, roles) if fold(name) not in context]
    unwanted = ignored_columns(free, options)
    columns = {name: part.table[name] for name in free if name not in unwanted}
    spared = set(map(fold, (*known.names, *(options.forecasters or ()))))
    kinds = {} if known.judged else bystanders(columns, y, keys, clock, spared, known.unused)
    found, ignored = _forecasters(
        wide, models, [name for name in free if name not in part.index_names], kinds, options, known
    )
    if found.levels:
        settled |= {"quantiles": found.levels, "loss": "pinball"}
    elif options.method == "linear-pool" and len(found.own_quantiles) > 1 and not models:
        raise InputError(
            f"linear-pool mixes the models' distributions. Ask for the levels in {part.source} with "
            'quantiles="all" (--quantile all), or average the point forecasts with the method mean.'
        )
    if not (outcomes_given or roles.target or roles.model):
        _refuse_joiners(found, wide, options, known)

    # A stored state keeps the timing that it was started with, and one that began untold is still watched.
    spare = [name for name in columns if name in ignored or name in part.index_names]
    if not roles.cutoff and not (resumed and options.delay == 0):
        leaks.refuse_other_times(
            wide, spare, kinds, y, knows, options, clock, told=told and not cutoff_length(options)
        )
        leaks.refuse_disorder(wide, spare, options)
    if keys.time is None and len(found.names) == 1:
        leaks.refuse_stacked_models(wide, spare, y)
    if not told:
        leaks.refuse_windows(wide, spare, kinds)
    if not (told or resumed or tables[0].roles.quantile):
        leaks.refuse_one_event(wide, y)
    if not (told or resumed):
        leaks.refuse_unread_hours(wide, spare, kinds)
    if resumed:
        leaks.refuse_lone_repeated_hour(wide, options)
    left_out = [
        f"Left out {name!r}, which is {kinds[name]}."
        for name in ignored
        if name in kinds and name not in known.unused and models is None and not options.forecasters
    ]
    return Panel(
        y=y,
        names=found.names,
        read=partial(read_columns, found.outputs),
        columns=found.outputs,
        roles=roles,
        series=keys.series,
        labels=keys.labels,
        time=keys.time,
        cutoff=keys.cutoff,
        horizon=keys.horizon,
        lag=in_ticks(options.lag, "lag", keys),
        knows=knows,
        context={
            name: read_context(name, wide, tables, needed=bool(found.names)) for name in options.context or ()
        },
        clock=keys.clock,
        zone=zone,
        place=wide.part.place,
        ignored=ignored,
        by_level=found.by_level,
        own_quantiles=found.own_quantiles,
        settled=settled,
        set_aside=[*left_out, *found.notes],
    )


def _forecasters(
    wide: Keyed,
    models: dict[str, pl.Series] | None,
    free: list[str],
    bystanding: Collection[str],
    options: Options,
    known: Known,
) -> tuple[Forecasters, list[str]]:
    """The forecasters among a long table's ``models``, or else among the ``free`` columns, and those left over."""
    part = wide.part
    if not known.names:
        _refuse_misspelt(options, [*part.table.columns, *(models or ())], part.source)
    if models is not None:
        columns = {name: models[name] for name in candidates(list(models), Roles())}
        found = find_forecasters(columns, list(models), options, known, part.source, part.place)
        return found, [name for name in free if name != "output_type"]
    columns = {name: part.table[name] for name in free if name not in bystanding}
    found = find_forecasters(columns, part.table.columns, options, known, part.source, part.place)
    used = {column.name for output in found.outputs for column in output.values()}
    return found, [name for name in free if name not in used]


def _refuse_misspelt(options: Options, columns: list[str], source: str) -> None:
    """A misspelt name in ``ignore`` would leave its column in. One may stand for a model, as ETS for ETS_mean."""
    for name in options.ignore or ():
        prefixed = any(fold(mark(column).meaning.model) == fold(name) for column in columns)
        if not (prefixed or ignored_columns(columns, replace(options, ignore=(name,)))):
            require_column(columns, name, "ignore (--ignore)", source)


def _refuse_joiners(found: Forecasters, wide: Keyed, options: Options, known: Known) -> None:
    """In a table without the outcome, a new column may be that outcome under another name."""
    if known.names and (new := [name for name in found.names if name not in known.names]):
        raise InputError(
            f"{wide.part.source} has no column {options.target!r}, and {listing(new)} would join as forecasters. "
            f"If the outcome is among them, rename it. If not, add an empty column {options.target!r}."
        )
