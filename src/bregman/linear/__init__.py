"""Sparse linear models, learnt from streams.

One row travels through three packages:

1. ``readers`` cuts a file's text into tokens, each a feature's name and value.
2. ``features`` does the same for arrays, frames and dicts. It hashes tokens, pairs them and notes their names,
   which gives `rows.SparseRows`: the slots of the weight table that each row touches, and their values.
3. ``rules`` scores each row and learns from it, by FTRL-Proximal at one rate or at a mixture of rates.

`state.ModelState` holds the weights of each class, and `model.LinearModel` is the public class around it.
"""
