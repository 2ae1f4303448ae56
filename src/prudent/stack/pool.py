"""The logarithmic opinion pool, which combines and calibrates class probabilities."""

from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np
from scipy.special import log_softmax, softmax

from prudent.numerics.arrays import Floats, Ints, Shape

# Prior standard deviations: of one member's weight, of their sum, and of a class's bias.
WEIGHT_SD, _SUM_SD, _BIAS_SD = 0.3, 0.2, 0.15
# Rows' worth of base rate in every prediction: a fixed floor would misprice a rare, large loss.
_FLOOR_ROWS = 0.1
_MIN_RATIO = 1e-5  # It keeps one overconfident member from overruling all the others.


@dataclass(frozen=True)
class LogPool:
    """Adds the members' log likelihood ratios, weighted, to the log of the base rate.

    The weights are not negative and are shrunk towards equal. Their sum acts as a temperature.
    """

    weights: Annotated[Floats, Shape("members")]
    bias: Annotated[Floats, Shape("classes")]
    base_rate: Annotated[Floats, Shape("classes")]
    floor: float

    @classmethod
    def learn(
        cls,
        stacked: Floats,
        y: Ints,
        weights: Floats,
        base_rate: Floats,
        weight_sd: float = WEIGHT_SD,
    ) -> Self:
        """From out-of-fold probabilities (members, rows, classes)."""
        from scipy.optimize import minimize

        members, rows, classes = stacked.shape
        ratios, truth = np.log(stacked / base_rate + _MIN_RATIO), (np.arange(rows), y)
        equal = np.full(members, 1 / max(members, 1))

        def objective(parameters: Floats) -> tuple[float, Floats]:
            shares, bias = parameters[:members], parameters[members:]
            logs = log_softmax(np.tensordot(shares, ratios, 1) + np.log(base_rate) + bias, axis=1)
            errors = np.exp(logs)
            errors[truth] -= 1
            errors *= weights[:, None]
            offset = shares - equal
            common = offset.mean() if members else 0.0
            gradient = (offset - common) / weight_sd**2 + offset.sum() / _SUM_SD**2
            penalty = (offset @ gradient + bias @ bias / _BIAS_SD**2) / 2
            gradient += np.tensordot(ratios, errors, 2)
            bias_gradient = errors.sum(0) + bias / _BIAS_SD**2
            return penalty - weights @ logs[truth], np.append(gradient, bias_gradient)

        found = minimize(
            objective,
            np.append(equal, np.zeros(classes)),
            jac=True,
            method="L-BFGS-B",
            bounds=[(0, None)] * members + [(None, None)] * classes,
            options={"ftol": 1e-7},
        ).x
        floor = _FLOOR_ROWS / (weights.sum() + 1)
        return cls(found[:members], found[members:], base_rate, float(floor))

    def __call__(self, stacked: Floats) -> Floats:
        logs = np.einsum("m,mrc->rc", self.weights, np.log(stacked / self.base_rate + _MIN_RATIO))
        pooled = softmax(logs + np.log(self.base_rate) + self.bias, axis=1)
        return (1 - self.floor) * pooled + self.floor * self.base_rate
