"""Online portfolios: rebalance each day to the weights of a learner."""

from bregman.portfolios.account import STATE_KIND as STATE_KIND
from bregman.portfolios.account import Portfolio, portfolio
from bregman.portfolios.result import PortfolioResult

__all__ = ["Portfolio", "PortfolioResult", "portfolio"]
