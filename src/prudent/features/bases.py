"""Basis functions, which let a linear model fit a curve."""

from collections import Counter
from collections.abc import Sequence
from functools import cache
from itertools import combinations_with_replacement
from math import comb
from typing import Annotated, Any, Literal, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from prudent.errors import PrudentError
from prudent.numerics.arrays import Floats, Ints, Labels, Shape, Table
from prudent.numerics.settings import check_choice, check_positive, check_whole
from prudent.numerics.sketch import Sketch

MAX_TERMS = 5_000
"""A fit takes memory as the square of the number of terms, and time as the cube."""


class Basis(TransformerMixin, BaseEstimator):
    """A transformer of numeric matrices. None makes a constant column: models have their own.

    A basis learns only from each column's distinct values, so neither weights nor batching
    change it. Subclasses write `_learn`, `expand` and `term_names`.
    """

    n_features_in_: int

    def fit(self, X: Table, y: Any = None) -> Self:
        self.__dict__.pop("feature_names_in_", None)
        return self.fit_sketch(Sketch.of(validate_data(self, X, dtype=float)))

    def fit_sketch(self, sketch: Sketch) -> Self:
        self.n_features_in_ = len(sketch.values)
        self._learn(sketch.values)
        return self

    def transform(self, X: Table) -> Floats:
        check_is_fitted(self)
        return self.expand(validate_data(self, X, dtype=float, reset=False))

    def get_feature_names_out(self, input_features: Sequence[str] | None = None) -> Labels:
        check_is_fitted(self)
        if input_features is None:
            numbered = [f"x{column}" for column in range(self.n_features_in_)]
            input_features = getattr(self, "feature_names_in_", numbered)
        return np.array(self.term_names(list(input_features)), dtype=object)

    def _learn(self, values: list[Floats]) -> None:
        raise NotImplementedError

    def expand(self, X: Floats) -> Floats:
        """`transform` for a float matrix that is already checked: (rows, terms)."""
        raise NotImplementedError

    def term_names(self, names: Sequence[str]) -> list[str]:
        raise NotImplementedError


class PolynomialBasis(Basis):
    """Every product of the columns up to a total degree, lowest degree first.

    Parameters
    ----------
    order
        The highest total degree.
    kind
        ``"power"`` gives x, x², …. ``"legendre"`` gives Legendre polynomials over each column's
        range, which span the same functions and stay well conditioned at any order or origin.
    """

    centre_: Annotated[Floats, Shape("inputs")]
    radius_: Annotated[Floats, Shape("inputs")]

    def __init__(self, order: int = 3, kind: Literal["power", "legendre"] = "power") -> None:
        self.order = order
        self.kind = kind

    def count_terms(self, inputs: int) -> int:
        """How many terms a full polynomial in so many inputs has, the constant included."""
        return comb(inputs + self.order, self.order)

    def _learn(self, values: list[Floats]) -> None:
        self._check_size(len(values))
        self.centre_, self.radius_ = np.zeros(len(values)), np.ones(len(values))
        if self.kind == "legendre":
            self.centre_, self.radius_ = _centre_and_radius(values)

    def check_state(self) -> None:
        self._check_size(len(self.centre_))

    def _check_size(self, inputs: int) -> None:
        check_whole("order", self.order, 0)
        check_choice("kind", self.kind, ("power", "legendre"))
        if (terms := self.count_terms(inputs)) > MAX_TERMS:
            raise PrudentError(
                f"A polynomial of order {self.order} in {inputs} inputs has {terms:,} terms, and "
                f"the most that can be fitted is {MAX_TERMS:,}. Lower the order, use fewer "
                "columns, or use AdditiveRegressor or GaussianProcessRegressor."
            )

    @property
    def powers(self) -> list[Counter[int]]:
        """For each term, the power of each column that is in it."""
        return _powers(len(self.centre_), self.order)

    def expand(self, X: Floats) -> Floats:
        polynomials = np.polynomial
        build: Any = polynomials.polynomial.polyvander
        if self.kind == "legendre":
            build = polynomials.legendre.legvander
        single = build(((X - self.centre_) / self.radius_).T, self.order)
        terms = np.ones((len(self.powers), len(X)))
        for term, powers in zip(terms, self.powers, strict=True):
            for column, power in powers.items():
                term *= single[column, :, power]
        return terms.T

    def term_names(self, names: Sequence[str]) -> list[str]:
        def factor(column: int, power: int) -> str:
            if self.kind == "legendre":
                return f"P{power}({names[column]})"
            return names[column] if power == 1 else f"{names[column]}^{power}"

        return [" ".join(factor(*item) for item in powers.items()) for powers in self.powers]

    def to_powers(self) -> Floats:
        """The matrix that turns weights of [1, these terms] into weights of [1, plain powers]."""
        exponents: Ints = np.zeros((len(self.powers) + 1, len(self.centre_)), dtype=int)
        for row, powers in zip(exponents[1:], self.powers, strict=True):
            row[list(powers)] = list(powers.values())
        family = np.polynomial.Legendre if self.kind == "legendre" else np.polynomial.Polynomial
        change = np.ones((len(exponents),) * 2)
        for own, centre, radius in zip(exponents.T, self.centre_, self.radius_, strict=True):
            scaled = np.polynomial.Polynomial([-centre / radius, 1 / radius])
            single = np.zeros((self.order + 1,) * 2)
            for degree in range(self.order + 1):
                expanded: Any = family.basis(degree)(scaled)
                single[: len(expanded.coef), degree] = expanded.coef
            change *= single[np.ix_(own, own)]
        return change


class GaussianBasis(Basis):
    """Gaussian radial basis functions (bumps), evenly spaced over the range of each column in turn.

    Parameters
    ----------
    bumps
        How many for each column.
    width
        A bump's standard deviation, in units of the distance between neighbouring bumps.
    """

    centre_: Annotated[Floats, Shape("inputs")]
    radius_: Annotated[Floats, Shape("inputs")]

    def __init__(self, bumps: int = 9, width: float = 1.0) -> None:
        self.bumps = bumps
        self.width = width

    def _learn(self, values: list[Floats]) -> None:
        self.centre_, self.radius_ = _centre_and_radius(values)
        self.check_state()

    def check_state(self) -> None:
        check_whole("bumps", self.bumps, 2)
        check_positive("width", self.width)
        if (terms := self.bumps * len(self.centre_)) > MAX_TERMS:
            raise PrudentError(
                f"{self.bumps} bumps on each of {len(self.centre_)} columns make {terms:,} terms, "
                f"and the most that can be fitted is {MAX_TERMS:,}. Use fewer bumps or columns."
            )

    def expand(self, X: Floats) -> Floats:
        position = ((X - self.centre_) / self.radius_ + 1) * (self.bumps - 1) / 2
        distance = (position[:, :, None] - np.arange(self.bumps)) / self.width
        return np.exp(-(distance**2) / 2).reshape(len(X), X.shape[1] * self.bumps)

    def term_names(self, names: Sequence[str]) -> list[str]:
        return [f"{name} bump {bump + 1}" for name in names for bump in range(self.bumps)]


@cache
def _powers(inputs: int, order: int) -> list[Counter[int]]:
    return [
        Counter(columns)
        for degree in range(1, order + 1)
        for columns in combinations_with_replacement(range(inputs), degree)
    ]


def _centre_and_radius(values: list[Floats]) -> tuple[Floats, Floats]:
    low, high = np.array([column[[0, -1]] for column in values]).reshape(-1, 2).T
    return (low + high) / 2, np.where(high > low, (high - low) / 2, 1.0)
