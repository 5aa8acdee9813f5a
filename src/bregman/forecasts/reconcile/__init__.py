"""Forecasts that add up. ``stage`` projects each round's, by ``projection``, in the ``geometry`` of their errors.

The modules import SciPy, so they are imported only where there is a hierarchy.
"""
