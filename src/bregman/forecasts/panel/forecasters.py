"""Which column holds which forecaster, at each quantile level or for the point forecast."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import polars as pl
from numpy.typing import NDArray

from bregman.checks import Array
from bregman.errors import InputError
from bregman.forecasts.options import Options
from bregman.forecasts.panel.base import Known
from bregman.forecasts.panel.bystanders import named_bystander
from bregman.forecasts.panel.families import meanings
from bregman.forecasts.panel.names import Kind, Meaning, levels_in, mark, output_name
from bregman.forecasts.panel.roles import ignored_columns
from bregman.tables import numbers
from bregman.tables.columns import Place, find_column, fold, inert, listing

_CENTRES = (Kind.POINT, Kind.MEAN, Kind.MEDIAN)


@dataclass(frozen=True)
class Forecasters:
    """For each of ``levels``, or for the one point forecast, ``outputs`` has each forecaster's numbers."""

    levels: tuple[float, ...] | None
    outputs: list[dict[str, pl.Series]]
    by_level: bool
    own_quantiles: dict[float, dict[str, pl.Series]]
    notes: list[str]

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys(name for output in self.outputs for name in output))


def find_forecasters(
    columns: Mapping[str, pl.Series],
    header: Sequence[str],
    options: Options,
    known: Known,
    source: str,
    place: Place,
) -> Forecasters:
    """The forecasters among ``columns``, under the names that they are known by. Messages list ``header``."""
    found, notes = offered_columns(columns, options, known), list[str]()
    levels = _levels(found, header, options, source)
    means = _means_of_samples(columns, found)
    columns, found = {**columns, **means}, found | {name: Meaning(name) for name in means}
    if options.forecasters:
        chosen = _named(found, options.forecasters, levels, known)
        lost = [name for name in options.forecasters if not any(name in each for each in chosen)]
        if lost and not known.names:
            raise InputError(
                f"{source} has no forecasts from {listing(lost)}; it has {listing(list(found))}."
            )
    else:
        chosen = _by_output(found, levels, known)
    spellings = {fold(name): name for name in known.names}
    outputs = []
    for level, by_model in zip(levels or [None], chosen, strict=True):
        output: dict[str, pl.Series] = {}
        for model, column in by_model.items():
            # A header that has changed only its case or spacing is still the same forecaster.
            name = spellings.get(fold(model), model)
            name = model if name in by_model or model in known.names else name
            certain = options.forecasters or name in known.names
            values = (numbers.as_numbers if certain else numbers.numbers_or_none)(columns[column], place)
            output |= {} if values is None else {name: values.cast(pl.Float64)}
        # A table may bring outcomes alone, but not forecasts without the levels that are asked for.
        expected = known.by_level and any(each.model in known.names for each in found.values())
        if not output and (not known.names or expected):
            raise _no_forecasts(source, header, found, level)
        outputs.append(output)
    used = {name: column.name for output in outputs for name, column in output.items()}
    by_level = bool(levels) and any(
        name != column.name and found[column.name].kind not in _CENTRES
        for output in outputs
        for name, column in output.items()
    )
    if levels and known.by_level:
        notes = _other_levels(found, levels, known)
    elif not (levels or known.names or options.forecasters):
        voting = {found[column].model for column in used.values()}
        if idle := list(
            dict.fromkeys(
                e.model for e in found.values() if e.kind is Kind.QUANTILE and e.model not in voting
            )
        ):
            notes = [f"Left out {listing(idle)}, with quantiles but no point forecast or median."]
    return Forecasters(levels, outputs, by_level, _own_quantiles(columns, found, used, known), notes)


def _means_of_samples(columns: Mapping[str, pl.Series], found: dict[str, Meaning]) -> dict[str, pl.Series]:
    """The point forecasts of the models that have only samples."""
    centres, samples = _centres(found), dict[str, list[pl.Series]]()
    for name, each in found.items():
        if each.kind is Kind.SAMPLE and each.model not in centres:
            samples.setdefault(each.model, []).append(numbers.as_numbers(columns[name]).fill_nan(None))
    return {model: pl.DataFrame(own).mean_horizontal().alias(model) for model, own in samples.items()}


def _other_levels(found: dict[str, Meaning], levels: Sequence[float], known: Known) -> list[str]:
    """A note on the levels that a state cannot combine, but for those whose columns it has always passed over."""
    seen = [*levels, *levels_in(mark(name).meaning for name in known.unused)]
    other = [
        f"{level:g}" for level in levels_in(found.values()) if not np.isclose(level, seen, 0, 1e-9).any()
    ]
    if not other:
        return []
    return [f"The state keeps the quantile levels that it began with, so it left out {', '.join(other)}."]


def offered_columns(columns: Mapping[str, pl.Series], options: Options, known: Known) -> dict[str, Meaning]:
    """The meaning of each column that is not ignored and may belong to a forecaster."""
    own = [*known.names, *(options.forecasters or ())]
    skipped = (*(options.ignore or ()), *(options.context or ()))
    left_out = ignored_columns(list(columns), replace(options, ignore=skipped))
    found = _meanings(columns, own, options, known)
    ignored = {*map(fold, skipped), *(fold(found[n].model) for n in left_out if found[n].kind is Kind.MEAN)}
    spared = set(map(fold, own))
    return {
        name: each
        for name, each in found.items()
        if name not in left_out
        and (each.model == name or fold(each.model) not in ignored)
        and each.kind is not Kind.PARAMETER
        and (fold(name) in spared or not named_bystander(inert(columns[name])[:4000]))
    }


def _meanings(
    columns: Mapping[str, pl.Series], own: Sequence[str], options: Options, known: Known
) -> dict[str, Meaning]:
    """What the names mean. For a single level, all columns may be forecasts of it whatever they are called."""
    read = partial(meanings, columns, known)
    if options.quantiles is None:
        return read(forecasters=own)
    found = read(forecasters=own, levels=() if options.quantiles == "all" else options.quantiles)
    if options.quantiles == "all" or len(options.quantiles) > 1 or known.by_level:
        return found
    level, sure = options.quantiles[0], read(forecasters=own)
    forecasts = [found[name] for name, column in columns.items() if column.dtype.is_numeric()]
    forecasts = [each for each in forecasts if each.kind not in (Kind.PARAMETER, Kind.SAMPLE)]
    if len({each.model for each in forecasts}) == len(forecasts) and {*levels_in(forecasts)} <= {level, 0.5}:
        # No model has a second column, so no name need be taken apart.
        return read(forecasters=[name for name in columns if found[name].level is not None] + list(own))
    # ses_0.1 and ses_0.9 are quantiles only if every model has the level in that form.
    covered = {each.model for each in forecasts if each.level == level} == {each.model for each in forecasts}
    return found if covered and level != 0.5 and not known.names else sure


def _levels(
    found: dict[str, Meaning], header: Sequence[str], options: Options, source: str
) -> tuple[float, ...] | None:
    if not isinstance(options.quantiles, str):
        return tuple(options.quantiles) if options.quantiles else None
    wanted = {fold(name) for name in options.forecasters or ()}
    levels = levels_in(each for each in found.values() if not wanted or fold(each.model) in wanted)
    if not levels:
        raise InputError(
            f"{source} names no quantile level; it has {listing(header)}. Name such columns as in 'model_q0.9' "
            "or 'model-hi-80', or a long table's column of levels with quantile_column (--quantile-column)."
        )
    return tuple(levels)


def _centres(found: dict[str, Meaning]) -> dict[str, str]:
    """Each model's point forecast: its plain column, or else its mean, or else its median."""
    best = {each.model: name for name, each in found.items() if each.level == 0.5}
    for kind in reversed(_CENTRES):
        best |= {each.model: name for name, each in found.items() if each.kind is kind}
    return {each.model: name for name, each in found.items() if best.get(each.model) == name}


def _by_output(
    found: dict[str, Meaning], levels: Sequence[float] | None, known: Known
) -> list[dict[str, str]]:
    """For each output, each forecaster's column."""
    centres = _centres(found)
    if levels is None:
        # A state goes on with the columns that it began with, in place of their model's own choice.
        kept = {found[name].model: name for name in known.names if name in found}
        voting = {*(centres | kept).values(), *known.names}
        return [{_title(name, found[name], known): name for name in found if name in voting}]
    spread = [each for each in found.values() if each.level is not None and each.kind is not Kind.MEDIAN]
    outputs = []
    for wanted in levels:
        at_level: dict[str, str] = {}
        for name, (model, _, level) in found.items():
            if level is not None and abs(level - wanted) < 1e-9 and at_level.setdefault(model, name) != name:
                raise InputError(
                    f"The columns {listing([at_level[model], name])} are the same quantile. Ignore one."
                )
        if wanted == 0.5:
            # A point forecast serves as a median. One with no quantiles beside it does if no model has a better.
            models = {each.model for each in spread} if 0.5 in levels_in(spread) else centres
            at_level = {model: name for model, name in centres.items() if model in models} | at_level
        # Point forecasts serve for a single level, unless this table or an earlier one names its levels.
        outputs.append(at_level or (centres if len(levels) == 1 and not (spread or known.by_level) else {}))
    return outputs


def _title(column: str, meant: Meaning, known: Known) -> str:
    """A point forecast goes by its column's name, or under two levels of pandas columns by the model's."""
    return meant.model if column.startswith("('") and column not in known.names else column


def _named(
    found: dict[str, Meaning], names: Sequence[str], levels: Sequence[float] | None, known: Known
) -> list[dict[str, str]]:
    """Like `_by_output`, for the forecasters that the user has named: as columns, or else as models."""
    outputs = _by_output(found, levels, known)
    if levels is None:
        outputs = [_centres(found) | outputs[0]]
    # The plain column of a model that has quantiles is its point forecast, and no other level's.
    levelled = {each.model for each in found.values() if levels and each.level is not None}
    own = [] if known.by_level or len(outputs) > 1 else [name for name in found if name not in levelled]
    chosen = []
    for by_model in outputs:
        picks: dict[str, str] = {}
        for name in names:
            column = by_model.get(find_column(by_model, name) or "") or find_column(own, name)
            picks |= {name: column} if column else {}
        chosen.append(picks)
    return chosen


def _own_quantiles(
    columns: Mapping[str, pl.Series], found: dict[str, Meaning], used: dict[str, str], known: Known
) -> dict[float, dict[str, pl.Series]]:
    """By level, the quantile columns of the forecasters, each of which has ``used`` one of its model's."""
    plain = meanings({name: columns[name] for name in found}, known)
    forecaster_of = {plain[column].model: name for name, column in used.items()}
    by_level: dict[float, dict[str, pl.Series]] = {}
    for column, (model, _, level) in plain.items():
        if level is not None and model in forecaster_of:
            by_level.setdefault(round(level, 10), {})[forecaster_of[model]] = columns[column]
    return by_level


def _no_forecasts(
    source: str, header: Sequence[str], found: dict[str, Meaning], level: float | None
) -> InputError:
    if level is None and levels_in(found.values()):
        return InputError(
            f"{source} has quantiles but no point forecast; it has {listing(header)}. "
            "Say which levels to combine with quantiles (--quantile), or list columns in forecasters (--forecaster)."
        )
    if level is None:
        return InputError(f"{source} has no number column to take as a forecast; it has {listing(header)}.")
    side = f"model-{'hi' if level > 0.5 else 'lo'}-{abs(200 * level - 100):g}"
    cure = f"Name such columns as in {output_name('model', level)!r} or {side!r}."
    if present := levels_in(found.values()):
        cure = f"Its levels are {', '.join(f'{each:g}' for each in present)}."
    return InputError(
        f"{source} has no forecasts of the {level:g} quantile; it has {listing(header)}. {cure}"
    )


def read_columns(
    outputs: list[dict[str, pl.Series]], output: int, names: Sequence[str], rows: slice | NDArray[np.int64]
) -> Array:
    """The `Panel.read` of a table."""
    index = rows if isinstance(rows, slice) else pl.Series(rows).cast(pl.get_index_type())
    # Turning the block once, when it is copied, is quicker than writing each column across its rows.
    block = np.empty((len(names), rows.stop - rows.start if isinstance(rows, slice) else len(rows)))
    for values, name in zip(block, names, strict=True):
        column = outputs[output].get(name)
        values[:] = np.nan if column is None else column[index].to_numpy()
    return block.T
