"""The base of linear basis function models."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.utils.validation import check_is_fitted

from prudent.distributions import Distribution, Normal, StudentT
from prudent.errors import PrudentError
from prudent.features.bases import Basis
from prudent.models.base import RegressorModel
from prudent.models.linear.coefficients import coefficient_table
from prudent.models.passes import Passes
from prudent.notebook import Listing
from prudent.numerics.arrays import Floats, Table, row_blocks
from prudent.numerics.posterior import Posterior
from prudent.numerics.sketch import Sketch


class LinearModel(RegressorModel):
    """Subclasses choose the basis, and set `posteriors_`: one for each target."""

    pairs_columns = True

    basis: Basis | None = None
    """A parameter of most subclasses. The others override `_new_basis`."""
    basis_: Basis | None
    posteriors_: list[Posterior]

    @property
    def coef_(self) -> Floats:
        """A weight for each term, in the units of the data: (terms,) or (targets, terms)."""
        return per_target([estimate[1:] for estimate in self._estimates()])

    @property
    def intercept_(self) -> float | Floats:
        return per_target([estimate[0] for estimate in self._estimates()])

    @property
    def noise_(self) -> float | Floats:
        """The scale of the noise: its standard deviation, if it is Gaussian."""
        return per_target([each.noise for each in self.posteriors_])

    def coefficients(self, interval: float = 0.95) -> pd.DataFrame:
        """Each term's `estimate`, `standard_error`, `lower` and `upper`, in the data's units."""
        check_is_fitted(self)
        estimate, root = self._coefficients(self._posterior)
        error = np.linalg.norm(root, axis=1)
        return coefficient_table(self._term_names(), estimate, error, interval, self._posterior.df)

    def _findings(self) -> Iterator[str | Listing]:
        yield from super()._findings()
        if len(self.posteriors_) == 1:
            yield Listing("Coefficients", self.coefficients().reset_index())

    def sample_means(self, X: Table, n: int = 1, rng: Any = None) -> Floats:
        """Whole functions drawn from the posterior, without noise: (n, rows)."""
        terms = expand(self.basis_, self._inputs(X))
        return self._posterior.sample_means(terms, n, np.random.default_rng(rng))

    @property
    def _posterior(self) -> Posterior:
        if len(self.posteriors_) > 1:
            raise PrudentError(
                f"This model has {len(self.posteriors_)} targets, and this works on one at a "
                "time. Pick it first, as in model.for_target(0)."
            )
        return self.posteriors_[0]

    def _new_basis(self) -> Basis | None:
        if not isinstance(self.basis, Basis | None):
            raise PrudentError(
                f"basis must be one of the bases in prudent.features, not {self.basis!r}. Put any "
                "other transformer before this model in a Pipeline."
            )
        return None if self.basis is None else clone(self.basis)

    def _learn_basis(self, passes: Passes) -> None:
        self.basis_ = self._new_basis()
        if self.basis_ is not None:
            self.basis_.fit_sketch(passes.total(sketch_of))

    def _note(self, sentence: str, applies: bool) -> None:
        """Add a note, or withdraw one that more rows have made untrue."""
        self.notes_ = [note for note in self.notes_ if note != sentence]
        if applies:
            self.notes_.append(sentence)

    def _term_names(self) -> list[str]:
        names = list(self.expansion_.names)
        return names if self.basis_ is None else self.basis_.term_names(names)

    def _coefficients(self, posterior: Posterior) -> tuple[Floats, Floats]:
        """The weights of [1, terms] in the data's units, and a root of their covariance."""
        return posterior.coefficients()

    def _estimates(self) -> list[Floats]:
        return [weights for weights, _ in map(self._coefficients, self.posteriors_)]

    def _mean(self, X: Floats) -> Floats:
        def means(terms: Floats) -> Floats:
            return per_target([each.mean(terms) for each in self.posteriors_]).T

        return map_blocks(means, self.basis_, len(self.posteriors_[0].weights), X)

    def _mean_and_leverage(self, X: Floats) -> Floats:
        return mean_and_leverage(self._posterior, self.basis_, X)

    def _doubt(self, X: Floats) -> Floats:
        return self._posterior.noise**2 * self._mean_and_leverage(X)[1]

    def _belief(self, X: Floats) -> Distribution:
        mean, leverage = self._mean_and_leverage(X)
        scale, df = self._posterior.noise * np.sqrt(1 + leverage), self._noise_df()
        return Normal(mean, scale) if df is None else StudentT(df, mean, scale)

    def _noise_df(self) -> float | None:
        return self._posterior.df

    def check_state(self) -> None:
        super().check_state()
        terms = expand(self.basis_, np.zeros((1, len(self.expansion_.names)))).shape[1]
        if not self.posteriors_ or any(len(each.origin) != terms for each in self.posteriors_):
            raise ValueError("the weights do not match the columns")


def expand(basis: Basis | None, X: Floats) -> Floats:
    return X if basis is None else basis.expand(X)


def map_blocks(of: Callable[..., Floats], basis: Basis | None, terms: int, X: Floats) -> Floats:
    return np.concatenate([of(expand(basis, X[rows])) for rows in row_blocks(len(X), terms)])


def mean_and_leverage(fit: Posterior, basis: Basis | None, X: Floats) -> Floats:
    def both(terms: Floats) -> Floats:
        return np.column_stack([fit.mean(terms), fit.leverage(terms)])

    return map_blocks(both, basis, len(fit.weights), X).T


def per_target(values: list[Any]) -> Any:
    """The value for a single target, or an array with a first axis of targets."""
    return values[0] if len(values) == 1 else np.array(values)


def sketch_of(X: Floats, y: Any, weights: Floats) -> Sketch:
    return Sketch.of(X)
