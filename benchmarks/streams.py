"""Linear models on generated clicks, words and dense rows and on Adult, against scikit-learn, river and Vowpal Wabbit.

``python -m benchmarks.streams [PART...]`` runs some of the parts rows, words, dense, matrix, files and named. In the
environment, ``ROWS`` sets the files' length, at 0.4 GB for each million rows, and ``TEN_TIMES=1`` also trains on ten
times as many and reports the memory used.
"""

import gzip
import json
import os
import re
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
from scipy import sparse

import bregman as bg
from benchmarks.harness import BREGMAN, process, race, report, versions

COLUMNS, BITS, RATE = 39, 20, 0.1
MATRIX_ROWS, RIVER_ROWS, BATCH_ROWS = 1_000_000, 10_000, 50_000
SINGLE_ROWS, FILE_ROWS = 5_000, int(os.environ.get("ROWS", 5_000_000))
VOCABULARY, DOCUMENTS, DOCUMENT_WORDS = 50_000, 50_000, 30
ADULT = Path(__file__).parents[2] / "shared" / "data" / "streams" / "adult.csv.gz"
HEADER = ",".join(["y", *(f"c{column}" for column in range(COLUMNS))]).encode() + b"\n"

# A child starts with its parent's peak memory, so a small process in between does the measuring.
MEASURE = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * (1 if sys.platform == "darwin" else 1024))
"""


def clicks(rows: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Batches of 32-bit category codes, and clicks that depend on them.

    Column by column there are from ten to ten million categories, whose ranks follow Zipf's law at 1.1.
    """
    rng = np.random.default_rng(0)
    effects = rng.normal(0, 0.25, 1 << 16)
    mass = 1 - np.geomspace(10, 1e7, COLUMNS) ** -0.1
    for _ in range(rows // BATCH_ROWS):
        ranks = np.exp(-10 * np.log(1 - mass * rng.random((BATCH_ROWS, COLUMNS)))).astype(np.uint32)
        codes = (ranks * np.uint32(COLUMNS) + np.arange(COLUMNS, dtype=np.uint32)) * np.uint32(0x9E3779B1)
        codes ^= codes >> np.uint32(15)
        yield codes, effects[codes >> np.uint32(16)].sum(axis=1) + rng.logistic(size=BATCH_ROWS) > 1.5


def as_text(codes: np.ndarray, clicked: np.ndarray, starts: tuple[bytes, bytes], separator: bytes) -> bytes:
    """Lines of a start, by label, and eight hexadecimal digits for each column."""
    cells = np.full((len(codes), COLUMNS, 9), ord(separator), np.uint8)
    digits = codes.astype(">u4").tobytes().hex().encode()
    cells[:, :, :8] = np.frombuffer(digits, np.uint8).reshape(len(codes), COLUMNS, 8)
    cells[:, -1, -1] = ord("\n")
    labels = np.frombuffer(b"".join(starts), np.uint8).reshape(2, -1)[clicked.astype(int)]
    return np.hstack([labels, cells.reshape(len(codes), -1)]).tobytes()


def named_tokens(rows: int) -> Iterator[bytes]:
    """Lines such as ``1 |f c0_7 c1_4096 ...``, in which each column has from ten to a million equally likely values."""
    import polars as pl

    rng = np.random.default_rng(0)
    effects, sizes = rng.normal(0, 0.25, 1 << 16), np.geomspace(10, 1e6, COLUMNS).astype(int)
    tokens = [pl.format(f"c{column}_{{}}", pl.nth(column)) for column in range(COLUMNS)]
    for _ in range(rows // BATCH_ROWS):
        values = rng.integers(0, sizes, (BATCH_ROWS, COLUMNS))
        odds = effects[(values * COLUMNS + np.arange(COLUMNS)) % len(effects)].sum(axis=1)
        starts = pl.Series(np.where(odds + rng.logistic(size=BATCH_ROWS) > 1.5, "1 |f", "-1 |f"))
        lines = pl.DataFrame(values).select(pl.concat_str(starts, *tokens, separator=" "))
        yield lines.write_csv(include_header=False).encode()


def log_loss(p: np.ndarray, y: np.ndarray) -> float:
    return float(-np.log(np.where(y, p, 1 - p)).mean())


def from_a_matrix() -> None:
    from river import linear_model, optim
    from sklearn.linear_model import SGDClassifier

    codes, y = map(np.concatenate, zip(*clicks(MATRIX_ROWS), strict=True))
    slots = (codes.ravel() % (1 << BITS)).astype(np.int32)
    starts = COLUMNS * np.arange(len(y) + 1, dtype=np.int32)
    X = sparse.csr_matrix((np.ones(len(slots)), slots, starts), (len(y), 1 << BITS))
    X.sum_duplicates()
    examples = [dict(zip(row.indices.tolist(), row.data.tolist(), strict=True)) for row in X[:RIVER_ROWS]]

    def with_river() -> linear_model.LogisticRegression:
        model = linear_model.LogisticRegression(optim.FTRLProximal(RATE, 1, 0, 0), intercept_lr=0)
        for example, label in zip(examples, y.tolist(), strict=False):
            model.learn_one(example, label)
        return model

    def with_sklearn() -> SGDClassifier:
        model = SGDClassifier("log_loss", learning_rate="constant", eta0=0.005, alpha=1e-8, shuffle=False)
        return model.partial_fit(X, y, classes=[False, True])

    # River's weights lag its state by a step, and scikit-learn's rule is another, so losses are compared.
    early, peer = bg.LinearModel(rate=RATE, intercept=False), with_river()
    early.learn(X[:RIVER_ROWS], y[:RIVER_ROWS])
    rest = X[RIVER_ROWS : 2 * RIVER_ROWS]
    theirs = [peer.predict_proba_one(dict(zip(r.indices.tolist(), r.data, strict=True)))[True] for r in rest]
    later = y[RIVER_ROWS : 2 * RIVER_ROWS]
    assert log_loss(early.predict(rest), later) < 1.01 * log_loss(np.array(theirs), later)
    fitted = log_loss(with_sklearn().predict_proba(X)[:, 1], y)
    for rate in (RATE, None):
        model = bg.LinearModel(rate=rate)
        model.learn(X, y)
        assert log_loss(model.predict(X), y) < 1.01 * fitted

    fixed, default, sklearn = race(
        lambda: bg.LinearModel(rate=RATE).learn(X, y), lambda: bg.LinearModel().learn(X, y), with_sklearn
    )
    river = race(with_river, repeats=2)[0] * MATRIX_ROWS / RIVER_ROWS
    case = f"CSR matrix, {MATRIX_ROWS:,} rows"
    report(f"{case}, fixed rate", fixed, "SGDClassifier.partial_fit, unshuffled", sklearn)
    report(f"{case}, fixed rate", fixed, f"river, scaled from {RIVER_ROWS:,} rows", river)
    report(f"{case}, default", default, "the fixed rate", fixed)


def one_row_at_a_time() -> None:
    """Adult's rows. The peers get numbers that are already scaled, and river also gets ready-made indicators."""
    import polars as pl
    import vowpalwabbit
    from river import linear_model

    if not ADULT.exists():
        print(f"One row at a time: skipped, since {ADULT} is not there")
        return
    table = pl.read_csv(gzip.decompress(ADULT.read_bytes())).head(SINGLE_ROWS)
    X, y = table.drop("income"), (table["income"] == ">50K").to_list()
    rows, scaled = X.to_dicts(), X.with_columns(pl.col(pl.Int64) / pl.col(pl.Int64).max()).to_dicts()

    def indicators(row: dict[str, object]) -> dict[str, object]:
        return {
            (f"{k}={v}" if isinstance(v, str) else k): 1 if isinstance(v, str) else v
            for k, v in row.items()
            if v
        }

    encoded = [indicators(row) for row in scaled]
    lines = [
        "| " + " ".join(name if x == 1 else f"{name}:{x:.6g}" for name, x in row.items()) for row in encoded
    ]
    labelled = [f"{2 * label - 1} {line}" for label, line in zip(y, lines, strict=True)]
    ours, by_line, river = bg.LinearModel(), bg.LinearModel(), linear_model.LogisticRegression()
    peer = vowpalwabbit.Workspace("--quiet --loss_function logistic")
    assert np.allclose(list(map(ours.learn_one, rows, y)), bg.LinearModel().learn(X, y), rtol=1e-12, atol=0)

    calls = {
        "learn_one": (
            lambda: list(map(ours.learn_one, rows, y)),
            lambda: list(map(by_line.learn_one, labelled)),
            lambda: list(map(peer.learn, labelled)),
            lambda: list(map(river.learn_one, encoded, y)),
            lambda: list(map(river.learn_one, map(indicators, scaled), y)),
        ),
        "predict_one": (
            lambda: list(map(ours.predict_one, rows)),
            lambda: list(map(by_line.predict_one, lines)),
            lambda: list(map(peer.predict, lines)),
            lambda: list(map(river.predict_proba_one, encoded)),
            lambda: list(map(river.predict_proba_one, map(indicators, scaled))),
        ),
    }
    for name, rivals in calls.items():
        a_dict, a_line, wabbit, bare, encoding = (seconds / len(y) for seconds in race(*rivals))
        report(f"{name}, an Adult row as a line", a_line, "vowpalwabbit", wabbit)
        case = f"{name}, an Adult row as a dict"
        report(case, a_dict, "vowpalwabbit, from a line", wabbit)
        report(case, a_dict, "river, making its indicators", encoding)
        report(case, a_dict, "river, from ready-made indicators", bare)
    peer.finish()


def dicts_of_words() -> None:
    """Counts of words that follow Zipf's law. Each learner starts empty, and then predicts documents that are new."""
    from river import linear_model

    rng, chances = np.random.default_rng(0), 1 / np.arange(1, VOCABULARY + 1)
    drawn = rng.choice(VOCABULARY, (2 * DOCUMENTS, DOCUMENT_WORDS), p=chances / chances.sum())
    odds = rng.normal(0, 0.5, VOCABULARY)[drawn].sum(axis=1)
    y = (odds + rng.logistic(size=len(odds)) > np.median(odds)).tolist()
    rows = [dict(Counter(f"w{index}" for index in document)) for document in drawn.tolist()]
    old, new = rows[:DOCUMENTS], rows[DOCUMENTS:]

    def learnt(model: object) -> object:
        list(map(model.learn_one, old, y))
        return model

    ours, river = learnt(bg.LinearModel()), learnt(linear_model.LogisticRegression())
    theirs = np.array([chance[True] for chance in map(river.predict_proba_one, new)])
    assert log_loss(np.array(list(map(ours.predict_one, new))), y[DOCUMENTS:]) < log_loss(
        theirs, y[DOCUMENTS:]
    )
    calls = {
        "learn_one from no words": (
            lambda: learnt(bg.LinearModel()),
            lambda: learnt(linear_model.LogisticRegression()),
        ),
        "learn_one of known words": (lambda: learnt(ours), lambda: learnt(river)),
        "predict_one": (
            lambda: list(map(ours.predict_one, new)),
            lambda: list(map(river.predict_proba_one, new)),
        ),
    }
    for name, rivals in calls.items():
        own, peer = (seconds / DOCUMENTS for seconds in race(*rivals))
        report(f"{name}, dicts over {VOCABULARY:,} words", own, "river", peer)


def dense_rows() -> None:
    """One pass. The peer is timed as it comes, which is shuffled, and also in the order of the rows as ours is."""
    import pandas as pd
    from sklearn.linear_model import SGDClassifier

    def compare(case: str, X: object, y: np.ndarray) -> None:
        def peer(shuffle: bool) -> Callable[[], SGDClassifier]:
            return lambda: SGDClassifier("log_loss", shuffle=shuffle).partial_fit(X, y, classes=[False, True])

        model = bg.LinearModel()
        model.learn(X, y)
        assert log_loss(model.predict(X), y) < log_loss(
            peer(False)().predict_proba(X)[:, 1].clip(1e-15, 1 - 1e-15), y
        )
        ours, shuffled, in_order = race(lambda: bg.LinearModel().learn(X, y), peer(True), peer(False))
        report(case, ours, "SGDClassifier.partial_fit", shuffled)
        report(case, ours, "the same, unshuffled", in_order)

    rng = np.random.default_rng(0)
    for rows, columns in [(500_000, 10), (200_000, 50), (50_000, 300)]:
        X = rng.normal(size=(rows, columns))
        y = X @ rng.normal(0, 2 / columns**0.5, columns) + rng.logistic(size=rows) > 0
        compare(f"Array, {rows:,} x {columns}", X, y)
        compare(f"pandas frame, {rows:,} x {columns}", pd.DataFrame(X).add_prefix("c").copy(), y)


def training(files: list[Path], model: Path) -> list[str]:
    """The command that trains a new model, and prints its summary and then its peak memory."""
    model.unlink(missing_ok=True)
    return [
        sys.executable,
        "-c",
        MEASURE,
        *BREGMAN,
        "train",
        *map(str, files),
        "--model",
        str(model),
        "--json",
    ]


def from_files(folder: Path) -> None:
    csv, text = folder / "clicks.csv", folder / "clicks.vw"
    with csv.open("wb") as table, text.open("wb") as lines:
        table.write(HEADER)
        for codes, clicked in clicks(FILE_ROWS):
            table.write(as_text(codes, clicked, (b"0,", b"1,"), b","))
            lines.write(as_text(codes, clicked, (b"-1 |f ", b"+1 |f "), b" "))
    against_wabbit([csv, text])
    if os.environ.get("TEN_TIMES"):
        summary, peak = process(training([csv] * 10, folder / "model")).splitlines()
        print(
            f"{csv.name} ten times, {json.loads(summary)['rows']:,} rows: peak memory {int(peak) / 1e6:.0f} MB"
        )


def from_named_tokens(folder: Path) -> None:
    with (text := folder / "named.vw").open("wb") as lines:
        lines.writelines(named_tokens(FILE_ROWS))
    against_wabbit([text])


def against_wabbit(files: list[Path]) -> None:
    """Train on each file. Vowpal Wabbit reads the last."""
    text, folder = files[-1], files[-1].parent
    os.sync()
    printed = {}

    def ours(file: Path) -> None:
        printed[file] = process(training([file], folder / "model")).splitlines()

    def theirs() -> None:
        options = ["--ftrl", "--loss_function", "logistic", "-b", str(BITS), "-d", text, "-f", folder / "vw"]
        command = [sys.executable, "-m", "vowpalwabbit", *map(str, options)]
        done = subprocess.run(command, capture_output=True, text=True, check=True)
        printed["vw"] = done.stdout + done.stderr

    # The first turn also fills the compile cache.
    *times, peer = race(*(partial(ours, file) for file in files), theirs, repeats=2)
    their_loss = float(re.search(r"average loss = (\S+)", printed["vw"])[1])
    for file, seconds in zip(files, times, strict=True):
        summary, peak = json.loads(printed[file][0]), int(printed[file][1])
        assert summary["rows"] == FILE_ROWS
        assert summary["loss"] < 1.01 * their_loss
        report(f"{file.name}, {FILE_ROWS:,} rows, whole process", seconds, "vowpalwabbit --ftrl", peer)
        print(
            f"  progressive loss {summary['loss']:.4f} against {their_loss:.4f}; peak memory {peak / 1e6:.0f} MB"
        )


def main(chosen: list[str] | None = None) -> None:
    versions("scikit-learn", "river", "vowpalwabbit")
    parts = {"rows": one_row_at_a_time, "words": dicts_of_words, "dense": dense_rows, "matrix": from_a_matrix}
    with_files = {"files": from_files, "named": from_named_tokens}
    for name in chosen or [*parts, *with_files]:
        with tempfile.TemporaryDirectory() as folder:
            parts[name]() if name in parts else with_files[name](Path(folder))


if __name__ == "__main__":
    main(sys.argv[1:])
