"""Linear and quadratic discriminant analysis."""

from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar, Literal

import numpy as np

from prudent.models.ellipsoids import Ellipsoid, shrink
from prudent.models.generative.base import GenerativeModel, pooled_variance
from prudent.models.passes import Passes
from prudent.numerics.arrays import Bools, Floats, Ints
from prudent.numerics.moments import Moments

_MAX_EM_STEPS, _HEAVY_TAILS_DF = 50, 15.0
# After ten steps only the columns that are nearly all gaps still move, and they say little.
_MIN_EM_STEPS, _EM_ROWS = 10, 200_000
_MIN_VARIANCE = 1e-9
"""As a share of the column's variance: it keeps the density of a class with no spread finite."""


@dataclass(frozen=True)
class ClassMoments:
    each: list[Moments]

    def __add__(self, other: "ClassMoments") -> "ClassMoments":
        return ClassMoments([own + more for own, more in zip(self.each, other.each, strict=True)])


class GaussianClassifier(GenerativeModel):
    """Gaussian discriminant analysis (LDA or QDA). Categories are treated as by naive Bayes.

    Gaps are integrated out: exactly in prediction, and by expectation-maximisation in fitting.

    Parameters
    ----------
    covariance
        ``"shared"`` gives straight boundaries, and ``"per-class"`` curved ones.
    shrink
        Whether to shrink the shared covariance towards its diagonal, and each class's towards the
        shared one, by empirical Bayes. Each class's predictive density is then a Student-t.
        Without it, the fit is plain maximum likelihood.
    heavy_tails
        Whether each class's density is a Student-t of at most 15 degrees of freedom, with the same
        covariance, so that a row far from every class is not given to one of them for certain.

    Attributes
    ----------
    means_, covariances_ : (classes, numbers) and (classes, numbers, numbers)
        In the units of the data. The priors are `base_rate_`.
    """

    member_name: ClassVar[str] = "gaussian"
    pairs_columns = True

    moments_: ClassMoments
    ellipsoids_: list[Ellipsoid]

    def __init__(
        self,
        covariance: Literal["shared", "per-class"] = "shared",
        shrink: bool = True,
        *,
        heavy_tails: bool = False,
    ) -> None:
        self.covariance = covariance
        self.shrink = shrink
        self.heavy_tails = heavy_tails

    @property
    def means_(self) -> Floats:
        return np.array([moments.mean for moments in self.moments_.each])

    @property
    def covariances_(self) -> Floats:
        spread = np.diag(self.scale_)[:, self.scale_ > 0]
        return spread @ np.array([each for each, _ in self._covariances()]) @ spread.T

    def _fit_passes(self, passes: Passes) -> None:
        super()._fit_passes(passes)
        means, scatter, count = self._class_moments()
        independent = np.diag(pooled_variance(scatter, count))
        self.ellipsoids_ = [Ellipsoid(mean, independent, None) for mean in means]
        has_gaps = not np.allclose(count, self.tally_.totals[:, None], rtol=1e-12, atol=0)
        for step in range(1, (_MAX_EM_STEPS if has_gaps else 1) + 1):
            before, self.moments_ = self.ellipsoids_, self._expected_moments(passes)
            self.ellipsoids_ = self._ellipsoids()
            if self.shrink and step >= _MIN_EM_STEPS and step * count.max() > _EM_ROWS:
                break
            if max(map(_change, before, self.ellipsoids_)) < 1e-4:
                break

    def _update(self, passes: Passes) -> None:
        """Gaps in new rows are filled once, by the model as it stands."""
        self.moments_ += self._expected_moments(passes)
        super()._update(passes)
        self.ellipsoids_ = self._ellipsoids()

    def _expected_moments(self, passes: Passes) -> ClassMoments:
        columns = self.expansion_.levels == 0
        return passes.total(partial(_moments, columns, self.origin_, self.scale_, self.ellipsoids_))

    def _covariances(self) -> list[tuple[Floats, float | None]]:
        """Each class's standardised covariance and, if shrunk, its effective sample size."""
        varying, counts = self.scale_ > 0, self.tally_.totals
        units = np.outer(self.scale_[varying], self.scale_[varying])
        scatters = [each.scatter[np.ix_(varying, varying)] / units for each in self.moments_.each]
        pooled, floor = np.sum(scatters, axis=0), _MIN_VARIANCE * np.eye(len(units))
        if not self.shrink:
            per_class, shared = self.covariance == "per-class", pooled / counts.sum()
            return [
                ((scatter / count if per_class and count else shared) + floor, None)
                for scatter, count in zip(scatters, counts, strict=True)
            ]
        freedom = np.maximum(counts - 1, 0)
        diagonal = pooled_variance(pooled.diagonal()[None], freedom.sum(keepdims=True))
        shared = shrink(pooled, freedom.sum(), np.diag(diagonal))[0] + floor
        if self.covariance == "shared":
            return [(shared, freedom.sum() + 1)] * len(counts)
        shrunk = map(partial(shrink, target=shared), scatters, freedom)
        return [(each, min(rows, freedom.sum() + 1)) for each, rows in shrunk]

    def _ellipsoids(self) -> list[Ellipsoid]:
        varying, result = self.scale_ > 0, []
        for moments, (covariance, rows) in zip(
            self.moments_.each, self._covariances(), strict=True
        ):
            mean = (moments.origin - self.origin_ + moments.shift)[varying] / self.scale_[varying]
            df = _HEAVY_TAILS_DF if self.heavy_tails else np.inf
            if rows is not None:
                df, covariance = min(df, rows + 2), covariance * (1 + 1 / max(moments.count, 1))
            result.append(
                Ellipsoid(mean, covariance * (1 - 2 / df), None if np.isinf(df) else float(df))
            )
        return result

    def _log_densities(self, standard: Floats) -> Floats:
        return np.column_stack([each.log_density(standard) for each in self.ellipsoids_])

    def _sample_numbers(self, code: int, n: int, rng: np.random.Generator) -> Floats:
        return self.ellipsoids_[code].sample(n, rng)


def _moments(
    columns: Bools,
    origin: Floats,
    scale: Floats,
    ellipsoids: list[Ellipsoid],
    X: Floats,
    y: Ints,
    weights: Floats,
) -> ClassMoments:
    """EM's expected sufficient statistics for each class."""
    varying, each = scale > 0, []
    for code, ellipsoid in enumerate(ellipsoids):
        rows, own = X[np.ix_(y == code, columns)], weights[y == code]
        conditional = np.zeros((len(scale),) * 2)
        if (gaps := np.isnan(rows)).any():
            standard = np.zeros_like(rows)
            standard[:, varying], conditional[np.ix_(varying, varying)] = ellipsoid.complete(
                (rows - origin)[:, varying] / scale[varying], own
            )
            rows = np.where(gaps, origin + standard * scale, rows)
        moments = Moments.of(rows, weights=own)
        each.append(
            replace(moments, scatter=moments.scatter + conditional * np.outer(scale, scale))
        )
    return ClassMoments(each)


def _change(before: Ellipsoid, after: Ellipsoid) -> float:
    return np.abs(np.append(after.mean - before.mean, after.scale - before.scale)).max(initial=0)
