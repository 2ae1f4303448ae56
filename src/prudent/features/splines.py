"""Natural cubic splines for each column, scaled so that a ridge penalty is a roughness penalty."""

from collections.abc import Sequence
from functools import partial
from typing import Annotated, TypeAlias

import numpy as np

from prudent.features.bases import Basis
from prudent.numerics.arrays import Bools, Floats, Ints, Shape, row_blocks
from prudent.numerics.settings import check_settings, check_whole

_MAX_CURVED_TERMS = 360
_MIN_VALUES_TO_CURVE = 4
_OUTLIER_SPANS = 5  # An outlier lies this many spans beyond the middle 80% of the values.
_MIN_KNOT_GAP = 2e-3  # Of the column's range.
_CONTROL_RISES = np.array([[11, -7, 2], [-7, 20, -7], [2, -7, 11]]) / 6
"""From a cubic's rises over three equal steps to the rises of its Bézier control points."""


Knots: TypeAlias = Annotated[int, partial(check_whole, least=3)]


class SplineBasis(Basis):
    """Natural cubic splines: a linear term and a few curved ones (bends) for each column.

    The first terms are the columns themselves, standardised. The bends that follow have knots at
    quantiles of the distinct values. Independent weights of equal variance on them are a prior on
    the second derivative, so plain ridge gives a penalised spline.
    Every term is linear beyond the outer knots. A column with fewer than four values gets no
    bends. Outliers in training get a linear term of their own, and so cannot flatten the rest.

    Parameters
    ----------
    knots
        The most for one column. Wide tables get fewer, to bound the time of a fit.

    Attributes
    ----------
    owner_ : (terms,)
        The input column that each term is a function of.
    curved_ : (terms,)
        Which terms are bends. Each column's bends together have a mean square of about 1.
    """

    centre_: Annotated[Floats, Shape("inputs")]
    scale_: Annotated[Floats, Shape("inputs")]
    limits_: Annotated[Floats, Shape(2, "inputs")]
    wild_: Annotated[Floats, Shape(2, "inputs")]
    bent_: Annotated[Ints, Shape("bent")]
    knots_: Annotated[Floats, Shape("bent", "knots")]
    mixing_: Annotated[Floats, Shape("bent", "bends", "pieces")]
    used_: Annotated[Bools, Shape("bent", "bends")]

    def __init__(self, knots: Knots = 12) -> None:
        self.knots = knots

    def _learn(self, values: list[Floats]) -> None:
        check_settings(self)
        inliers = [_without_outliers(column) for column in values]
        ends, inlier_ends = (
            np.array([column[[0, -1]] for column in columns]).reshape(-1, 2).T
            for columns in (values, inliers)
        )
        self.wild_ = ends - inlier_ends
        self.limits_ = np.where(self.wild_ != 0, inlier_ends, [[-np.inf], [np.inf]])
        self.centre_ = np.array([column[0] + (column - column[0]).mean() for column in inliers])
        # An infinite scale zeroes a constant column, whose effect nothing could have shown.
        self.scale_ = np.array([(column - column[0]).std() or np.inf for column in inliers])
        self.bent_ = np.flatnonzero([len(column) >= _MIN_VALUES_TO_CURVE for column in inliers])
        bends = int(np.clip(_MAX_CURVED_TERMS // max(len(self.bent_), 1), 1, self.knots - 2))
        self.knots_ = np.zeros((len(self.bent_), bends + 2))
        self.mixing_ = np.zeros((len(self.bent_), bends, bends + 5))
        for slot, column in enumerate(self.bent_):
            standard = (inliers[column] - self.centre_[column]) / self.scale_[column]
            self.knots_[slot], self.mixing_[slot] = _bends(standard, bends + 2)
        self.used_ = np.count_nonzero(self.mixing_, axis=2) > 0

    def check_state(self) -> None:
        if not ((self.bent_ >= 0) & (self.bent_ < len(self.centre_))).all():
            raise ValueError("a spline belongs to a column that is not there")
        if self.mixing_.shape[2] != self.knots_.shape[1] + 3:
            raise ValueError("the splines do not match their knots")

    @property
    def owner_(self) -> Ints:
        linear = np.arange(len(self.centre_)), np.nonzero(self.wild_)[1]
        return np.concatenate([*linear, np.repeat(self.bent_, self.used_.sum(axis=1))])

    @property
    def curved_(self) -> Bools:
        linear = len(self.centre_) + np.count_nonzero(self.wild_)
        return np.arange(linear + self.used_.sum()) >= linear

    def expand(self, X: Floats) -> Floats:
        side, outlying = np.nonzero(self.wild_)
        inputs, linear = X.shape[1], X.shape[1] + len(outlying)
        terms = np.empty((linear + self.used_.sum(), len(X)))
        for rows in row_blocks(len(X), self.knots_.size + inputs, 2**17):
            inliers = np.clip(X[rows], *self.limits_)
            terms[:inputs, rows] = ((inliers - self.centre_) / self.scale_).T
            beyond = (X[rows, outlying] - inliers[:, outlying]) / self.wild_[side, outlying]
            terms[inputs:linear, rows] = np.maximum(beyond, 0).T
            bends = self.mixing_ @ _pieces(terms[self.bent_, rows], self.knots_)
            terms[linear:, rows] = bends[self.used_]
        return terms.T

    def rises(self, column: int) -> Floats:
        """A matrix R such that the curve of weights w never falls in this column if R @ w ≥ 0.

        Between breakpoints the curve is a cubic, which rises if its Bézier control points do.
        """
        limits = self.limits_[:, column]
        breaks = np.unique([self.centre_[column], *limits[np.isfinite(limits)]])
        scale = np.nan_to_num(self.scale_[column], posinf=1.0)
        if column in self.bent_:
            breaks = self.centre_[column] + scale * np.unique(self.knots_[self.bent_ == column])
        beyond = np.maximum(scale, np.abs(self.wild_[:, column]))
        breaks = np.concatenate([[breaks[0] - beyond[0]], breaks, [breaks[-1] + beyond[1]]])
        X = np.tile(self.centre_, (4 * (len(breaks) - 1), 1))
        X[:, column] = np.linspace(breaks[:-1], breaks[1:], 4, axis=1).ravel()
        terms = self.expand(X).reshape(len(breaks) - 1, 4, -1)
        return (_CONTROL_RISES @ np.diff(terms, axis=1)).reshape(-1, terms.shape[2])

    def term_names(self, names: Sequence[str]) -> list[str]:
        outlying = zip(*np.nonzero(self.wild_), strict=True)
        bends = zip(*np.nonzero(self.used_), strict=True)
        return [
            *names,
            *(f"{names[column]} far {('below', 'above')[side]}" for side, column in outlying),
            *(f"{names[self.bent_[slot]]} bend {bend + 1}" for slot, bend in bends),
        ]


def _without_outliers(values: Floats) -> Floats:
    if len(values) < _MIN_VALUES_TO_CURVE:
        return values
    tail = max(1, len(values) // 10)
    low, high = values[tail], values[-1 - tail]
    margin = _OUTLIER_SPANS * (high - low)
    return values[(values >= low - margin) & (values <= high + margin)]


def _pieces(x: Floats, knots: Floats) -> Floats:
    """|x − knot|³ for each knot, the distance beyond the knots, x and 1: (columns, pieces, rows).

    Cubing only x held within the knots keeps a far value from cancelling catastrophically.
    """
    inside = np.clip(x, knots[:, :1], knots[:, -1:])
    pieces = np.empty((len(x), knots.shape[1] + 3, x.shape[1]))
    cubes = pieces[:, :-3]
    np.subtract(inside[:, None], knots[:, :, None], out=cubes)
    np.abs(cubes, out=cubes)
    cubes *= cubes * cubes
    pieces[:, -3], pieces[:, -2], pieces[:, -1] = np.abs(x - inside), x, 1
    return pieces


def _bends(values: Floats, most: int) -> tuple[Floats, Floats]:
    """Knots (most,), and each bend as a sum of pieces (most − 2, most + 3), padded if fewer."""
    knots = _spaced_knots(values, most)
    inner = np.arange(len(knots) - 2)
    gaps = np.diff(knots)
    # A second divided difference of |x − knot|³ has a hat for its second derivative, and turns
    # from slope −1 to slope 1.
    mixing = np.zeros((len(inner), most + 3))
    span = gaps[:-1] + gaps[1:]
    mixing[inner, inner] = 1 / (3 * gaps[:-1] * span)
    mixing[inner, inner + 1] = -1 / (3 * gaps[:-1] * gaps[1:])
    mixing[inner, inner + 2] = 1 / (3 * gaps[1:] * span)
    mixing[:, -3] = 1
    # Curves turn more sharply where values crowd, as the logarithm of a skewed column does.
    mixing /= np.sqrt(span)[:, None]
    knots = np.pad(knots, (0, most - len(knots)), mode="edge")
    pieces = _pieces(values[None], knots[None])[0]
    # The values are standardised, so this removes each bend's least-squares line.
    mixing[:, -2:] -= mixing @ pieces @ pieces[-2:].T / len(values)
    if len(inner):
        mixing /= np.linalg.norm(mixing @ pieces) / np.sqrt(len(values))
    return knots, np.pad(mixing, ((0, most - 2 - len(inner)), (0, 0)))


def _spaced_knots(values: Floats, most: int) -> Floats:
    ranks = np.linspace(0, len(values) - 1, min(most, len(values)))
    closest = _MIN_KNOT_GAP * (values[-1] - values[0])
    knots = [values[0]]
    for knot in np.interp(ranks, np.arange(len(values)), values):
        if knot - knots[-1] > closest and values[-1] - knot > closest:
            knots.append(knot)
    return np.array([*knots, values[-1]])
