"""The best mix on a simplex for many blocks of rows at once, with one compiled loop for each kind of loss.

A loop leaves NaN for any block whose answer it cannot check, and ``hindsight.best_mixes`` solves those in Python.
"""
