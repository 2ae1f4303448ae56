"""What cells that were hidden say of imputers: the weights of their blend, and its calibration."""

from dataclasses import dataclass, field

import numpy as np
from scipy.optimize import nnls
from scipy.special import stdtrit

from prudent.numerics.arrays import Bools, Floats

_POOLED_CELLS = 30  # a column's weights lean on those of all columns as on this many cells
_POWERS = np.geomspace(0.5, 3, 19)
_VARIANCE_FLOOR = 0.1  # times the mean squared error, so that no narrow component rules a quantile


@dataclass
class IncompleteColumn:
    """A column with gaps, its `slots` among an imputer's means, and its hidden cells by round."""

    column: int
    slots: slice
    is_number: bool
    truth: list[Floats] = field(default_factory=list)
    means: list[Floats] = field(default_factory=list)
    variances: list[Floats] = field(default_factory=list)

    def select(self, means: Floats, variances: Floats, rows: Bools) -> tuple[Floats, Floats]:
        """This column's part of the imputers' moments: each (rows, slots, imputers)."""
        own = means[rows, self.slots]
        return own, variances[rows, self.slots] if self.is_number else np.zeros_like(own)

    def hidden(self) -> tuple[Floats, Floats, Floats]:
        return np.vstack(self.truth), np.vstack(self.means), np.vstack(self.variances)


def blend_weights(targets: list[IncompleteColumn]) -> list[Floats]:
    """Stacking: for each column, the convex weights with the least squared (or Brier) error."""
    errors, cells = [], 0
    for truth, means, _ in (target.hidden() for target in targets):
        residuals = (means - truth[..., None]).reshape(-1, means.shape[-1])
        # In units of the error of guessing, so that every column counts alike.
        errors.append(residuals / np.sqrt((residuals[:, 0] ** 2).sum() / max(len(truth), 1) or 1))
        cells += len(truth)
    count = errors[0].shape[1]
    if not cells:
        return [np.eye(count)[0]] * len(targets)
    pooled = np.linalg.qr(np.vstack(errors), "r") * np.sqrt(_POOLED_CELLS / cells)
    # Least squares with a row that asks for a sum of 1 gives the convex weights, up to scale.
    systems = (np.vstack([own, pooled, np.ones(count)]) for own in errors)
    solutions = [nnls(system, np.arange(len(system)) == len(system) - 1)[0] for system in systems]
    return [weights / weights.sum() for weights in solutions]


def blend(means: Floats, variances: Floats, weights: Floats) -> tuple[Floats, Floats]:
    mean = means @ weights
    return mean, (variances + (means - mean[..., None]) ** 2) @ weights


@dataclass(frozen=True)
class BlendErrors:
    """How a blend did on a column's hidden cells. `scores` are a number's studentised errors."""

    error: float
    guess_error: float
    scores: Floats
    power: float = 1.0
    """Sharpens a category's probabilities, which an average of models leaves too even."""

    @classmethod
    def of(cls, target: IncompleteColumn, weights: Floats) -> "BlendErrors":
        truth, means, variances = target.hidden()
        if not len(truth):
            return cls(np.nan, np.nan, np.empty(0))
        mean, variance = blend(means, variances, weights)
        if not target.is_number:
            wrong = [
                np.mean(p.argmax(axis=1) != truth.argmax(axis=1)) for p in (mean, means[..., 0])
            ]
            brier = [((tempered(mean, power) - truth) ** 2).sum() for power in _POWERS]
            power = _POWERS[np.argmin(brier)] ** (len(truth) / (len(truth) + _POOLED_CELLS))
            return cls(float(wrong[0]), float(wrong[1]), np.empty(0), power)
        error, guess = (float(np.sqrt(np.mean((p - truth) ** 2))) for p in (mean, means[..., 0]))
        return cls(error, guess, ((truth - mean) / spread(variance, error)).ravel())


def spread(variance: Floats, error: float) -> Floats:
    return np.sqrt(variance + _VARIANCE_FLOOR * np.nan_to_num(error) ** 2)


def tempered(chances: Floats, power: float) -> Floats:
    return chances**power / (chances**power).sum(axis=1, keepdims=True)


def conformal_quantiles(own: Floats, pooled: Floats, known: int, interval: float) -> Floats:
    """Split-conformal quantiles of a column's scores or, if few, of all columns' sorted ones."""
    tail, own = (1 - interval) / 2, np.sort(own)
    fallback = pooled if known > 1 / tail else own
    for scores, min_rank in (own, 3), (fallback, 1):
        rank = int(tail * (len(scores) + 1) + 1e-9)
        if rank >= min_rank:
            return scores[[rank - 1, -rank]]
    # Too few to rank, so Student's t, for a spread that was fitted by maximum likelihood.
    freedom = max(known - 1, 1)
    scale = max(np.sqrt((known + 1) / freedom), np.sqrt(np.mean(own**2)) if len(own) else 0)
    return stdtrit(freedom, [tail, 1 - tail]) * scale
