"""Which columns of a table are its keys and its outcome."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from bregman.errors import InputError
from bregman.forecasts.options import Options
from bregman.forecasts.panel.knowledge import cutoff_length
from bregman.forecasts.panel.names import meaning
from bregman.tables.columns import TIME_NAMES, find_column, fold, is_index, listing, require_column

# One column, several that make one key together, or none.
Key = str | tuple[str, ...] | None

USUAL_NAMES = {
    "time": TIME_NAMES,
    "series": ("series", "unique_id", "item_id"),
    "cutoff": ("cutoff",),
    "horizon": ("horizon",),
}
# These are looked for only once some option has said that the table is long.
LONG_NAMES = {"model": ("model", "model_id"), "value": ("value",), "quantile": ()}
# What backtests call the number of a window, once `fold` has made the name plain.
WINDOW_NAME = re.compile(
    r"\.id|((cv|test|backtest) )?(fold|window|split|slice|batch|run|round)( (id|no|num\w*|i\w*x))?"
)
# And what tables call the time when a forecast was made.
ORIGIN_NAME = re.compile(
    r"\b(issued?|origin|cutoff|vintage|made|init|as ?of|(forecast|reference|run) (date|time))\b"
)
OPTION_OF = {role: role for role in USUAL_NAMES} | {role: f"{role}_column" for role in LONG_NAMES}


@dataclass(frozen=True)
class Roles:
    """The columns that are not a forecaster's own. Only a long table has the last three."""

    target: str | None = None
    time: Key = None
    series: Key = None
    cutoff: str | None = None
    horizon: str | None = None
    model: str | None = None
    value: str | None = None
    quantile: str | None = None

    @property
    def keys(self) -> list[str]:
        """The columns that say what a forecast is of."""
        return [name for key in (self.series, self.cutoff, self.time, self.horizon) for name in parts(key)]

    @property
    def taken(self) -> list[str]:
        """All the columns that have a role."""
        return [name for key in vars(self).values() for name in parts(key)]


def parts(key: Key) -> tuple[str, ...]:
    """The columns of a key."""
    return () if key is None else (key,) if isinstance(key, str) else key


def as_key(columns: Sequence[str]) -> Key:
    """The key that ``columns`` make."""
    return tuple(columns) if len(columns) > 1 else next(iter(columns), None)


def find_roles(
    columns: Sequence[str],
    options: Options,
    source: str,
    *,
    needs_target: bool,
    resumed: bool = False,
    not_keys: Sequence[str] = (),
    or_usual: bool = False,
) -> Roles:
    """Look the columns up by the names given, or else by their usual ones.

    With ``or_usual``, a usual name also serves where the given one is absent, as it may be in a second file.
    ``not_keys`` are the columns that a state has always taken for something else.
    """
    found: dict[str, Key] = {"target": find_column(columns, options.target)}
    if needs_target:
        require_target(columns, options, source)
    wanted = {role: parts(getattr(options, option)) for role, option in OPTION_OF.items()}
    marks = [name for role in LONG_NAMES for name in wanted[role]]
    # A state that began with long tables still takes one of outcomes alone.
    is_long = bool(marks) and not (resumed and find_column(columns, *marks) is None)
    usual_names = USUAL_NAMES | (LONG_NAMES if is_long else {})
    if cutoff_length(options) and options.cutoff not in columns:
        del usual_names["cutoff"]
    for role, usual in usual_names.items():
        own = [find_column(columns, name) for name in wanted[role]]
        if not own or (or_usual and set(own) == {None} and find_column(columns, *usual)):
            continue
        # Forecasts of the future come without a cutoff.
        if None in own and (needs_target or role not in ("cutoff", "horizon")):
            _refuse_absent(columns, wanted[role][own.index(None)], role, source, resumed)
        found[role] = as_key([name for name in own if name is not None])
    named = [name for key in found.values() for name in parts(key)]
    if len(set(named)) < len(named):
        raise InputError(f"One column cannot play two roles, but these were chosen: {found}.")
    spared = {*named, *not_keys, *(options.forecasters or ()), *ignored_columns(columns, options)}
    free = [name for name in columns if name not in spared]
    found |= {role: find_column(free, *usual) for role, usual in usual_names.items() if role not in found}
    for role in ("model", "value") if is_long else ():
        if found[role] is None:
            _refuse_absent(free, LONG_NAMES[role][0], role, source, False)
    return Roles(**found)  # type: ignore[arg-type]


def require_target(columns: Sequence[str], options: Options, source: str) -> None:
    """Refuse a first table that has no outcomes."""
    cure = (
        "target (--target), give the outcomes as a table of their own (--outcomes), "
        "or add it empty if no outcome is in yet"
    )
    require_column(columns, options.target, cure, source)


def _refuse_absent(columns: Sequence[str], name: str, role: str, source: str, resumed: bool) -> None:
    option = OPTION_OF[role]
    if resumed:
        raise InputError(
            f"{source} has no column {name!r}, which is the state's {option}; it has {listing(columns)}. "
            "Add that column, or rename yours."
        )
    require_column(columns, name, f"{option} (--{option.replace('_', '-')})", source)


def ignored_columns(columns: Sequence[str], options: Options) -> set[str]:
    """Those that ``ignore`` names, with the quantiles and bounds of any model that it names."""
    if not options.ignore:
        return set()
    own = {find_column(columns, name) for name in options.ignore}
    models = {fold(name) for name in options.ignore}
    return {
        name
        for name in columns
        if name in own or (meaning(name).model != name and fold(meaning(name).model) in models)
    }


def candidates(columns: Sequence[str], roles: Roles) -> list[str]:
    """The columns that may hold forecasts."""
    taken = set(roles.taken)
    return [
        name
        for name in columns
        if name not in taken and not is_index(name) and fold(meaning(name).model) != "combined"
    ]
