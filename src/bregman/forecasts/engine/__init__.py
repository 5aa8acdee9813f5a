"""The engine behind "auto" and "pooled". Start with ``rounds``, which predicts a row and learns from an outcome."""
