"""Where each row's outcome is expected, and how far off that is likely to be."""

from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np

from prudent.numerics.arrays import Floats, Shape

# How many rows' worth of belief there is that members which do about as well deserve equal weight.
_PRIOR_ROWS = 16.0


@dataclass(frozen=True)
class Location:
    """A weighted mean of the members' means. Whatever weight they lack goes to `centre`."""

    weights: Annotated[Floats, Shape("members")]
    centre: float

    @classmethod
    def learn(cls, means: Floats, y: Floats, weights: Floats, centre: float) -> Self:
        """From out-of-fold means (rows, members), by least squares that no large error rules."""
        from scipy.optimize import nnls

        members = means.shape[1]
        errors = np.column_stack([means, np.full(len(y), centre)]) - y[:, None]
        if not members or not weights.any() or not errors.any():
            return cls(np.full(members, 1 / max(members, 1)), centre)
        errors /= np.abs(errors).max()
        alone = weights @ np.abs(errors) + 1e-300
        merit = np.append((alone[:-1].min() / alone[:-1]) ** 6, 0)
        # Where the shares sum to one, these rows measure their distance from the prior's.
        apart = np.eye(members + 1) - merit[:, None] / merit.sum()
        shares = np.eye(members + 1)[alone.argmin()]
        for _ in range(3):
            sizes = np.abs(errors @ shares)
            typical = max(np.average(sizes, weights=weights), 1e-14)
            say = np.sqrt(weights / np.maximum(sizes / typical, 1)) / typical
            reduced = np.linalg.qr(errors * say[:, None], mode="r")
            design = np.vstack([reduced, np.sqrt(_PRIOR_ROWS) * apart]) / np.sqrt(weights.sum())
            # The loss is homogeneous, so a soft sum and a rescaling give the exact simplex optimum.
            design = np.vstack([design, np.ones(members + 1)])
            lengths = np.linalg.norm(design, axis=0)
            shares = nnls(design / lengths, np.eye(len(design))[-1], maxiter=1000)[0] / lengths
            shares /= shares.sum()
        return cls(shares[:-1], centre)

    def __call__(self, means: Floats) -> Floats:
        return self.centre + np.einsum("rm,m->r", means - self.centre, self.weights)

    def disagreement(self, means: Floats) -> Floats:
        """The weighted standard deviation of the members' means."""
        return np.sqrt(np.einsum("rm,m->r", (means - self(means)[:, None]) ** 2, self.weights))


@dataclass(frozen=True)
class Scale:
    """The size of the error, log-linear in some clues. With few rows it is all but constant."""

    low: Annotated[Floats, Shape("clues")]
    high: Annotated[Floats, Shape("clues")]
    middle: Annotated[Floats, Shape("clues")]
    slopes: Annotated[Floats, Shape("clues")]
    typical: float

    @classmethod
    def learn(cls, clues: Floats, errors: Floats, weights: Floats, least: float) -> Self:
        """By a penalised Laplace likelihood. No scale falls much below `least`."""
        from scipy.optimize import minimize

        low, high = np.quantile(clues, [0.002, 0.998], axis=0)
        clues, rows = np.clip(clues, low, high), weights.sum()
        middle, spread = clues.mean(axis=0), clues.std(axis=0)
        spread = np.where(spread > 1e-9 * np.abs(middle), spread, np.inf)
        design = np.column_stack([np.ones(len(clues)), (clues - middle) / spread])
        typical = np.average(np.abs(errors), weights=weights) + least
        sizes = (np.abs(errors) + least) / typical
        penalty = np.append(0, np.full(clues.shape[1], 25 + 2000 / rows))

        def objective(slopes: Floats) -> tuple[float, Floats]:
            logs = design @ slopes
            ratios = sizes * np.exp(np.minimum(-logs, 50))
            loss = weights @ (logs + ratios) + penalty @ slopes**2 / 2
            return loss / rows, ((weights * (1 - ratios)) @ design + penalty * slopes) / rows

        found = minimize(objective, np.zeros(len(penalty)), jac=True, method="L-BFGS-B").x
        return cls(low, high, middle, found[1:] / spread, float(typical * np.exp(found[0])))

    def __call__(self, clues: Floats) -> Floats:
        offsets = np.clip(clues, self.low, self.high) - self.middle
        return self.typical * np.exp(np.einsum("rc,c->r", offsets, self.slopes))
