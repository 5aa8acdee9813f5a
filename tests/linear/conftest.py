import csv
import gzip
import json

import numpy as np
import polars as pl
import pytest

from bregman.cli import main


@pytest.fixture(scope="session")
def streams(data):
    return data / "streams"


@pytest.fixture(scope="session")
def best_peer(streams):
    """The lowest progressive log loss that any learner in the reference table has on each file."""
    best = {}
    with open(streams / "reference-scores.csv") as file:
        for row in csv.DictReader(file):
            best[row["file"]] = min(best.get(row["file"], np.inf), float(row["log_loss"]))
    return best


@pytest.fixture(scope="session")
def adult(streams):
    return pl.read_csv(gzip.decompress((streams / "adult.csv.gz").read_bytes()))


@pytest.fixture(scope="session")
def a9a(streams):
    from sklearn.datasets import load_svmlight_file

    return load_svmlight_file(str(streams / "a9a.libsvm.gz"), zero_based=True)


@pytest.fixture
def sample(rng):
    """A half-empty matrix, and labels 0 and 1 that depend on it."""
    X = rng.normal(size=(400, 11)) * (rng.random((400, 11)) < 0.5)
    return X, (X @ rng.normal(size=11) + rng.logistic(size=400) > 0.5).astype(int)


@pytest.fixture
def shop(rng):
    """A table in which paying by card, and a high price, make a return likely."""
    size = 600
    table = pl.DataFrame(
        {
            "pay": rng.choice(["card", "cash", "gift voucher", "crédit"], size),
            "price": rng.integers(1, 5000, size) + 0.25,
            "store": rng.integers(1, 9, size),
            "note": rng.choice(["", "a, b", 'say "hi"'], size),
        }
    )
    odds = 3 * (table["pay"] == "card").to_numpy() + table["price"].to_numpy() / 2000 - 2
    return table.with_columns(y=pl.Series((odds + rng.logistic(size=size) > 0).astype(int)))


@pytest.fixture(scope="session")
def log_loss():
    def mean(p, y):
        return -np.log(np.where(np.asarray(y) > 0, p, 1 - p)).mean()

    return mean


@pytest.fixture
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def run(capsys, in_a_folder):
    def command(*words, status=0):
        capsys.readouterr()
        code = main(list(map(str, words)))
        printed = capsys.readouterr()
        assert code == status, printed.err
        return printed.out if status == 0 else printed.err

    return command


@pytest.fixture
def notes(capsys, in_a_folder):
    def command(*words):
        capsys.readouterr()
        assert main(list(map(str, words))) == 0
        return " ".join(capsys.readouterr().err.split())

    return command


@pytest.fixture
def train(run):
    return lambda *words, model="m": json.loads(run("train", *words, "--model", model, "--json"))
