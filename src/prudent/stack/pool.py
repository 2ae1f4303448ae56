"""Pools the members' class probabilities into one calibrated set."""

from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np
from scipy.special import log_softmax, softmax

from prudent.numerics.arrays import Floats, Ints, Shape

# Prior standard deviations: of one member's weight, of their sum, and of a class's bias.
_WEIGHT_SPREAD, _SUM_SPREAD, _BIAS_SPREAD = 0.3, 0.2, 0.15
# Rows' worth of base rate in every prediction: a fixed floor would misprice a rare, large loss.
_FLOOR_ROWS = 0.1


@dataclass(frozen=True)
class LogPool:
    """Log odds that add each member's evidence, weighted, to the base rate's.

    The weights are not negative and are shrunk towards equal. Their sum acts as a temperature.
    """

    weights: Annotated[Floats, Shape("members")]
    bias: Annotated[Floats, Shape("classes")]
    base_rate: Annotated[Floats, Shape("classes")]
    floor: float

    @classmethod
    def learn(cls, said: Floats, y: Ints, weights: Floats, base_rate: Floats) -> Self:
        """From out-of-fold probabilities (members, rows, classes)."""
        from scipy.optimize import minimize

        members, rows, classes = said.shape
        evidence, truth = _evidence(said, base_rate), (np.arange(rows), y)
        equal = np.full(members, 1 / max(members, 1))

        def objective(parameters: Floats) -> tuple[float, Floats]:
            say, bias = parameters[:members], parameters[members:]
            logs = log_softmax(np.tensordot(say, evidence, 1) + np.log(base_rate) + bias, axis=1)
            errors = np.exp(logs)
            errors[truth] -= 1
            errors *= weights[:, None]
            offset = say - equal
            common = offset.mean() if members else 0.0
            pull = (offset - common) / _WEIGHT_SPREAD**2 + offset.sum() / _SUM_SPREAD**2
            penalty = (offset @ pull + bias @ bias / _BIAS_SPREAD**2) / 2
            slopes = (
                np.tensordot(evidence, errors, 2) + pull,
                errors.sum(0) + bias / _BIAS_SPREAD**2,
            )
            return penalty - weights @ logs[truth], np.concatenate(slopes)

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

    def __call__(self, said: Floats) -> Floats:
        logs = np.einsum("m,mrc->rc", self.weights, _evidence(said, self.base_rate))
        pooled = softmax(logs + np.log(self.base_rate) + self.bias, axis=1)
        return (1 - self.floor) * pooled + self.floor * self.base_rate


def _evidence(said: Floats, base_rate: Floats) -> Floats:
    # The limit keeps one overconfident member from overruling all the others.
    return np.log(said / base_rate + 1e-5)
