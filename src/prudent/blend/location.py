"""The two regressions of the blend: for each row's mean, and for the size of its error."""

from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np

from prudent.numerics.arrays import Floats, Shape

MIN_SHARE = 0.05
"""A member with less of the weight is dropped: it changes little, and takes time to predict."""
_PRIOR_ROWS = 40.0  # The strength of the prior on the weights, in rows.
_PRIOR_POWER = 6  # A member whose errors are 12% larger gets half the prior weight.
_REWEIGHTINGS = 3
# The ridge penalty on the scale's slopes has a second part, divided by the number of rows, so
# that a small table gets an all but constant scale.
_SCALE_PENALTY, _SMALL_TABLE_PENALTY = 25, 2000
_FEATURE_LIMITS = (0.002, 0.998)  # Clipped at these quantiles, the log scale cannot extrapolate.


def pruned(weights: Floats, min_share: float = MIN_SHARE) -> Floats:
    """With the weight of the light members shared among the others."""
    least = min(min_share * weights.sum(), weights.max(initial=0))
    kept = np.where(weights >= least, weights, 0)
    return kept * (weights.sum() / (kept.sum() or 1))


@dataclass(frozen=True)
class Location:
    """Stacked regression: a weighted mean of the members' means. Spare weight goes to `centre`."""

    weights: Annotated[Floats, Shape("members")]
    centre: float

    @classmethod
    def learn(
        cls,
        means: Floats,
        y: Floats,
        weights: Floats,
        centre: float,
        prior_rows: float = _PRIOR_ROWS,
        min_share: float = MIN_SHARE,
    ) -> Self:
        """Non-negative least squares on out-of-fold means, reweighted for Huber's loss."""
        from scipy.optimize import nnls

        members = means.shape[1]
        errors = np.column_stack([means, np.full(len(y), centre)]) - y[:, None]
        if not members or not weights.any() or not errors.any():
            return cls(np.full(members, 1 / max(members, 1)), centre)
        errors /= np.abs(errors).max()
        losses = weights @ np.abs(errors) + 1e-300
        prior = np.append((losses[:-1].min() / losses[:-1]) ** _PRIOR_POWER, 0)
        # Where the shares sum to one, these rows measure their distance from the prior's.
        penalty = np.sqrt(prior_rows) * (np.eye(members + 1) - prior[:, None] / prior.sum())
        shares = np.eye(members + 1)[losses.argmin()]
        for _ in range(_REWEIGHTINGS):
            sizes = np.abs(errors @ shares)
            typical = max(np.average(sizes, weights=weights), 1e-14)
            root_weights = np.sqrt(weights / np.maximum(sizes / typical, 1)) / typical
            reduced = np.linalg.qr(errors * root_weights[:, None], mode="r")
            design = np.vstack([reduced, penalty]) / np.sqrt(weights.sum())
            # The loss is homogeneous, so a soft sum and a rescaling give the exact simplex optimum.
            design = np.vstack([design, np.ones(members + 1)])
            lengths = np.linalg.norm(design, axis=0)
            shares = nnls(design / lengths, np.eye(len(design))[-1], maxiter=1000)[0] / lengths
            shares /= shares.sum()
        return cls(pruned(shares[:-1], min_share), centre)

    def __call__(self, means: Floats) -> Floats:
        return self.centre + np.einsum("rm,m->r", means - self.centre, self.weights)

    def disagreement(self, means: Floats) -> Floats:
        """The weighted standard deviation of the members' means."""
        return np.sqrt(np.einsum("rm,m->r", (means - self(means)[:, None]) ** 2, self.weights))


@dataclass(frozen=True)
class Scale:
    """Log-linear regression for the mean absolute error."""

    low: Annotated[Floats, Shape("features")]
    high: Annotated[Floats, Shape("features")]
    middle: Annotated[Floats, Shape("features")]
    slopes: Annotated[Floats, Shape("features")]
    typical: float

    @classmethod
    def learn(cls, features: Floats, errors: Floats, weights: Floats, min_scale: float) -> Self:
        """By a ridge-penalised Laplace likelihood. No scale falls much below `min_scale`."""
        from scipy.optimize import minimize

        low, high = np.quantile(features, _FEATURE_LIMITS, axis=0)
        features, rows = np.clip(features, low, high), weights.sum()
        middle, spread = features.mean(axis=0), features.std(axis=0)
        spread = np.where(spread > 1e-9 * np.abs(middle), spread, np.inf)
        design = np.column_stack([np.ones(len(features)), (features - middle) / spread])
        typical = np.average(np.abs(errors), weights=weights) + min_scale
        sizes = (np.abs(errors) + min_scale) / typical
        penalty = np.append(0, np.full(len(low), _SCALE_PENALTY + _SMALL_TABLE_PENALTY / rows))

        def objective(slopes: Floats) -> tuple[float, Floats]:
            logs = design @ slopes
            ratios = sizes * np.exp(np.minimum(-logs, 50))
            loss = weights @ (logs + ratios) + penalty @ slopes**2 / 2
            return loss / rows, ((weights * (1 - ratios)) @ design + penalty * slopes) / rows

        found = minimize(objective, np.zeros(len(penalty)), jac=True, method="L-BFGS-B").x
        return cls(low, high, middle, found[1:] / spread, float(typical * np.exp(found[0])))

    def __call__(self, features: Floats) -> Floats:
        offsets = np.clip(features, self.low, self.high) - self.middle
        return self.typical * np.exp(np.einsum("rc,c->r", offsets, self.slopes))
