"""How a run did: ``totals`` passes over its rows once, ``gain`` says how sure a difference is."""

from bregman.forecasts.scoring.evaluation import Evaluation

__all__ = ["Evaluation"]
