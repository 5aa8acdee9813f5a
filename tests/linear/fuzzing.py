"""Feeds damaged files to the parsers, and prints a digest of what comes out.

With Numba off, a read outside any buffer raises. The compiled code must then give the same digest.
"""

import hashlib
import logging
import random
import sys
from pathlib import Path

import numpy as np

from bregman.errors import BregmanError
from bregman.linear.features.reserved import ReservedColumn
from bregman.linear.readers.blocks import ReadOptions
from bregman.linear.readers.reading import ExampleReader
from bregman.linear.settings import ModelSettings
from bregman.linear.state import ModelState

SEEDS = {
    "csv": b'y,a,b,w\n1,2.5,x,1\n0,-3e2,"p,""q""\nr",2\r\n1,,17.0,0.5\n\n0,"1,250.5",NA,1\n'
    b"0,1,2024-01-31T00:00:00.50+01:00,1\n1,2,True,1\n'+1,'-,'-2.5x ,1\n1,4,z,3",
    "libsvm": b"# top\n1 qid:3 2:7 1:.5e-3 4294967301:1 # c\n\n-1\n+1 0:nan 3:-2\r\n7:1",
    "vw": b"1 2 0.5 'tag |a:2 x:3 y 12 |b :1 :2\n-1 t| p q:nan |\n\n u|a x\r\n1 |a:.5 longer_than_eight:1e3"
    b" |b c d 7 e f longer_than_eight g:word h",
}
PIECES = [bytes([b]) for b in b"\0\t\n\r \"#',-.0159:;e|\x7f"]
PIECES += [b"\xc3\xa9", b"9" * 25, b"e999", b"e-999", b"inf", b"x" * 70, b'""', b"|" * 9, b" 1" * 9, b"true"]


def damaged(text, rng):
    for _ in range(rng.randint(1, 5)):
        at, kind = rng.randrange(len(text) + 1), rng.random()
        if kind < 0.9:
            text = text[:at] + rng.choice([*PIECES, b""]) + text[at + rng.randint(0, 2) :]
        else:
            text = text[:at] if kind < 0.95 else text + text[at:]
    return text


def digest(folder, cases):
    """How many files gave rows, and a checksum of all rows and errors."""
    rng, checksum, read = random.Random(6), hashlib.sha256(), 0
    for case in range(cases):
        form = list(SEEDS)[case % 3]
        path = Path(folder) / f"fuzz.{form}"
        path.write_bytes(damaged(SEEDS[form], rng))
        pairs = form != "libsvm" and rng.random() < 0.5
        state = ModelState(
            ModelSettings(rng.choice(["logistic", "squared"]), rate=0.1, bits=6, interactions=pairs)
        )
        weight = ReservedColumn("w", "--weight") if form == "csv" else None
        request = ReadOptions(ReservedColumn("y", "--target"), weight, skip_bad=rng.random() < 0.8)
        try:
            for batch in ExampleReader(state, request).batches([str(path)]):
                assert ((batch.rows.slots >= 0) & (batch.rows.slots < len(state.scorers[0].table))).all()
                for array in (*batch.rows, batch.targets, batch.weights):
                    assert np.isfinite(array).all()
                    checksum.update(array.tobytes())
            read += 1
        except BregmanError as error:
            checksum.update(ascii(error).encode())
    return f"{read} {checksum.hexdigest()}"


if __name__ == "__main__":
    logging.disable()
    print(digest(sys.argv[1], int(sys.argv[2])))
