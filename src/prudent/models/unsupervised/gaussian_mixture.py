"""Gaussian mixture models: soft clustering and density estimation."""

from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np

from prudent.errors import PrudentError
from prudent.models.unsupervised.base import DensityModel
from prudent.models.unsupervised.components import Components, Covariance, MixtureEM, e_step
from prudent.numerics.arrays import Floats, Ints, Shape, Table, row_blocks
from prudent.numerics.settings import Count, Seed, check_choice, check_whole
from prudent.validation.splits import make_folds

_PATIENCE = 2  # the search ends after this many counts in a row that do no better


class GaussianMixture(DensityModel):
    """A Gaussian mixture fitted by EM, with components numbered from the largest.

    Within a component, numbers are jointly Gaussian and each category has shares of its own. Gaps
    are integrated out. No variance falls below that of the data's rounding, so repeated values
    cannot make the likelihood unbounded.

    Parameters
    ----------
    n_components : int, "bic" or "held-out"
        A count, or how to choose one: by BIC, or by three-fold held-out likelihood.
    max_components : int
        The most that such a choice may try.
    covariance : {"full", "shared", "diagonal"}
    n_init, max_iter : int
        How many starts to try for each count, and the most steps of EM.
    random_state : int

    Attributes
    ----------
    n_components_ : int
    weights_ : shape (components,)
    means_, covariances_ : shapes (components, numbers) and (components, numbers, numbers)
        Of the columns of numbers, in their own units.
    criterion_ : shape (counts,)
        For 1, 2, … components, the BIC or minus the mean held-out log density, so least is best.
        Given a count, it holds that count's BIC alone.
    """

    randomised: ClassVar[bool] = True

    components_: Components
    criterion_: Annotated[Floats, Shape("counts")]

    def __init__(
        self,
        n_components: int | Literal["bic", "held-out"] = "bic",
        max_components: Count = 10,
        covariance: Covariance = "full",
        n_init: Count = 4,
        max_iter: Count = 200,
        random_state: Seed = 0,
    ) -> None:
        self.n_components = n_components
        self.max_components = max_components
        self.covariance = covariance
        self.n_init = n_init
        self.max_iter = max_iter
        self.random_state = random_state

    def fit(self, X: Table, y: Any = None, sample_weight: Any = None) -> Self:
        """Learn from rows (rows, columns). A weight means repetition."""
        self._check_parameters()
        numbers, levels, weights = self._learn_parts(X, sample_weight)
        rows = MixtureEM(numbers, levels, weights, self.parts_, self.covariance)
        if isinstance(self.n_components, str):
            self.components_, criterion = self._search(rows)
        elif self.n_components > len(weights):
            raise PrudentError(
                f"{self.n_components} components need at least as many rows, but there are "
                f"{len(weights)}. Ask for fewer."
            )
        else:
            self.components_ = self._fit_count(rows, self.n_components)
            criterion = [rows.bic(self.components_)]
        # Back from standardised numbers to the columns' own units.
        units = weights @ ~np.isnan(numbers) @ np.log(self.parts_.scale)
        factor = 1 / weights.sum() if self.n_components == "held-out" else 2
        self.criterion_ = np.array(criterion) + factor * units
        return self

    def predict_proba(self, X: Table) -> Floats:
        """Each row's soft membership of each component, shape (rows, components)."""
        values = self._values(X)
        blocks = (self.parts_.split(values[rows]) for rows in row_blocks(*values.shape))
        return np.vstack([e_step(self.components_.log_joint(*one))[1] for one in blocks])

    def predict(self, X: Table) -> Ints:
        """Each row's most probable component."""
        return self.predict_proba(X).argmax(axis=1)

    @property
    def n_components_(self) -> int:
        return len(self.weights_)

    @property
    def weights_(self) -> Floats:
        return self.components_.shares

    @property
    def means_(self) -> Floats:
        means = np.array([gaussian.mean for gaussian in self.components_.gaussians])
        return self.parts_.centre + means * self.parts_.scale

    @property
    def covariances_(self) -> Floats:
        covariances = np.array([gaussian.scale for gaussian in self.components_.gaussians])
        return covariances * np.outer(self.parts_.scale, self.parts_.scale)

    def check_state(self) -> None:
        super().check_state()
        widths = {len(gaussian.mean) for gaussian in self.components_.gaussians}
        levels = self.components_.level_shares.shape[1]
        if widths != {len(self.parts_.numbers)} or levels != self.parts_.level_counts.sum():
            raise ValueError("the components do not match the columns")

    def _check_parameters(self) -> None:
        if isinstance(self.n_components, str):
            check_choice("n_components", self.n_components, ("bic", "held-out"))
        else:
            check_whole("n_components", self.n_components, 1)

    def _fit_count(
        self, rows: MixtureEM, count: int, smaller: Components | None = None
    ) -> Components:
        rng = np.random.default_rng(self.random_state)
        return rows.fit(count, self.n_init, self.max_iter, rng, smaller)

    def _search(self, rows: MixtureEM) -> tuple[Components, list[float]]:
        most = min(self.max_components, len(rows.weights) // 5)
        by_bic = self.n_components == "bic"
        if not by_bic and len(rows.weights) < 3:
            raise PrudentError("Holding rows out takes at least 3 of them. Give n_components.")
        fitted: list[Components] = []
        criterion = []
        for count in range(1, max(most, 1) + 1):
            if by_bic:
                fitted.append(self._fit_count(rows, count, fitted[-1] if fitted else None))
                criterion.append(rows.bic(fitted[-1]))
            else:
                criterion.append(self._held_out(rows, count))
            best = int(np.argmin(criterion))
            if count > best + _PATIENCE:
                break
        if best + 1 == self.max_components > 1:
            self.notes_.append(f"The best count, {best + 1}, is the most that was tried.")
        return fitted[best] if by_bic else self._fit_count(rows, best + 1), criterion

    def _held_out(self, rows: MixtureEM, count: int) -> float:
        folds = make_folds(len(rows.weights), 3, seed=self.random_state)
        fits = [
            rows[test].log_likelihood(self._fit_count(rows[train], count)) for train, test in folds
        ]
        return -sum(fits) / float(rows.weights.sum())

    def _log_density(self, numbers: Floats, levels: Ints) -> Floats:
        return e_step(self.components_.log_joint(numbers, levels))[0]

    def _sample(self, n: int, rng: np.random.Generator) -> tuple[Floats, Ints]:
        mixture = self.components_
        counts = rng.multinomial(n, mixture.shares / mixture.shares.sum())
        numbers = [
            one.sample(count, rng) for one, count in zip(mixture.gaussians, counts, strict=True)
        ]
        levels = [
            self.parts_.sample_levels(shares, count, rng)
            for shares, count in zip(mixture.level_shares, counts, strict=True)
        ]
        order = rng.permutation(n)
        return np.vstack(numbers)[order], np.vstack(levels)[order]
