"""Forward selection and backfitting of a logistic regression on binned columns."""

import numpy as np
from scipy.special import expit

from prudent.models.linear.generalised import weighted_gram
from prudent.models.linear.laplace import FREE, Derivatives, fit_laplace
from prudent.models.linear.scorecard.bins import BinLimits, Binning, FineClasses, best_binning
from prudent.numerics.arrays import Floats, Ints

_SWEEPS = 2


class CardSearch:
    """Chooses columns and their bins. `targets` are chances of the second class, or 0 and 1.

    Attributes
    ----------
    bins, effects : for each chosen column, its fine classes' bins and log odds
    """

    def __init__(
        self,
        columns: dict[int, FineClasses],
        signs: Ints,
        limits: BinLimits,
        targets: Floats,
        weights: Floats,
    ) -> None:
        self.columns, self.signs, self.limits = columns, signs, limits
        self.targets, self.weights = targets, weights
        self.bins: dict[int, Ints] = {}
        self._refit()

    def run(self, max_columns: int) -> None:
        """Add the best column while one gains. Then let each be binned again, or replaced."""
        for _ in range(_SWEEPS):
            while len(self.bins) < max_columns and self._improve(None):
                pass
            for source in list(self.bins):
                self._improve(source)

    def _improve(self, leaving: int | None) -> bool:
        """Put the best column in the place of `leaving`, or in a new one. Whether any gains."""
        chances = expit(self.logits)
        curvatures = self.weights * chances * (1 - chances)
        residuals = self.weights * (self.targets - chances)
        before = dict(self.bins)
        if leaving is not None:
            residuals += curvatures * self.effects[leaving][self.columns[leaving].of_row]
            del self.bins[leaving]
        found: dict[int, Binning] = {
            source: best_binning(fine, residuals, curvatures, self.signs[source], self.limits)
            for source, fine in self.columns.items()
            if source not in self.bins
        }
        gains = {
            source: each.gain
            for source, each in found.items()
            if each.gain > 0 and each.of_class.any()
        }
        if gains:
            best = max(gains, key=gains.__getitem__)
            self.bins[best] = found[best].of_class
        if before.keys() != self.bins.keys() or any(
            not np.array_equal(bins, self.bins[source]) for source, bins in before.items()
        ):
            self._refit()
        return bool(gains)

    def _refit(self) -> None:
        """The log odds of all the bins together, with a prior that the evidence tunes."""
        starts = np.cumsum([1, *(bins.max() + 1 for bins in self.bins.values())])
        terms = {
            source: start + self.bins[source]
            for source, start in zip(self.bins, starts, strict=False)
        }
        design = np.zeros((len(self.targets), starts[-1]))
        design[:, 0], unit, rises = 1, np.eye(starts[-1]), []
        for source, own in terms.items():
            design[np.arange(len(design)), own[self.columns[source].of_row]] = 1
            if sign := self.signs[source]:
                rises.extend(sign * np.diff(unit[np.unique(own[:-1])], axis=0))
        mode = _logistic_mode(
            design, self.targets, self.weights, np.array(rises) if rises else None
        )
        self.effects = {source: mode[own] for source, own in terms.items()}
        self.logits = design @ mode


def _logistic_mode(
    design: Floats, targets: Floats, weights: Floats, constraints: Floats | None
) -> Floats:
    """The likeliest weights, the constant first, where the targets may be chances."""
    groups = np.append(FREE, np.zeros(design.shape[1] - 1, dtype=int))

    def likelihood(at: Floats, with_hessian: bool) -> Derivatives:
        logits = design @ at
        chances = expit(logits)
        value = weights @ (targets * logits - np.logaddexp(0, logits))
        hessian = weighted_gram(design, weights * chances * (1 - chances))
        return Derivatives(float(value), (weights * (targets - chances)) @ design, hessian[None])

    return fit_laplace(likelihood, groups, constraints=constraints).mode
