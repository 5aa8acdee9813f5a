"""Sparse linear models, learnt from streams.

Every input becomes `rows.Rows`: for each row, the slots of the weight table that it touches and their
values. Arrays are nearly that already (``arrays``). Frames (``frames``) and files (``formats``) are first
cut into `tokens.Tokens`, which `features.Features` hashes, pairs and names. A `scorer.Scorer` runs one of
two loops over rows (``textbook`` or ``mixture``), and `model.LinearModel` has a scorer for each output.
"""
