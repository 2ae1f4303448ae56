"""Bayesian linear regression, with precisions that are given or tuned."""

from dataclasses import replace
from functools import partial
from typing import ClassVar, Literal

import numpy as np

from prudent.errors import PrudentError
from prudent.features.bases import Basis
from prudent.models.linear.ridge_fits import Loss, bayesian_fit
from prudent.models.linear.sufficient_statistics import RidgeModel, left_out_error
from prudent.models.monotone import Monotone, weight_constraints
from prudent.models.passes import Passes
from prudent.numerics.arrays import Floats, Table
from prudent.numerics.factor import Factor
from prudent.numerics.posterior import Posterior
from prudent.numerics.ridge import RidgePath
from prudent.numerics.settings import Positive


class BayesianLinearRegressor(RidgeModel):
    """Bayesian linear regression: a Gaussian prior, and the posterior predictive distribution.

    Predictions are Gaussian if the noise is given and Student-t if it is not. `y` may have
    several columns, each tuned apart.

    Parameters
    ----------
    prior_precision
        One over the prior variance of every weight, in the units of the data. By default it is
        tuned, and then applies to standardised columns, so that their units do not matter.
    noise_precision
        One over the noise variance. By default it is inferred.
    select
        Tune the prior for the most ``"evidence"``, or the least squared error by exact
        leave-one-out (``"loo"``), which takes one or two more passes over the rows.
    penalise_constant
        Whether the constant has the same prior as the weights. By default it has a flat one.
    basis
        A basis from `prudent.features` to expand the columns in.
    plug_in
        As for `LinearRegressor`.
    monotone
        Columns in which the mean may only go one way, as in ``{"area": "up", "age": "down"}``.
        The prior is tuned, and the evidence and the weights' spread found, without it.
    """

    member_name: ClassVar[str] = "linear"

    def __init__(
        self,
        prior_precision: Positive | None = None,
        noise_precision: Positive | None = None,
        *,
        select: Literal["evidence", "loo"] = "evidence",
        penalise_constant: bool = False,
        basis: Basis | None = None,
        plug_in: bool = False,
        monotone: Monotone = None,
    ) -> None:
        self.prior_precision = prior_precision
        self.noise_precision = noise_precision
        self.select = select
        self.penalise_constant = penalise_constant
        self.basis = basis
        self.plug_in = plug_in
        self.monotone = monotone

    def leave_one_out(self, X: Table, y: Table, sample_weight: Table = None) -> Floats:
        if self.monotone:
            raise PrudentError("With monotone, leave_one_out has no closed form. Use compare.")
        return super().leave_one_out(X, y, sample_weight)

    def _solve(self, summary: Factor, passes: Passes | None) -> None:
        tuned = self.prior_precision is None
        paths = self._paths(summary, standardise=tuned, free_constant=not self.penalise_constant)
        fits, constraints = [], weight_constraints(self, self.basis_)
        for target, path in enumerate(paths):
            loss = self._left_out(path, target, passes) if tuned and self.select == "loo" else None
            fit, statistics = bayesian_fit(path, self.prior_precision, self.noise_precision, loss)
            if constraints is not None:
                fit = fit.constrained(constraints)
                statistics = replace(statistics, squared_error=_squared_error(summary, fit, target))
            fits.append((fit, statistics))
        self._set_fits(fits)

    def _left_out(self, path: RidgePath, target: int, passes: Passes | None) -> Loss:
        if passes is None:
            raise PrudentError(
                "select='loo' needs every row again, and partial_fit does not keep them. "
                "Use select='evidence', or fit_passes."
            )
        return lambda penalties: passes.total(
            partial(left_out_error, path, self.basis_, target, penalties)
        )


def _squared_error(summary: Factor, fit: Posterior, target: int) -> float:
    terms, mean = len(fit.origin), summary.origin + summary.shift
    about_means = summary.root[:, :terms] @ fit.weights[1:] - summary.root[:, terms + target]
    at_means = fit.mean(mean[:terms]) - mean[terms + target]
    return float(np.vdot(about_means, about_means) + summary.count * at_means**2)
