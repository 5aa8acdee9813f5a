"""The method "pooled", in which series and horizons learn from one another.

It is follow-the-regularized-leader on full losses, where the regularizer of a series or a horizon is the loss of
the whole panel. ``engine`` runs the passes: ``screening``, ``sharing``, ``members``, ``sharing`` again, and the mix.
"""
