"""Text columns, lists of words, and Vowpal Wabbit's string values."""

import gzip
import re
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.utils import murmurhash3_32

import bregman as bg
from bregman.linear.features.words import WORD

FIXTURES = Path(__file__).parents[1] / "fixtures"
SENTENCES = [
    "Not good, NOT good at all!",
    "“Très BIEN” — ПРИВЕТ мир…",
    'line one\nline "two"; snake_case 17.0',
    "好吃。真的 😀 ¿qué?",
    "...",
    None,
]


def words_of(sentence):
    return re.findall(WORD, (sentence or "").lower())


@pytest.mark.parametrize("ngrams", [1, 3])
def test_each_run_of_words_has_the_documented_key_and_its_count(ngrams):
    for sentence in SENTENCES:
        words = words_of(sentence)
        runs = [words[i : i + n] for n in range(1, ngrams + 1) for i in range(len(words) - n + 1)]
        counts = Counter(map(" ".join, runs))
        # One step of the squared loss at a tiny rate leaves each weight in proportion to its value.
        model = bg.LinearModel(loss="squared", rate=1, beta=1e9, intercept=False, text="t", ngrams=ngrams)
        model.learn({"t": [sentence]}, [0.5])
        assert {name: 1e9 * effect for name, effect in model.top_features(99)} == pytest.approx(
            {f"t={run}": count for run, count in counts.items()}
        )
        seed = murmurhash3_32("t", positive=True)
        slots = {murmurhash3_32(run, seed, positive=True) % 2**20 for run in counts}
        assert set(model._state.scorers[0].touched().tolist()) == slots
    assert words_of(SENTENCES[1]) == ["très", "bien", "привет", "мир"]


def test_a_sentence_and_its_list_of_words_give_one_model(train):
    sentences, y = SENTENCES * 4, [0, 1, 1, 0, 1, 0] * 4
    lists = [sentence and words_of(sentence) for sentence in sentences]
    table, listed = (pl.DataFrame({"t": column, "y": y}) for column in (sentences, lists))
    model = bg.LinearModel(text="t", ngrams=2)
    before, expected = model.learn(table, "y"), model.predict(table)
    split = pd.DataFrame({"t": [sentence and sentence.split() for sentence in sentences], "y": y})
    for form in (listed, listed.to_pandas(), listed.to_arrow(), split, listed.to_dicts()):
        assert_array_equal(bg.LinearModel(text="t", ngrams=2).learn(form, "y"), before)
    assert_allclose([model.predict_one({"t": cell}) for cell in lists], expected, rtol=1e-14)
    table.write_csv("a.csv")
    table.write_excel("a.xlsx")
    listed.write_parquet("a.parquet")
    for name in ("a.csv", "a.xlsx", "a.parquet"):
        assert train(name, "--text", "t", "--ngrams", 2, model=name + ".m")["text_columns"] == ["t"]
        assert_array_equal(bg.load(name + ".m").predict(table), expected)


def test_news_as_sentences_is_learnt_as_well_as_by_vowpal_wabbit(streams, log_loss):
    import vowpalwabbit

    lines = [
        line.split()
        for line in gzip.decompress((streams / "rcv1-small.vw.gz").read_bytes()).decode().splitlines()
    ]
    y = [int(line[0]) for line in lines]
    sentences = [" ".join(feature.partition(":")[0] for feature in line[2:]) for line in lines]
    peer, theirs = vowpalwabbit.Workspace("--quiet --loss_function logistic --link logistic"), []
    for label, sentence in zip(y, sentences, strict=True):
        theirs.append(peer.predict(f"| {sentence}"))
        peer.learn(f"{label} | {sentence}")
    peer.finish()
    ours = bg.LinearModel(text="body", classes=[-1, 1]).learn({"body": sentences}, y)
    assert log_loss(ours, y) < 1.02 * log_loss(np.array(theirs), y)


def test_string_values_are_vowpal_wabbits():
    import vowpalwabbit

    peer = vowpalwabbit.Workspace("--quiet --noconstant -b 20")
    for line in ["| city:paris", "|a:2 city:São_Paulo size:3 7:x", "|b url:http://x.org/1 a:-b c:.d e:in"]:
        model = bg.LinearModel(loss="squared", rate=1, beta=1e9, intercept=False)
        model.learn_one(line, 0.5)
        scorer = model._state.scorers[0]
        found = dict(zip(scorer.touched().tolist(), 1e9 * scorer.weights(scorer.touched()), strict=True))
        assert found == pytest.approx({index % 2**20: x for index, x in peer.example(line).iter_features()})
    peer.finish()
    assert "b^url:http://x.org/1" in dict(model.top_features())


@pytest.mark.parametrize(
    "options",
    [
        {"ngrams": 2},
        {"text": "a", "ngrams": 0},
        {"text": "a", "ignore": "a"},
        {"text": "a", "categories": "a"},
    ],
)
def test_bad_text_options_are_refused(options):
    with pytest.raises(bg.BregmanError):
        bg.LinearModel(**options)


def test_models_in_the_second_format_still_predict_the_same():
    model = bg.load(FIXTURES / "linear-model-2-text.bregman")
    assert_allclose(
        model.predict({"review": ["Not good", "good"], "stars": [2, 5]}), [0.040751991, 0.5094324234]
    )
    model = bg.load(FIXTURES / "linear-model-2-namespaces.bregman")
    assert model.predict_one("|user u1 |item city:paris") == pytest.approx(0.9547039154)
    with pytest.raises(bg.BregmanError, match="'item', 'user'"):
        model.coefficients()


def test_a_saved_model_still_knows_its_spellings_of_no_value():
    model = bg.load(FIXTURES / "linear-model-2-missing.bregman")
    table = {"site": ["shop", "ND", None], "price": [5, -999, None]}
    assert_allclose(model.predict(table), [0.9518928244, 0.6995877348, 0.6995877348])
    assert model.__getstate__().header["schema"]["missing"] == ("-999", "nd")
