"""Least squares and ridge regression."""

from prudent.features.bases import Basis
from prudent.models.linear.ridge_fits import penalised_fit
from prudent.models.linear.sufficient_statistics import RidgeModel
from prudent.models.passes import Passes
from prudent.numerics.factor import Factor
from prudent.numerics.settings import NonNegative


class LinearRegressor(RidgeModel):
    """Least squares, or ridge regression if given a penalty.

    Predictions are Student-t, and without a penalty have the classical prediction intervals.
    Ridge is the MAP estimate under a Gaussian prior, with ``penalty`` the prior precision over the
    noise precision. Collinear columns share their effect. `y` may have several columns.

    Parameters
    ----------
    penalty
        The multiple of the sum of squared weights that is added to the sum of squared errors.
        The weights are in the units of the data.
    penalise_constant
        Whether the constant counts as a weight. If not, adding to y adds the same to the fit.
    basis
        A basis from `prudent.features` to expand the columns in.
    plug_in
        Whether to predict as if the fitted weights and noise were the true ones: a Gaussian of one
        width, which is too narrow where rows are few. Without a penalty or prior, that is the
        maximum-likelihood predictive.
    """

    def __init__(
        self,
        penalty: NonNegative = 0.0,
        *,
        penalise_constant: bool = False,
        basis: Basis | None = None,
        plug_in: bool = False,
    ) -> None:
        self.penalty = penalty
        self.penalise_constant = penalise_constant
        self.basis = basis
        self.plug_in = plug_in

    def _solve(self, summary: Factor, passes: Passes | None) -> None:
        free = not (self.penalise_constant and self.penalty)
        paths = self._paths(summary, standardise=not self.penalty, free_constant=free)
        self._set_fits([penalised_fit(path, float(self.penalty)) for path in paths])
