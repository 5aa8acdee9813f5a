"""Which column of a table is what."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from bregman.errors import InputError
from bregman.forecasts.options import Options
from bregman.tables.columns import find_column, fold, is_index, listing, require_column

USUAL_NAMES = {
    "time": ("time", "ds", "date", "datetime", "timestamp"),
    "series": ("series", "unique_id"),
    "cutoff": ("cutoff",),
}
_INTERVAL = re.compile(r"(.+)-(lo|hi)-(\d+(?:\.\d+)?)", re.IGNORECASE)
_QUANTILE = re.compile(r"(.+)_q(0?\.\d+(?:e-\d+)?|\d+e-\d+)", re.IGNORECASE)


@dataclass(frozen=True)
class Roles:
    """The columns that are not forecasts."""

    target: str | None = None
    time: str | None = None
    series: str | None = None
    cutoff: str | None = None


def output_name(name: str, level: float | None) -> str:
    """The column of ``name`` at a quantile level, or of its point forecast."""
    return name if level is None else f"{name}_q{level!r}"


def find_roles(
    columns: Sequence[str], options: Options, source: str, *, needs_target: bool, resumed: bool = False
) -> Roles:
    """Look the columns up by the names given, or else by their usual ones."""
    found = {"target": find_column(columns, options.target)}
    if needs_target:
        cure = "target (--target), or add it empty if no outcome is in yet"
        require_column(columns, options.target, cure, source)
    for role in USUAL_NAMES:
        if (name := getattr(options, role)) is not None:
            found[role] = find_column(columns, name)
            # Forecasts of the future come without a cutoff.
            if found[role] is not None or (role == "cutoff" and not needs_target):
                continue
            if resumed:
                raise InputError(
                    f"{source} has no column {name!r}, which is the state's {role}; it has {listing(columns)}. "
                    "Add that column, or rename yours."
                )
            require_column(columns, name, f"{role} (--{role})", source)
    named = [name for name in found.values() if name is not None]
    if len(set(named)) < len(named):
        raise InputError(f"One column cannot play two roles, but these were chosen: {found}.")
    free = [name for name in columns if name not in named and name not in (options.forecasters or ())]
    usual = {role: find_column(free, *names) for role, names in USUAL_NAMES.items() if role not in found}
    return Roles(**found, **usual)


def candidates(columns: Sequence[str], roles: Roles) -> list[str]:
    """The columns that may hold forecasts."""
    taken = set(vars(roles).values())
    return [
        name
        for name in columns
        if name not in taken and not is_index(name) and fold(_split(name)[0]) != "combined"
    ]


def _split(column: str) -> tuple[str, float | None]:
    """A column's model, and the quantile level that its name gives."""
    if match := _INTERVAL.fullmatch(column.strip()):
        return match[1], (100 + float(match[3]) * (1 if match[2].lower() == "hi" else -1)) / 200
    if match := _QUANTILE.fullmatch(column.strip()):
        return match[1], float(match[2])
    return column, None


def model_of(column: str) -> str:
    """The column's name without any quantile level."""
    return _split(column)[0]


def forecast_columns(
    columns: Sequence[str], levels: Sequence[float] | None, by_level: bool = False
) -> list[dict[str, str]]:
    """For each output, each model's column. A model's plain column serves as its median.

    It serves for any single level if no column names one, unless earlier tables went ``by_level``.
    """
    if levels is None:
        # A model's quantile stands in for its point forecast only if it has none.
        models = {name: _split(name)[0] for name in columns if not _INTERVAL.fullmatch(name.strip())}
        return [{name: name for name, model in models.items() if model == name or model not in models}]
    parts = {name: _split(name) for name in columns}
    plain = {name: name for name, (_, level) in parts.items() if level is None}
    with_levels = {model for model, level in parts.values() if level is not None}
    outputs = []
    for wanted in levels:
        found: dict[str, str] = {}
        for name, (model, level) in parts.items():
            if level is not None and abs(level - wanted) < 1e-9 and found.setdefault(model, name) != name:
                raise InputError(
                    f"The columns {listing([found[model], name])} are the same quantile. Drop one."
                )
        if wanted == 0.5:
            found = {name: name for name in plain if name in with_levels or not found} | found
        outputs.append(found or (plain if len(levels) == 1 and not (with_levels or by_level) else {}))
    return outputs


def chosen_columns(columns: Sequence[str], options: Options, by_level: bool) -> list[dict[str, str]]:
    """Like ``forecast_columns``, for the forecasters that the user has named: columns, or else models."""
    names, outputs = options.forecasters or (), forecast_columns(columns, options.quantiles, by_level)
    # The plain column of a model that has quantiles is its point forecast, and no other level's.
    levelled = {model_of(name) for name in columns if model_of(name) != name and options.quantiles}
    own = [] if by_level or len(outputs) > 1 else [name for name in columns if name not in levelled]
    chosen = []
    for by_model in outputs:
        picks: dict[str, str] = {}
        for name in names:
            column = by_model.get(find_column(by_model, name) or "") or find_column(own, name)
            picks |= {name: column} if column else {}
        chosen.append(picks)
    return chosen


def no_forecasts(source: str, columns: Sequence[str], level: float | None) -> InputError:
    """The error for an output with nothing to combine."""
    if level is None and any(_split(name)[1] is not None for name in columns):
        return InputError(
            f"{source} has quantiles but no point forecast; it has {listing(columns)}. "
            "Say which levels to combine with quantiles (--quantile)."
        )
    if level is None:
        return InputError(f"{source} has no number column to take as a forecast; it has {listing(columns)}.")
    side = f"model-{'hi' if level > 0.5 else 'lo'}-{abs(200 * level - 100):g}"
    return InputError(
        f"{source} has no forecasts of the {level:g} quantile; it has {listing(columns)}. "
        f"Name such columns as in {output_name('model', level)!r} or {side!r}."
    )
