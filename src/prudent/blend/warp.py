"""Output warping: a Box–Cox or logit transform of the target, and its inverse."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, Self, TypeAlias

import numpy as np
from scipy.special import expit, logit

from prudent.features.coded import Coded
from prudent.features.expansion import Expansion
from prudent.models.scaling import Scaling
from prudent.numerics.arrays import Floats
from prudent.outcomes import NUMBERS

Kind: TypeAlias = Literal["none", "root", "log", "logit"]

# Each kind's function, its inverse, and its slope.
_FUNCTIONS: dict[Kind, tuple[Callable[[Floats], Floats], ...]] = {
    "none": (np.positive, np.positive, np.ones_like),
    "root": (np.sqrt, np.square, lambda y: 0.5 / np.sqrt(y)),
    "log": (np.log, np.exp, np.reciprocal),
    "logit": (logit, expit, lambda y: 1 / (y * (1 - y))),
}
_SAMPLE_ROWS = 2000
# A warp must gain this many nats a row: CRPS and most costs are counted in the target's own units.
_MIN_GAIN = 0.02


@dataclass(frozen=True)
class Warp:
    """An increasing function of the target plus `shift`, exact from `low` to `high`.

    Beyond those, the inverse is linear or, where there is a bound, approaches it hyperbolically.
    So impossible values get no mass, and a heavy tail under a log keeps a finite mean.
    """

    kind: Kind
    shift: float
    low: float
    high: float
    lower: float
    upper: float

    @classmethod
    def of(cls, kind: Kind, outcome: str, y: Floats) -> Self:
        lower, upper = NUMBERS[outcome].bounds
        if outcome == "real":
            return cls(kind, 0.0, float(y.min()), float(y.max()), lower, upper)
        if NUMBERS[outcome].whole:
            # Counts are rounded afterwards, and everything below zero with them.
            return cls(kind, float(kind != "none"), -0.5, 1.5 * float(y.max()), -np.inf, upper)
        low = y[y > 0].min(initial=min(upper, y.max() or 1)) / 4
        high = 1.5 * y.max() if np.isinf(upper) else 1 - (1 - y[y < 1].max(initial=low)) / 4
        return cls(kind, 0.0, float(low), float(high), lower, upper)

    @classmethod
    def choose(cls, outcome: str, coded: Coded, y: Floats) -> Self:
        """The warp under which ridge regression has the best leave-one-out log score."""
        from sklearn.linear_model import RidgeCV

        kinds: list[Kind] = ["logit"] if outcome == "proportion" else ["root", "log"]
        warps = [cls.of(kind, outcome, y) for kind in ["none", *kinds]]
        if outcome == "real" or len(y) < 8:
            return warps[0]
        rows = np.random.default_rng(0).permutation(len(y))[:_SAMPLE_ROWS]
        coded, ones = coded[rows], np.ones(len(rows))
        # One outlier must not decide the choice.
        y = np.clip(y[rows], *np.sort(y[rows])[[1, -2]])
        matrix = Expansion.learn(coded, ones, "filled").expand(coded)
        targets = np.column_stack([warp(y) for warp in warps])
        ridge = RidgeCV(np.logspace(-1, 4, 6), store_cv_results=True)
        ridge.fit(Scaling.of(matrix, ones)(matrix), targets)
        errors = np.sqrt(ridge.cv_results_).mean(axis=0).min(axis=1)
        losses = np.log(errors + 1e-300) - [np.log(warp.slope(y)).mean() for warp in warps]
        losses[0] -= _MIN_GAIN + 1 / len(y)
        return warps[int(losses.argmin())]

    def __call__(self, y: Floats) -> Floats:
        inside = y if self.kind == "none" else np.clip(y, self.low, self.high)
        return _FUNCTIONS[self.kind][0](inside + self.shift)

    def back(self, warped: Floats) -> Floats:
        edges = np.array([self.low, self.high])
        (first, last), slopes = self(edges), self.slope(edges)
        y = _FUNCTIONS[self.kind][1](np.clip(warped, first, last)) - self.shift
        below, above = warped < first, warped > last
        y[below] = _extended(self.low, self.lower, (warped[below] - first) / slopes[0])
        y[above] = _extended(self.high, self.upper, (warped[above] - last) / slopes[1])
        return y

    def slope(self, y: Floats) -> Floats:
        return _FUNCTIONS[self.kind][2](np.clip(y, self.low, self.high) + self.shift)


def _extended(edge: float, bound: float, steps: Floats) -> Floats:
    if np.isinf(bound):
        return edge + steps
    room = bound - edge
    return bound - room / (1 + steps / room)
