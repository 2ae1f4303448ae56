"""A dose-response curve: each row's outcome as a smooth function of an action that is a number.

The action is called an amount here, be it a price, a discount or a dose.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, NamedTuple, Self, TypeAlias

import numpy as np
from scipy import special

from prudent.distributions import Distribution, concatenate
from prudent.numerics.arrays import Floats, Ints
from prudent.prediction import Prediction
from prudent.validation.estimates import Z_95

_SCENARIO_LEVELS = (np.arange(50) + 0.5) / 50
_TINY = 1e-12

Link: TypeAlias = Literal["identity", "log", "logit"]


def linked(link: Link, values: Floats) -> Floats:
    if link == "identity":
        return values
    values = np.maximum(values, _TINY)
    return np.log(values) if link == "log" else special.logit(np.minimum(values, 1 - _TINY))


def unlinked(link: Link, values: Floats) -> Floats:
    if link == "identity":
        return values
    return np.exp(values) if link == "log" else special.expit(values)


def link_slope(link: Link, means: Floats) -> Floats:
    """The derivative of the mean with respect to its linked value."""
    if link == "identity":
        return np.ones(means.shape)
    return means if link == "log" else means * (1 - means)


class Curves(NamedTuple):
    """One entry for each row. The first four are on the linked scale of the amount.

    Attributes
    ----------
    usual, spread : the mean and standard deviation of the amounts that such rows were given
    low, high : the range of those amounts
    level, slope : the linked mean outcome at the usual amount, and its derivative there
    slope_error : the standard error of that slope
    origin : the part of the outcome that no amount moves, which is a time already survived
    """

    usual: Floats
    spread: Floats
    low: Floats
    high: Floats
    level: Floats
    slope: Floats
    slope_error: Floats
    origin: Floats


class Refit(NamedTuple):
    """What the curve's own regression, with its fixed effects, says of each row that it saw.

    Attributes
    ----------
    offsets : the part of the linked amount that it left unexplained
    shifts : its linked mean outcome, less the forecast's
    leverage : the share of the row's own noise that is in its shift
    """

    offsets: Floats
    shifts: Floats
    leverage: Floats

    def take(self, rows: Ints) -> "Refit":
        return Refit(*(each[rows] for each in self))


@dataclass(frozen=True)
class Form:
    """What all the rows' curves share. Each is a parabola between the two linked scales.

    Attributes
    ----------
    slope_error : the standard error of the rows' average slope
    bend, bend_error : the second derivative, and its standard error
    direction : -1 if no curve may rise, 1 if none may fall, and otherwise 0
    binary : whether every outcome is 0 or 1
    """

    action: str
    amount_link: Link
    link: Link
    binary: bool
    direction: int
    slope_error: float = 0.0
    bend: float = 0.0
    bend_error: float = 0.0

    def slopes(self, slope: Floats, offsets: Floats | float) -> Floats:
        """The derivative at these offsets from the usual amount."""
        free = slope + self.bend * offsets
        return np.where(free * self.direction < 0, 0, free)

    def rise(self, slope: Floats, offsets: Floats) -> Floats:
        """The integral of those derivatives, from the usual amount."""
        start = self.slopes(slope, 0)
        if not self.bend:
            return start * offsets
        return (self.slopes(slope, offsets) ** 2 - start**2) / (2 * self.bend)


@dataclass(frozen=True, kw_only=True)
class Response(Prediction):
    """A prediction at any amount. Its one marginal is at the amounts `given`.

    Attributes
    ----------
    base : each row's distribution at its usual amount
    with_mean : gives a distribution like another, with these means
    given : the amount that each row got; NaN if it is not known, and the usual one stands in
    categories : the rows' levels, shaped (rows, categories)
    refit : None unless the curve was learnt from these rows
    """

    form: Form
    curves: Curves
    base: Distribution
    with_mean: Callable[[Distribution, Floats], Distribution]
    given: Floats
    categories: Floats
    refit: Refit | None = None

    def take(self, rows: Ints) -> Self:
        return replace(
            self,
            marginals={None: self.reference[rows]},
            copula=None,
            curves=Curves(*(each[rows] for each in self.curves)),
            base=self.base[rows],
            given=self.given[rows],
            categories=self.categories[rows],
            refit=self.refit and self.refit.take(rows),
        )

    def followed_by(self, others: Sequence[Self]) -> Self:
        parts = [self, *others]
        refits = [part.refit for part in parts if part.refit]
        return replace(
            self,
            marginals={None: concatenate(part.reference for part in parts)},
            copula=None,
            curves=Curves(*np.hstack([part.curves for part in parts])),
            base=concatenate(part.base for part in parts),
            given=np.concatenate([part.given for part in parts]),
            categories=np.concatenate([part.categories for part in parts]),
            refit=Refit(*np.hstack(refits)) if len(refits) == len(parts) else None,
        )

    def adjusted(self, level: Floats | float = 0.0, slope: float = 0.0) -> Self:
        """With these added to every curve. Its marginal stays as it was."""
        curves = self.curves
        moved = curves._replace(level=curves.level + level, slope=curves.slope + slope)
        return replace(self, curves=moved)

    def amounts(self, positions: Floats) -> Floats:
        """From the linked scale."""
        return unlinked(self.form.amount_link, positions)

    def offsets(self, amounts: Floats) -> Floats:
        return linked(self.form.amount_link, amounts) - self.curves.usual

    def mean(self, amounts: Floats) -> Floats:
        """The mean outcome, at amounts whose last axis is the rows."""
        rise = self.form.rise(self.curves.slope, self.offsets(amounts))
        return self.curves.origin + unlinked(self.form.link, self.curves.level + rise)

    def at(self, amounts: Floats) -> Distribution:
        """Each row's distribution, had it been given this amount."""
        return self.with_mean(self.base, self.mean(amounts)).with_reasons_of(self.base)

    def scenarios(self, amounts: Floats) -> Floats:
        """Equally likely outcomes, shaped (scenarios, rows), which are far quicker than `at`."""
        mean = self.mean(amounts)
        if self.form.binary:
            return 1.0 * (_SCENARIO_LEVELS[:, None] < mean)
        return self.moved(self._quantiles, self._quantiles.mean(axis=0), mean)

    def moved(self, outcomes: Floats, before: Floats, after: Floats) -> Floats:
        """Outcomes whose mean was `before`, shifted or scaled to the mean `after`."""
        if self.form.link == "identity":
            return outcomes + after - before
        origin = self.curves.origin
        ratios = (outcomes - origin) / np.maximum(before - origin, _TINY)
        return origin + np.where(before > origin, ratios, 1) * (after - origin)

    def elasticities(self, amounts: Floats, of_average: bool = False) -> Floats:
        """d log(mean outcome) / d log(amount), then the ends of its 95% interval: (3, rows).

        `of_average` leaves out each row's own error, for the interval of the rows' mean.
        """
        form, curves, offsets = self.form, self.curves, self.offsets(amounts)
        slope, mean = form.slopes(curves.slope, offsets), self.mean(amounts)
        error = form.slope_error if of_average else curves.slope_error
        reach = Z_95 * np.hypot(error, form.bend_error * offsets)
        ends = np.array([slope - reach, slope + reach])
        ends = np.where(ends * form.direction < 0, 0, ends)
        with np.errstate(divide="ignore", invalid="ignore"):
            scale = link_slope(form.link, mean - curves.origin) / mean * amounts
            scale /= link_slope(form.amount_link, amounts)
        return np.vstack([slope * scale, np.sort(ends * scale, axis=0)])

    @cached_property
    def _quantiles(self) -> Floats:
        return self.base.quantiles(_SCENARIO_LEVELS).T
