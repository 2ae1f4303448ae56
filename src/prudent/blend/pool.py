"""The logarithmic opinion pool, which combines and calibrates class probabilities."""

import math
from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np
from scipy.special import log_softmax, softmax

from prudent.blend.location import pruned
from prudent.numerics.arrays import Floats, Ints, Shape

# Prior standard deviations: of one member's weight, of their sum, and of a class's bias.
WEIGHT_SD, _SUM_SD, _BIAS_SD = 0.3, 0.2, 0.15
# Rows' worth of base rate in every prediction: a fixed floor would misprice a rare, large loss.
_FLOOR_ROWS = 0.1
# The prior median of `min_ratio` where no member beats the base rate, and where one never errs.
_RATIO_IF_NOISY, _RATIO_IF_SURE = 1e-2, 1e-5
_LOG_RATIO_SD, _LOG_RATIO_BOUNDS = 3.0, (-14.0, 0.0)


@dataclass(frozen=True)
class LogPool:
    """Adds the members' log likelihood ratios, weighted, to the log of the base rate.

    The weights are not negative and are shrunk towards equal. Their sum acts as a temperature.
    `min_ratio` is added to every ratio, so that one overconfident member cannot overrule the rest.
    """

    weights: Annotated[Floats, Shape("members")]
    bias: Annotated[Floats, Shape("classes")]
    base_rate: Annotated[Floats, Shape("classes")]
    floor: float
    min_ratio: float = 1e-5

    def __post_init__(self) -> None:
        if not self.min_ratio > 0:
            raise ValueError("the least ratio must be positive")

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
        raw, truth = stacked / base_rate, (np.arange(rows), y)
        equal = np.full(members, 1 / max(members, 1))
        guessing = weights @ (1 - base_rate[y]) + 1e-300
        noise = ((1 - stacked[:, *truth]) @ weights / guessing).min(initial=1)
        usual = math.log(_RATIO_IF_SURE + _RATIO_IF_NOISY * max(noise, 0))

        def objective(parameters: Floats) -> tuple[float, Floats]:
            shares, bias, least = parameters[:members], parameters[members:-1], parameters[-1]
            raised = raw + np.exp(least)
            ratios, prior = np.log(raised), (least - usual) / _LOG_RATIO_SD
            logs = log_softmax(np.tensordot(shares, ratios, 1) + np.log(base_rate) + bias, axis=1)
            errors = np.exp(logs)
            errors[truth] -= 1
            errors *= weights[:, None]
            offset = shares - equal
            common = offset.mean() if members else 0.0
            gradient = (offset - common) / weight_sd**2 + offset.sum() / _SUM_SD**2
            penalty = (offset @ gradient + bias @ bias / _BIAS_SD**2 + prior**2) / 2
            gradient += np.tensordot(ratios, errors, 2)
            bias_gradient = errors.sum(0) + bias / _BIAS_SD**2
            slope = np.exp(least) * shares @ np.tensordot(1 / raised, errors, 2)
            gradient = np.hstack([gradient, bias_gradient, slope + prior / _LOG_RATIO_SD])
            return penalty - weights @ logs[truth], gradient

        found = minimize(
            objective,
            np.hstack([equal, np.zeros(classes), usual]),
            jac=True,
            method="L-BFGS-B",
            bounds=[(0, None)] * members + [(None, None)] * classes + [_LOG_RATIO_BOUNDS],
            options={"ftol": 1e-7},
        ).x
        floor = _FLOOR_ROWS / (weights.sum() + 1)
        shares, bias = pruned(found[:members]), found[members:-1]
        return cls(shares, bias, base_rate, float(floor), math.exp(found[-1]))

    def __call__(self, stacked: Floats) -> Floats:
        ratios = np.log(stacked / self.base_rate + self.min_ratio)
        logs = np.einsum("m,mrc->rc", self.weights, ratios)
        pooled = softmax(logs + np.log(self.base_rate) + self.bias, axis=1)
        return (1 - self.floor) * pooled + self.floor * self.base_rate
