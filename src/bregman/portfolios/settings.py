"""A portfolio's options, checked."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from bregman import checks, frozen
from bregman.domains import Simplex
from bregman.errors import IncompatibleError, InputError
from bregman.learners import Bandit, Learner
from bregman.portfolios import methods
from bregman.rates import Rate, checked_rate
from bregman.tables.columns import fold


class PortfolioSettings(NamedTuple):
    """The options. For a caller's own learner, ``method`` is how it prints.

    ``time`` and ``date_format`` are as last given: they describe a table, so they may change.
    """

    method: str
    rate: Rate | float | None
    fee: float
    relatives: bool
    min_weight: float
    max_weight: float
    time: str | None = None
    date_format: str | None = None
    assets: tuple[str, ...] | None = None
    hold_gaps: bool | None = None
    band: float = 0.0

    @classmethod
    def checked(
        cls, method: object, rate: object, fee: float, relatives: bool, min_weight: float, max_weight: float
    ) -> "PortfolioSettings":
        fee = checks.positive(fee, "fee", or_zero=True)
        if fee >= 1:
            raise InputError(
                f"fee is a share of each trade, such as 0.001 for 0.1%, and {fee:g} is not below 1."
            )
        limits = (
            checks.positive(min_weight, "min_weight", or_zero=True),
            checks.positive(max_weight, "max_weight"),
        )
        if limits[1] > 1:
            raise InputError(f"max_weight is a share of wealth, such as 0.2 for 20%, not {max_weight!r}.")
        if isinstance(method, Learner):
            if not method.domain.sums_to_one:
                raise IncompatibleError(
                    f"A portfolio needs a learner on a Simplex or on a part of one, not on {method.domain}."
                )
            if isinstance(method, Bandit):
                raise IncompatibleError("A Bandit picks one arm and cannot hold a mix. Use OMD or FTRL.")
            if rate is not None or limits != (0, 1):
                raise IncompatibleError("A learner has its own rate and limits. Set them where it is built.")
            return cls(repr(method), None, fee, bool(relatives), *limits)
        name = checks.choice(method, "method", methods.NAMES)
        if rate is not None and name not in ("eg", "ogd"):
            raise IncompatibleError(f"The method {name!r} has no rate. Leave it out, or use 'eg' or 'ogd'.")
        default = methods.EG_RATE if name == "eg" else None
        return cls(name, default if rate is None else checked_rate(rate), fee, bool(relatives), *limits)

    def trading(self, hold_gaps: bool | None, band: float) -> "PortfolioSettings":
        """These settings, with the two that say when to trade."""
        if (band := checks.positive(band, "band", or_zero=True)) >= 1:
            raise InputError(f"band is a share of wealth, such as 0.05 for 5%, and {band:g} is not below 1.")
        return self._replace(hold_gaps=None if hold_gaps is None else bool(hold_gaps), band=band)

    def holding(self, assets: Sequence[str] | str | None) -> "PortfolioSettings":
        """These settings, with the assets that the user has named."""
        if assets is None:
            return self
        names = tuple(map(str, [assets] if isinstance(assets, str) else assets))
        if not names or len(set(map(fold, names))) < len(names):
            raise InputError(
                f"assets (--asset) must name each asset once, and at least one; got {list(names)}."
            )
        return self._replace(assets=names)

    def reading(self, time: str | None, date_format: str | None) -> "PortfolioSettings":
        """These settings, with those of the two that are given."""
        return self._replace(
            time=self.time if time is None else time, date_format=date_format or self.date_format
        )

    def learner(self, assets: int) -> Learner:
        """A fresh learner for a named method."""
        if not self.min_weight * assets - 1e-15 <= 1 <= self.max_weight * assets + 1e-15:
            raise InputError(
                f"The weights of {assets} assets cannot sum to 1 with min_weight {self.min_weight:g} and "
                f"max_weight {self.max_weight:g}. The limits must allow 1/{assets}."
            )
        domain = Simplex(assets, lower=self.min_weight, upper=self.max_weight)
        return methods.build(self.method, self.rate, domain)

    def plain(self) -> dict[str, Any]:
        """The values to save."""
        return {name: frozen.to_plain(value) for name, value in self._asdict().items()}

    @classmethod
    def from_plain(cls, saved: dict[str, Any]) -> "PortfolioSettings":
        """The inverse of ``plain``."""
        settings = cls(**{name: frozen.from_plain(value) for name, value in saved.items()})
        return settings.holding(settings.assets)
