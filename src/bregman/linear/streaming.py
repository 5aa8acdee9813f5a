"""Learning from files and predicting them, with one thread reading while another works."""

import contextlib
import queue
import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import Any

import numpy as np

from bregman.errors import InputError
from bregman.io.atomic import is_stream, reporting
from bregman.linear.features.tokens import BLOCKS_AHEAD
from bregman.linear.metrics import ProgressiveMetrics
from bregman.linear.readers.blocks import ReadOptions
from bregman.linear.readers.reading import ExampleReader, Examples, size_of
from bregman.linear.state import ModelState

_POLL_SECONDS = 0.1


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


def begin(state: ModelState, paths: Sequence[str], passes: int = 1) -> Progress:
    """Check the files, so that a wrong name is not found after hours of work."""
    sizes = [size_of(path) for path in paths]
    for path, size in zip(paths, sizes, strict=True):
        if size is None and path != "-" and not is_stream(path):
            with reporting("read", path):
                open(path, "rb").close()
        elif size is None and passes > 1:
            raise InputError("A pipe can be read only once. For several passes, save it to a file first.")
    return Progress(
        ProgressiveMetrics(state.settings), None if None in sizes else passes * sum(filter(None, sizes))
    )


def train(
    state: ModelState,
    paths: Sequence[str],
    request: ReadOptions,
    passes: int,
    progress: Progress,
    show: Callable[[], None],
) -> None:
    """Learn from the files. Once ``progress.interrupted`` is set, stop between two rows."""
    reader = ExampleReader(state, request)
    for turn in range(1, passes + 1):
        for batch in _ahead(reader.parsed(paths), progress):
            state.admit(batch.labels)
            state.schema = batch.schema
            scores = state.learn(batch.rows, batch.targets, batch.weights, batch.offsets)
            if turn == 1:
                progress.metrics.add(scores, batch.targets, batch.weights)
                _count(batch, progress)
            progress.turn, progress.position, progress.last_place = turn, batch.position, batch.last_place
            show()
        if progress.interrupted:
            return


def predict(
    state: ModelState,
    paths: Sequence[str],
    request: ReadOptions,
    progress: Progress,
    show: Callable[[], None],
) -> Iterator[dict[str, Any]]:
    """The columns of the output, a batch at a time. A row that was skipped has no prediction."""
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


def _count(batch: Examples, progress: Progress) -> None:
    skipped = int(np.count_nonzero(batch.bad))
    progress.rows += batch.rows.size - skipped - batch.unlabelled
    progress.skipped += skipped
    progress.unlabelled += batch.unlabelled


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
