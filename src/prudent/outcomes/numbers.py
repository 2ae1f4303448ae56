"""Numeric outcomes, each with its support."""

from collections.abc import Sequence
from functools import partial
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from prudent.distributions import Distribution, QuantileTable, Rounded
from prudent.distributions.lifetime import Lifetime
from prudent.errors import PrudentError, TableError, suggest
from prudent.numerics.arrays import Bools, Floats, Labels
from prudent.outcomes.base import MARGINAL, Outcome
from prudent.tables import Column
from prudent.tables.column import as_numbers
from prudent.tables.words import locate
from prudent.validation.scores import crps, numeric_outcome, pinball

_BASELINE_LEVELS = (np.arange(200) + 0.5) / 200
# Enough rows fill the gaps between any prices, but do not narrow their spread.
_WIDEST_COUNTS = 1000
# A bound is an atom once this share of the rows, plus two, lie exactly on it.
_ATOM_SHARE = 0.025


class Number(Outcome):
    """Any real number. A subclass narrows the support, and says when a target looks like it."""

    name: ClassVar[str] = "real"
    words: ClassVar[str] = "a number"
    bounds: ClassVar[tuple[float, float]] = (-np.inf, np.inf)
    whole: ClassVar[bool] = False

    scores: ClassVar = {
        "CRPS": crps,
        **{f"pinball loss at {level}": partial(pinball, level=level) for level in (0.1, 0.5, 0.9)},
    }
    main_score = "crps"
    point_name = "mean forecast"

    def detects(self, y: Floats) -> bool:
        """Whether a target that no earlier kind in `NUMBERS` detects is of this kind."""
        return bool(y.min() < 0)

    def impossible(self, y: Floats) -> Bools:
        return (y < self.bounds[0]) | (y > self.bounds[1]) | (self.whole & (y % 1 != 0))

    def atoms(self, y: Floats) -> Floats:
        """The bounds that the target lies on so often that each needs a probability of its own."""
        found = self._atoms(y)
        # What is left must still vary, to be modelled as an amount.
        return np.array(found if len(np.unique(y[~np.isin(y, found)])) > 1 else [])

    def _atoms(self, y: Floats) -> list[float]:
        return []

    def distribution(self, levels: Floats, quantiles: Floats) -> Distribution:
        """The distribution on this support that has these quantiles, shaped (rows, levels)."""
        values = np.maximum.accumulate(np.clip(quantiles, *self.bounds), axis=1)
        table = QuantileTable(levels, values, *self.bounds)
        return Rounded(table) if self.whole else table

    def describe(self) -> str:
        return self.words

    def column(self, name: str) -> Column:
        return Column(name, "number")

    def training_target(self, cells: pd.Series) -> pd.Series:
        if cells.dtype.kind == "m":
            return cells  # The fit turns it into days, and says so.
        values = as_numbers(cells)
        if not (finite := np.isfinite(values)).all():
            raise TableError(
                f"{locate(cells, int(finite.argmin()))}: the target must be a finite number. Mend "
                "the value, or empty the cell to leave the row out."
            )
        return pd.Series(values, cells.index, name=cells.name)

    def match(self, y: Any) -> tuple[Labels, Bools]:
        values = numeric_outcome(y, gaps=True)
        return values, ~np.isnan(values)

    def point(self, belief: Distribution) -> Labels:
        return belief.mean()

    def residuals(self, belief: Distribution, y: Labels) -> tuple[Floats, Floats]:
        return (y - belief.mean())[:, None], belief.var()[:, None]

    def baseline(self, belief: Any, y: Labels, weights: Floats) -> tuple[Distribution, str]:
        knots = np.quantile(y, _BASELINE_LEVELS, weights=weights, method="inverted_cdf")
        return QuantileTable(_BASELINE_LEVELS, knots, y.min(), y.max()), MARGINAL

    def columns(
        self,
        belief: Distribution,
        interval: float,
        quantiles: Sequence[float],
        above: Sequence[float],
    ) -> dict[str, Labels]:
        tail = (1 - interval) / 2
        median, lower, upper, *rest = belief.quantiles([0.5, tail, 1 - tail, *quantiles]).T
        columns = {"mean": np.array(belief.mean()), "median": median, "std": np.array(belief.std())}
        columns |= {"lower": lower, "upper": upper}
        columns |= {f"q_{level:.15g}": q for level, q in zip(quantiles, rest, strict=True)}
        if isinstance(belief, Lifetime):
            columns["p_tail"] = belief.tail_probability()
        return columns | {f"p_above_{value:.15g}": belief.sf(value) for value in above}


class Positive(Number):
    name, words, bounds = "positive", "a positive number", (0.0, np.inf)

    def detects(self, y: Floats) -> bool:
        return True


class Count(Positive):
    name, words, whole = "count", "a count", True

    def detects(self, y: Floats) -> bool:
        """Whole numbers that lie close together, as prices in whole dollars do not."""
        if (y % 1).any() or y.max() > 2**31:
            return False
        values = np.unique(y)
        gaps, spread = np.diff(values), np.ptp(np.quantile(values, [0.25, 0.75]))
        close = len(gaps) and gaps.min() == 1 and np.median(gaps) <= 2
        return bool(close and spread <= _WIDEST_COUNTS)


class Proportion(Number):
    name, words, bounds = "proportion", "a proportion", (0.0, 1.0)

    def detects(self, y: Floats) -> bool:
        return bool(y.max() <= 1)

    def _atoms(self, y: Floats) -> list[float]:
        return [end for end in self.bounds if _is_atom(end, y)]


class ZeroInflated(Positive):
    name, words = "zero-inflated", "an amount that is often zero"

    def detects(self, y: Floats) -> bool:
        return _is_atom(0.0, y)

    def _atoms(self, y: Floats) -> list[float]:
        return [0.0] if (y == 0).any() else []


class Ordered(Number):
    """Only the values seen are possible. It is never detected, as new rows may bring others."""

    name, words = "ordered", "ordered levels"

    def detects(self, y: Floats) -> bool:
        return False


_KINDS = Ordered, Number, Count, Proportion, ZeroInflated, Positive
NUMBERS = {kind.name: kind() for kind in _KINDS}
"""Each kind of number by name, in the order in which they are detected."""


def number_outcome(name: str, y: Floats) -> Number:
    """The kind of this name, checked against the target; for "auto", the kind detected."""
    if not isinstance(name, str):
        raise PrudentError(
            f"outcome, the first argument, is a kind of number such as 'count', not {name!r}. To "
            "choose the models, write Regressor(members=[...])."
        )
    if name == "auto":
        return next(kind for kind in NUMBERS.values() if kind.detects(y))
    if name not in NUMBERS:
        raise PrudentError(f"There is no outcome {name!r}. {suggest(name, ['auto', *NUMBERS])}")
    if (impossible := NUMBERS[name].impossible(y)).any():
        raise PrudentError(
            f"The target holds {y[impossible][0]:g}, which the outcome {name!r} rules out. "
            "Mend the value, or choose the outcome 'real'."
        )
    return NUMBERS[name]


def _is_atom(value: float, y: Floats) -> bool:
    return bool((y == value).sum() >= 2 + _ATOM_SHARE * len(y))
