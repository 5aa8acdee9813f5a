import itertools
import os
import runpy
import subprocess
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

from bregman.linear.features import roles
from bregman.linear.features.reserved import ReservedColumn
from bregman.linear.features.tokens import make_tokens, spellings_with, trimmed
from bregman.linear.readers import delimited, escapes, sparse
from bregman.linear.readers.blocks import ReadOptions
from bregman.linear.readers.reading import ExampleReader
from bregman.linear.settings import ModelSettings
from bregman.linear.state import ModelState
from bregman.tables.cells import unescape


def read(path, **request):
    """Each row as (target, weight, offset, {slot: value})."""
    rows = []
    for batch in ExampleReader(
        ModelState(ModelSettings("squared")), ReadOptions(ReservedColumn("y", "--target"), **request)
    ).batches([str(path)]):
        starts, slots, values = batch.rows
        for t in range(batch.rows.size):
            span = slice(starts[t], starts[t + 1])
            found = dict(zip(slots[span].tolist(), values[span].tolist(), strict=True))
            rows.append(
                (batch.targets[t], batch.weights[t], 0 if batch.offsets is None else batch.offsets[t], found)
            )
    return rows


@pytest.mark.parametrize(
    "name", ["houses", "0080", "multi_namespace", "labeled-unlabeled-mix", "audit", "namespace-scales"]
)
def test_the_features_are_vowpal_wabbits(streams, name):
    import vowpalwabbit

    path = streams / "vw-syntax" / f"{name}.vw"
    peer = vowpalwabbit.Workspace("--quiet --noconstant -b 20")
    batches = ExampleReader(ModelState(ModelSettings()), ReadOptions()).batches([str(path)])
    tags = [tag for batch in batches for tag in batch.tags]
    for line, tag, (target, weight, offset, found) in zip(
        path.read_text().splitlines(), tags, read(path), strict=True
    ):
        example, expected = peer.example(line), Counter()
        for index, value in example.iter_features():
            expected[index % 2**20] += value
        assert found == pytest.approx(expected)
        assert tag == example.get_tag()
        label = example.get_label()
        if weight:
            assert (target, weight, offset) == (label.label, label.weight, label.initial)
        else:
            assert label.label > 1e38
    peer.finish()


def test_names_of_any_length_have_their_keys_in_runs_of_any_length(tmp_path, rng):
    from sklearn.utils import murmurhash3_32

    seed, lines, expected = murmurhash3_32("f", positive=True), [], []
    for count in [*range(40), 64, 65, 3000]:
        names = ["".join(rng.choice(list("0123456789aé"), size)) for size in rng.geometric(0.2, count)]
        # Indices that would wrap round the table have a rule of their own.
        names = [name[:5] if name.isdecimal() else name for name in names]
        keys = [seed + int(n) if n.isdecimal() else murmurhash3_32(n, seed, positive=True) for n in names]
        lines.append(
            "1 |f " + "".join(name + rng.choice([" "] * 30 + ["  ", "\t", ":1 ", "|f "]) for name in names)
        )
        expected.append(Counter(key % 2**20 for key in keys))
    (tmp_path / "a.vw").write_text("\n".join(lines), encoding="utf-8")
    assert [row[3] for row in read(tmp_path / "a.vw")] == expected


def test_libsvm_as_it_is_found(tmp_path):
    path = tmp_path / "rows.txt"
    path.write_bytes(
        b"# made by hand\n\n+1 qid:4 9:1 2:7 # 3:3\r\n-1\n0.5\t0:1 2:3 2:4 8:nan \n1 4294967301:2 5:1"
    )
    first, empty, repeated, wide = read(path)
    assert (first, empty, repeated) == ((1, 1, 0, {9: 1, 2: 7}), (-1, 1, 0, {}), (0.5, 1, 0, {0: 1, 2: 7}))
    assert wide[3].pop(5) == 1
    assert list(wide[3].values()) == [2]


def test_numbers_are_read_as_python_reads_them(tmp_path, rng):
    values = (rng.normal(size=600) * 10.0 ** rng.integers(-300, 290, 600)).tolist()
    short = [f"{value:.9f}" for value in rng.normal(size=300)] + [".5", "5.", "+1E+3", "-2e-3", "0012"]
    long = [*map(repr, values), "1" * 40, "0." + "0" * 30 + "123456789" * 3, "1e-310"]
    path = tmp_path / "numbers.libsvm"
    path.write_text("".join(f"1 1:{text}\n" for text in short + long))
    found = [row[3][1] for row in read(path)]
    assert found[: len(short)] == list(map(float, short))
    assert_allclose(found[len(short) :], list(map(float, long)), rtol=5e-16, atol=1e-323)


def test_a_quoted_cell_may_span_blocks(tmp_path, monkeypatch):
    path = tmp_path / "notes.csv"
    path.write_text(
        "y,note,late\n" + "".join(f'{i},"a\n""{i % 7}""\n\nb",{i if i > 6000 else ""}\n' for i in range(9000))
    )
    expected = read(path)
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 1000)
    assert read(path) == expected
    assert [row[0] for row in expected] == list(range(9000))
    assert len({slot for row in expected for slot in row[3]}) == 8
    assert sorted(expected[-1][3].values()) == [1, 8999]


@pytest.mark.parametrize(
    ("text", "form"),
    [
        (b"1 |a x\n", "vw"),
        (b"-1 2 tag|a x:1\n", "vw"),
        (b"| a b\n", "vw"),
        (b" u/2| a b\n1 v| c\n", "vw"),
        (b"# c\n1\n-1 qid:2 3:1\n", "libsvm"),
        (b"3:1 4:2\n", "libsvm"),
        (b"y|a|b\n1|2|3\n", None),
        (b"y | a | b\n1 | 2 | 3\n", None),
        (b"Export 12:30\ny,a\n1,2\n", None),
        (b"y,time\n1,12:30\n", None),
    ],
)
def test_the_content_tells_the_format(text, form):
    assert sparse.guess_format(text) == form


@pytest.mark.parametrize(
    ("cells", "role"),
    [
        (["1", "2.5", "NA", "1,000"], roles.NUMBER),
        (["True", "false"], roles.NUMBER),
        (["1", "2", "oops"], roles.NUMBER),
        (["02134", "10001"], roles.CATEGORY),
        (["68fd1e64", "12345678", "1234e567", "ab12cd34"], roles.CATEGORY),
        (["", "?"], roles.UNDECIDED),
    ],
)
def test_what_a_column_holds(cells, role):
    assert roles.role_of("a", cells) == role


@pytest.mark.slow
def test_damaged_files_give_an_error_or_a_result_and_stay_in_bounds(tmp_path):
    script, cases = Path(__file__).with_name("fuzzing.py"), 450
    command = [sys.executable, script, tmp_path, str(cases)]
    checked = subprocess.run(
        command, env=os.environ | {"NUMBA_DISABLE_JIT": "1"}, capture_output=True, text=True
    )
    assert checked.returncode == 0, checked.stderr
    assert runpy.run_path(str(script))["digest"](tmp_path, cases) == checked.stdout.strip()
    assert 0.5 < int(checked.stdout.split()[0]) / cases < 0.95


def test_scikit_learn_reads_the_same_matrix(streams, a9a):
    rows = read(streams / "a9a.libsvm.gz")
    assert np.array_equal([row[0] for row in rows], a9a[1])
    assert np.array_equal([slot for row in rows for slot in row[3]], a9a[0].indices)


@pytest.mark.parametrize("delimiter", [";", "\t"])
def test_a_category_has_the_documented_key_however_it_is_quoted(tmp_path, delimiter):
    from sklearn.utils import murmurhash3_32

    cut = {"17.0": "17", "17,00": "17", "-3.00": "-3", "0.0": "0", "True": "1", "FALSE": "0"}
    cut |= {
        "Zu\u0308rich": "Z\u00fcrich",
        "\u00a0New \u2009York\u200b": "New York",
        "a" * 40 + "  b": "a" * 40 + " b",
    }
    cut |= {
        "2020-01-30 00:00:00": "2020-01-30",
        "2020-01-30T00:00:00.000": "2020-01-30",
        "2020-01-30T10:00:00.000000": "2020-01-30 10:00:00",
        "2020-01-30 00:00:00.010": "2020-01-30 00:00:00.01",
        "2020-01-30 00:00:00.0-05:00": "2020-01-30 00:00:00-0500",
        "2020-01-30T00:00:00.123456+0100": "2020-01-30 00:00:00.123456+0100",
        "00:00:00.000": "00:00:00",
        "23:59:50.500": "23:59:50.5",
    }
    whole = [".0", ".00", "10", "100", "a.0", "1.50", "1.000", "1.0.0", "New York", "é"]
    whole += [
        "Truer",
        "Tree",
        "2020-01-30",
        "00:00:00",
        "2020-01-30T00:00:00Z",
        "2020-01-30T00:00",
        "10:20:30.50 s",
    ]
    cells = [*cut, *whole, *("x" * size for size in range(1, 40))]
    rows = [[form.format(cell)] * 2 for cell in cells for form in ("{}", '"{}"', " {} ")]
    path = tmp_path / "codes.csv"
    path.write_text(
        "\n".join(map(delimiter.join, [["y", "a", "b"], *(["1", *row] for row in rows)])), "utf-8"
    )

    def slot(cell, column):
        return murmurhash3_32(cut.get(cell, cell), murmurhash3_32(column, positive=True), True) % 2**20

    expected = [{slot(cell, "a"): 1, slot(cell, "b"): 1} for cell in cells for _ in range(3)]
    assert [row[3] for row in read(path)] == expected


def test_an_apostrophe_is_taken_off_as_in_any_other_table():
    pieces = ["", "'", "-", "=", "+", "@", "＠", "1", ".", "a", "à", " ", "\t", "\u00a0", "\u3000"]
    cells = {"'" + "".join(each) for each in itertools.product(pieces, repeat=3)}
    for cell in [*cells, "'-1.5", "'-1.5.5", "'-1.5 ", "'-1e5", "'-" + "9" * 30, "-1", "a "]:
        text, size = make_tokens([cell.encode(), b"-"], 0, 0, 0).text, len(cell.encode())
        start, end = escapes.unescaped(text, *trimmed(text, 0, size), size)
        assert text[start:end].tobytes().decode() == unescape(cell).strip(" \t"), cell


def test_long_identifiers_stay_on_the_plain_path():
    plain = ["1000009418151094273", "0123456789", "68fd1e64a9", "fd1e64a968", "Exec-managerial"]
    special = ["2024-01-31T00:00:00", "09:30:00.0", "'-Europe-and-Asia", "'-", "FALSE", "n/a"]
    for cell in plain + special:
        assert spellings_with(frozenset(), ".", False).is_special(
            make_tokens([cell.encode()], 0, 0, 0).text, 0, len(cell)
        ) == (cell in special)
