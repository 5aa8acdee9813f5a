"""From files of any format to batches that a model can learn from or predict."""

import contextlib
import logging
import os
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import PurePath

import numpy as np
from numpy.typing import NDArray

from bregman import checks
from bregman.checks import Array
from bregman.errors import FileError, InputError
from bregman.io.source import Source, open_source
from bregman.linear.features.pairing import TooManyPairs
from bregman.linear.features.schema import FeatureSchema
from bregman.linear.labels import (
    Label,
    Labels,
    distinct,
    from_text,
    is_among,
    is_class,
    key_of,
    plain,
    with_point,
)
from bregman.linear.readers import sparse
from bregman.linear.readers.blocks import ParsedBlock, ReadOptions
from bregman.linear.readers.delimited import Delimited
from bregman.linear.readers.pipes import standard_input
from bregman.linear.rows import LARGEST_VALUE, LARGEST_WEIGHT, SparseRows, too_large, with_spans
from bregman.linear.state import ModelState
from bregman.tables import cells
from bregman.tables.columns import Place
from bregman.tables.text import counted

FORMATS = ("csv", "libsvm", "vw")
_ENDINGS = {".csv": "csv", ".tsv": "csv", ".vw": "vw"} | dict.fromkeys(
    (".libsvm", ".svm", ".svmlight"), "libsvm"
)
_NOTED_FAULTS = 5

log = logging.getLogger("bregman.linear")


@dataclass(frozen=True)
class Examples:
    """Rows, with the schema and the classes that a model has once it has learnt from them.

    A row that is ``bad`` or has no target has weight zero. ``position`` counts the bytes read from disk.
    """

    rows: SparseRows
    schema: FeatureSchema
    labels: Labels
    targets: Array
    weights: Array
    offsets: Array
    bad: NDArray[np.bool_]
    unlabelled: NDArray[np.bool_]
    tags: list[str] | None
    last_place: str
    position: int


class ExampleReader:
    """Reads files for a model. It may run ahead of the model, on another thread."""

    def __init__(self, state: ModelState, request: ReadOptions) -> None:
        if request.format is not None:
            checks.choice(request.format, "format", FORMATS)
        missing = tuple(sorted(cells.missing_words(request.missing).union(state.schema.missing)))
        self._request, self._settings = replace(request, missing=missing), state.settings
        self._schema, self._from_zero = replace(state.schema, missing=missing), state.counts_from_zero
        self._labels = state.labels.closed() if request.evaluates else state.labels
        self._names = state.names if request.learns else None
        self._missing, self._leaks = cells.MISSING.union(missing), state.leaks
        self._position = self._faults = self._passes = 0
        self._no_labels: Counter[str] = Counter()

    def batches(self, paths: Sequence[str]) -> Iterator[Examples]:
        """The rows of each file in turn. ``-`` is standard input."""
        return chain.from_iterable(self.parsed(paths))

    def parsed(self, paths: Sequence[str]) -> Iterator[Iterator[Examples]]:
        """Each block's batches. What work is left in making those falls to whoever takes them."""
        for path in paths:
            with contextlib.ExitStack() as stack:
                if path == "-":
                    pipe = standard_input(at_once=self._request.target is None)
                    source = Source(pipe, "standard input", self._request.encoding)
                else:
                    source = stack.enter_context(open_source(path, self._request.encoding))
                for index, block in enumerate(self._blocks(source)):
                    if block.sample and not index and self._request.learns and self._leaks.active:
                        self._leaks.check(*block.sample(), "Give --ignore {}.", apart=False)
                    self._schema = block.schema
                    done = source.position() if source.format == "text" else 0
                    yield self._split(block, self._position + done)
                    while source.notes:
                        log.info("%s", source.notes.pop(0))
            self._position += size_of(path) or 0
        self._passes += 1
        for spelling, count in self._no_labels.most_common() if self._passes == 1 else ():
            if not cells.is_missing(spelling):
                continue
            log.info(
                'Took %r for "no label" in %s. If it is a class, train a new model and list them all with --classes.',
                spelling,
                counted(count, "row"),
            )

    def _blocks(self, source: Source) -> Iterable[ParsedBlock]:
        if source.format != "text":
            from bregman.linear.readers import columnar

            return columnar.read(source, self._request, self._settings, self._schema, self._labels)
        if not self._request.columns:
            sparse.refuse_libffm(self._request.head(source, 1), source.name)
        form = self._request.format or self._format_of(source)
        if form == "csv":
            return Delimited(source, self._request, self._settings, self._schema)
        self._schema.unnamed(source.name)
        for flag in ("weight", "columns", "missing"):
            if getattr(self._request, flag):
                raise InputError(
                    f"{source.name} has no columns, so --{flag} cannot apply to it. Leave it out."
                )
        return sparse.read(source, form, self._settings, self._schema, self._names, self._from_zero)

    def _format_of(self, source: Source) -> str:
        name = PurePath(source.name.lower())
        ending = (name.with_suffix("") if name.suffix in (".gz", ".bz2", ".xz") else name).suffix
        if form := _ENDINGS.get(ending) or ("csv" if self._request.columns else None):
            return form
        head = self._request.head(source, 1)
        if form := sparse.guess_format(head):
            return form
        # Rows with a tag and no label look like a table's, unless the model is known to have no columns.
        return "vw" if self._schema.named is False and b"|" in head else "csv"

    def _split(self, block: ParsedBlock, position: int) -> Iterator[Examples]:
        faults, labelled = block.faults, self._request.target is not None
        offsets = np.zeros(len(block.weights)) if block.offsets is None else block.offsets
        _check(offsets, "initial score", LARGEST_VALUE, block.place, faults)
        targets = self._targets(block) if labelled else np.zeros(len(block.weights))
        self._report(faults, len(targets))
        bad = np.zeros(len(targets), bool)
        bad[list(faults)] = True
        if self._labels.outputs > 1:
            for row in np.flatnonzero((offsets != 0) & ~bad)[:1].tolist():
                raise FileError(
                    f"{block.place(row)} has an initial score, but each of the {self._labels.outputs} classes "
                    "has a score of its own. Remove the initial scores, or keep to two classes."
                )
        unused = bad | np.isnan(targets)
        targets, weights = np.where(unused, 0.0, targets), np.where(unused, 0.0, block.weights)
        tags = block.tags() if block.tags and not labelled else None
        labels = self._labels

        def batches() -> Iterator[Examples]:
            first = 0
            try:
                for span, rows in with_spans(block.chunks(self._names)):
                    first = span.stop
                    yield Examples(
                        rows,
                        block.schema,
                        labels,
                        targets[span],
                        weights[span],
                        offsets[span],
                        bad[span],
                        unused[span] & ~bad[span],
                        None if tags is None else tags[span],
                        block.place(first - 1),
                        position,
                    )
            except TooManyPairs as error:
                raise FileError(f"{block.place(first)}: {error}") from None

        return batches()

    def _targets(self, block: ParsedBlock) -> Array:
        """Outcomes or class codes, and NaN where there is none. What cannot be used is added to the faults."""
        faults = block.faults
        _check(block.weights, "weight", LARGEST_WEIGHT, block.place, faults)
        for row in np.flatnonzero(~(block.weights >= 0)).tolist():
            faults.setdefault(
                row, f"{block.place(row)}: the weight is {block.weights[row]}. Make it zero or positive."
            )
        if not self._settings.classifies:
            _check(block.targets, "target", LARGEST_VALUE, block.place, faults)
            return block.targets
        sound = np.delete(np.arange(len(block.targets)), list(faults))
        firsts, which = distinct(block.targets[sound])
        established, codes = len(self._labels.seen) == 2, np.full(len(firsts), np.nan)
        found = [plain(block.label(first)) for first in sound[firsts].tolist()]
        for index, (first, label) in enumerate(zip(sound[firsts].tolist(), found, strict=True)):
            if label is None:
                continue
            try:
                if isinstance(label, str) and key_of(label) not in self._labels.codes:
                    if self._is_no_label(label, found, block.decimal):
                        self._no_labels[label] += int(np.count_nonzero(which == index))
                        continue
                    label = from_text(with_point(label, block.decimal))
                labels = self._labels.admitting(label, established)
            except InputError as error:
                # Running out of room is no fault of one line.
                if len(self._labels.seen) >= self._labels.limit and not self._labels.declared:
                    raise FileError(f"{block.place(first)}: {error}") from None
                faults |= {row: f"{block.place(row)}: {error}" for row in sound[which == index].tolist()}
                continue
            if len(labels.seen) == 3 > len(self._labels.seen):
                log.info(
                    "%s: %r is a third class, so each class gets a score of its own.",
                    block.place(first),
                    label,
                )
            self._labels, codes[index] = labels, labels.code_of(label)
        targets = np.full(len(block.targets), np.nan)
        targets[sound] = codes[which]
        return targets

    def _is_no_label(self, label: str, found: list[Label | None], decimal: str | None) -> bool:
        """Whether a label that is no known class stands for no value, in a block where these were ``found``."""
        if not is_among(label, self._missing, decimal):
            return False
        if self._labels.declared or is_among(label, self._request.missing or (), decimal):
            return True
        others = [each for each in found if each is not None and str(each).lower() not in self._missing]
        return not is_class(label, [*self._labels.seen, *others])

    def _report(self, faults: dict[int, str], rows: int) -> None:
        if faults and not self._request.skip_bad:
            # Where most rows fail, it is the reading that is wrong, and skipping them would lose good ones.
            advice = "\nTo pass over such lines and count them, give --skip-bad." * (2 * len(faults) <= rows)
            raise FileError(faults[min(faults)] + advice)
        for row in sorted(faults)[: max(_NOTED_FAULTS - self._faults, 0)]:
            log.info("Skipped %s", faults[row])
        self._faults += len(faults)


def _check(values: Array, what: str, largest: float, place: Place, faults: dict[int, str]) -> None:
    for row in np.flatnonzero(np.abs(values) > largest).tolist():
        faults.setdefault(row, f"{place(row)}: the {what}, {values[row]}, {too_large(values[row], largest)}")


def size_of(path: str) -> int | None:
    """The bytes in a file, or None for a pipe or for what does not exist."""
    path = os.path.expanduser(path)
    return os.path.getsize(path) if path != "-" and os.path.isfile(path) else None
