"""Polynomial regression that stays accurate at any order and any origin."""

import copy
from functools import partial
from typing import Annotated

from prudent.errors import PrudentError
from prudent.features.bases import PolynomialBasis
from prudent.models.linear.ridge_fits import bayesian_fit, penalised_fit
from prudent.models.linear.sufficient_statistics import RidgeModel
from prudent.models.passes import Passes
from prudent.numerics.arrays import Floats
from prudent.numerics.factor import Factor
from prudent.numerics.posterior import Posterior
from prudent.numerics.settings import NonNegative, Positive, check_whole


class PolynomialRegressor(RidgeModel):
    """Polynomial regression in one or more columns: least squares, ridge or Bayesian.

    `intercept_` and `coef_` are the weights of 1 and x, x², x³, …, lowest degree first. Least
    squares is solved and evaluated in Legendre polynomials, which keeps the digits that raw powers
    would lose. A penalty or a prior applies to the raw powers, so it depends on the origin of x.

    Parameters
    ----------
    order
        The highest total degree.
    penalty
        A ridge penalty on the weights.
    prior_precision
        One over the prior variance of every weight, for the full Bayesian predictive.
    noise_precision
        One over the noise variance. By default it is inferred.
    penalise_constant
        Whether the penalty or the prior covers the constant too.
    plug_in
        As for `LinearRegressor`.
    """

    def __init__(
        self,
        order: Annotated[int, partial(check_whole, least=0)] = 2,
        *,
        penalty: NonNegative = 0.0,
        prior_precision: Positive | None = None,
        noise_precision: Positive | None = None,
        penalise_constant: bool = False,
        plug_in: bool = False,
    ) -> None:
        self.order = order
        self.penalty = penalty
        self.prior_precision = prior_precision
        self.noise_precision = noise_precision
        self.penalise_constant = penalise_constant
        self.plug_in = plug_in

    @property
    def _shrinks(self) -> bool:
        return bool(self.penalty or self.prior_precision)

    def _new_basis(self) -> PolynomialBasis:
        if self.penalty and self.prior_precision:
            raise PrudentError("penalty and prior_precision say the same thing. Give only one.")
        return PolynomialBasis(self.order, "power" if self._shrinks else "legendre")

    def _solve(self, summary: Factor, passes: Passes | None) -> None:
        free = not (self.penalise_constant and self._shrinks)
        paths = self._paths(summary, standardise=not self._shrinks, free_constant=free)
        prior, noise = self.prior_precision, self.noise_precision
        if prior is None:
            self._set_fits([penalised_fit(path, float(self.penalty), noise) for path in paths])
        else:
            self._set_fits([bayesian_fit(path, prior, noise) for path in paths])

    def _term_names(self) -> list[str]:
        assert self.basis_ is not None
        return copy.copy(self.basis_).set_params(kind="power").term_names(self.expansion_.names)

    def _coefficients(self, posterior: Posterior) -> tuple[Floats, Floats]:
        assert isinstance(self.basis_, PolynomialBasis)
        change = self.basis_.to_powers()
        weights, root = posterior.coefficients()
        return change @ weights, change @ root
