"""Learning from files and predicting them, with one thread reading while another works."""

import contextlib
import logging
import queue
import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import takewhile
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bregman.checks import Array
from bregman.errors import InputError
from bregman.io.atomic import is_stream, reporting
from bregman.linear import evaluation
from bregman.linear.features.reserved import ReservedColumn
from bregman.linear.features.tokens import BLOCKS_AHEAD
from bregman.linear.metrics import ProgressiveMetrics, row_losses
from bregman.linear.model import LinearModel
from bregman.linear.order import TargetOrder, shuffled
from bregman.linear.readers.blocks import ReadOptions
from bregman.linear.readers.reading import ExampleReader, Examples, size_of
from bregman.linear.rows import SparseRows
from bregman.linear.state import ModelState, restore

_POLL_SECONDS = 0.1
_GOLDEN = (5**0.5 - 1) / 2

log = logging.getLogger("bregman.linear")


@dataclass
class Progress:
    """How far a job has come. The counts and the metrics cover the first pass, the only progressive one."""

    metrics: ProgressiveMetrics
    size: int | None
    position: int = 0
    rows: int = 0
    unlabelled: int = 0
    skipped: int = 0
    turn: int = 1
    last_place: str | None = None
    interrupted: bool = False
    shuffled: bool = False
    held_out: int = 0
    holdout_losses: list[float] = field(default_factory=list)

    @property
    def best_turn(self) -> int | None:
        """The pass with the lowest held-out loss, if any has been measured."""
        return int(np.argmin(self.holdout_losses)) + 1 if self.holdout_losses else None


def begin(
    model: LinearModel, paths: Sequence[str], passes: int = 1, holdout: float | None = None
) -> Progress:
    """Check the files, so that a wrong name is not found after hours of work."""
    if holdout is not None and not 0 < holdout < 1:
        raise InputError(f"--holdout is a share of the rows, between 0 and 1, as in 0.1; got {holdout:g}.")
    passes *= 2 if holdout else 1
    sizes = [size_of(path) for path in paths]
    for path, size in zip(paths, sizes, strict=True):
        if size is None and path != "-" and not is_stream(path):
            with reporting("read", path):
                open(path, "rb").close()
        elif size is None and passes > 1:
            raise InputError(
                "A pipe can be read only once. For several passes or --holdout, save it to a file first."
            )
    return Progress(
        ProgressiveMetrics(model._state.settings),
        None if None in sizes else passes * sum(filter(None, sizes)),
    )


def reserved_columns(
    model: LinearModel, target: str | None, weight: str | None
) -> tuple[ReservedColumn, ReservedColumn | None]:
    """The columns of targets and weights to train with, which are the model's own unless others are named."""
    state = model._state
    target, weight = target or state.target or "y", weight or state.weight
    return (
        ReservedColumn.checked(target, "--target", state.target, state),
        ReservedColumn.checked(weight, "--weight", state.weight, state) if weight else None,
    )


def train(
    model: LinearModel,
    paths: Sequence[str],
    request: ReadOptions,
    progress: Progress,
    show: Callable[[], None],
    *,
    passes: int = 1,
    holdout: float | None = None,
    shuffle: bool | None = None,
) -> None:
    """Learn from the files. Once ``progress.interrupted`` is set, stop between two rows.

    With a ``holdout``, stop after a pass that does not lower the held-out loss, and go back to the best one.
    Unless ``shuffle`` is given, start again with shuffled rows if they turn out to be sorted by their target.
    """
    state, best, progress.shuffled = model._state, None, bool(shuffle)
    reader, start = ExampleReader(state, request), state.saved() if shuffle is None and state.rows else None
    kept = _shuffled(_ahead(reader.parsed(paths), progress)) if shuffle else []

    def batches() -> Split:
        running = takewhile(lambda _: not progress.interrupted, kept)
        return _split(running if shuffle else _ahead(reader.parsed(paths), progress), holdout)

    for turn in range(1, passes + 1):
        progress.turn = turn
        is_sorted = _learn_pass(state, batches(), progress, show)
        if is_sorted and shuffle is None and not progress.interrupted:
            if progress.size is None:
                raise InputError(
                    "The rows are sorted by their target, so the model would only repeat the last one, and a pipe "
                    "cannot be read again. Give --shuffle, or --no-shuffle if new rows will come in this order too."
                )
            log.info(
                "The rows are sorted by their target, so they are learnt again, shuffled (see --no-shuffle)."
            )
            model._hold(restore(start) if start else ModelState(state.settings))
            vars(progress).update(vars(Progress(ProgressiveMetrics(state.settings), progress.size)))
            return train(model, paths, request, progress, show, passes=passes, holdout=holdout, shuffle=True)
        if holdout and progress.rows and not progress.interrupted:
            loss = _held_out_loss(state, batches(), progress, show)
            progress.holdout_losses += [] if progress.interrupted else [loss]
            if progress.best_turn != turn:
                break
            best = state.saved() if turn < passes else None
        if progress.interrupted:
            break
    if best is not None:
        model._hold(state := restore(best))
    if state.schema.named and request.target:
        state.target, state.weight = request.target.name, request.weight.name if request.weight else None


Split = Iterator[tuple[Examples, NDArray[np.bool_] | None]]


def _shuffled(stream: Iterator[Examples]) -> list[Examples]:
    """The same rows in a random order."""
    batches: list[Examples] = []

    def rows() -> Iterator[SparseRows]:
        for batch in stream:
            batches.append(batch)
            yield batch.rows

    if not (parts := list(shuffled(rows()))):
        return []
    names = "targets", "weights", "offsets", "bad", "unlabelled"
    fields: dict[str, Any] = {
        name: np.concatenate([getattr(batch, name) for batch in batches]) for name in names
    }
    return [
        replace(batches[-1], rows=some, **{name: values[chosen] for name, values in fields.items()})
        for chosen, some in parts
    ]


def _split(batches: Iterator[Examples], share: float | None) -> Split:
    """Each batch, and which of its rows are held out: those whose number times the golden ratio ends below ``share``.

    That spreads them evenly, without following any period that the rows may have.
    """
    first = 1
    for batch in batches:
        last = first + batch.rows.size
        yield batch, (np.arange(first, last) * _GOLDEN % 1 < share) & (batch.weights > 0) if share else None
        first = last


def _learn_pass(state: ModelState, batches: Split, progress: Progress, show: Callable[[], None]) -> bool:
    """Return whether this is the first pass, and its rows were sorted by their target."""
    order, first = TargetOrder(state.settings.classifies), list[SparseRows]()
    for batch, held in batches:
        state.admit(batch.labels, batch.schema)
        weights = batch.weights if held is None else np.where(held, 0.0, batch.weights)
        scores = state.learn(batch.rows, batch.targets, weights, batch.offsets)
        if progress.turn == 1:
            first = first or [batch.rows]
            order.add(batch.targets[weights > 0])
            progress.metrics.add(scores, batch.targets, weights)
            _count(batch, progress, 0 if held is None else int(held.sum()))
        progress.position, progress.last_place = batch.position, batch.last_place
        show()
    return order.is_sorted(first)


def _held_out_loss(state: ModelState, batches: Split, progress: Progress, show: Callable[[], None]) -> float:
    if not progress.held_out:
        raise InputError("--holdout leaves no row to measure the loss on. Give a larger share, or more rows.")
    total = weight = 0.0
    for batch, held in batches:
        assert held is not None
        scores = state.score(batch.rows.take(np.flatnonzero(held)), batch.offsets[held])
        total += float(batch.weights[held] @ row_losses(state.settings, scores, batch.targets[held]))
        weight += float(batch.weights[held].sum())
        progress.position = batch.position
        show()
    return total / weight if weight else np.nan


def evaluate(
    model: LinearModel,
    paths: Sequence[str],
    request: ReadOptions,
    progress: Progress,
    show: Callable[[], None],
) -> dict[str, Any]:
    """`LinearModel.evaluate` on files. Each row's scores, target and weight stay in memory."""
    state = model._state
    parts: list[tuple[Array, Array, Array]] = [(np.empty((0, len(state.scorers))), np.empty(0), np.empty(0))]
    for batch in _ahead(ExampleReader(state, request).parsed(paths), progress):
        parts.append((state.score(batch.rows, batch.offsets), batch.targets, batch.weights))
        _count(batch, progress)
        progress.position = batch.position
        show()
    return evaluation.evaluate(state, *map(np.concatenate, zip(*parts, strict=True)))


def predict(
    model: LinearModel,
    paths: Sequence[str],
    request: ReadOptions,
    progress: Progress,
    show: Callable[[], None],
) -> Iterator[dict[str, Any]]:
    """The columns of the output, a batch at a time. A row that was skipped has no prediction."""
    state = model._state
    classes = state.labels.classes
    for batch in _ahead(ExampleReader(state, request).parsed(paths), progress):
        values = state.predictions(state.score(batch.rows, batch.offsets))
        values[batch.bad] = np.nan
        columns: dict[str, Any] = {"prediction": values}
        if values.ndim == 2:
            best = np.array([*map(str, classes), None])[np.where(batch.bad, -1, values.argmax(axis=1))]
            kind = "probability" if state.settings.loss == "logistic" else "score"
            columns = {"prediction": best.tolist()} | {
                f"{kind}_{c}": v for c, v in zip(classes, values.T, strict=True)
            }
        yield columns if batch.tags is None else columns | {"tag": [tag or None for tag in batch.tags]}
        _count(batch, progress)
        progress.position = batch.position
        show()


def _count(batch: Examples, progress: Progress, held_out: int = 0) -> None:
    skipped, unlabelled = int(np.count_nonzero(batch.bad)), int(np.count_nonzero(batch.unlabelled))
    progress.rows += batch.rows.size - skipped - unlabelled - held_out
    progress.held_out += held_out
    progress.skipped += skipped
    progress.unlabelled += unlabelled


def _ahead(blocks: Iterator[Iterator[Examples]], progress: Progress) -> Iterator[Examples]:
    """The batches of ``blocks``, which another thread reads ahead. Its error is raised in its turn."""
    ready: queue.Queue[Iterator[Examples] | BaseException | None] = queue.Queue(BLOCKS_AHEAD)
    abandoned = threading.Event()

    def produce() -> None:
        # Freeing one large block teaches glibc to keep the batches' memory, and not to fault it in anew.
        np.empty(24 << 20, np.uint8)
        try:
            for block in blocks:
                ready.put(block)
                if abandoned.is_set():
                    return
            ready.put(None)
        except BaseException as error:
            ready.put(error)

    # A daemon, since it may be waiting on a pipe when the job ends.
    thread = threading.Thread(target=produce, name="bregman-reader", daemon=True)
    thread.start()
    try:
        while not progress.interrupted:
            with contextlib.suppress(queue.Empty):
                item = ready.get(timeout=_POLL_SECONDS)
                if item is None or progress.interrupted:
                    return
                if isinstance(item, BaseException):
                    raise item
                yield from takewhile(lambda _: not progress.interrupted, item)
    finally:
        abandoned.set()
        while not ready.empty():
            ready.get()
        thread.join(10 * _POLL_SECONDS)
