"""Exact information between the variables of a joint table or a multivariate Gaussian."""

from typing import Any

import numpy as np
import pandas as pd

from prudent.distributions.checks import numbers
from prudent.errors import PrudentError
from prudent.information.exact import entropy, probabilities_of
from prudent.probability import JointTable, MultivariateNormal


def exact_information(joint: Any, between: Any, given: Any) -> float:
    """I[A, B | C] = H[A, C] + H[B, C] − H[C] − H[A, B, C], in nats."""
    model, conditions = _as_model(joint), _names(given)
    if between is None:
        between = [name for name in model.names if name not in conditions]
    if not (pd.api.types.is_list_like(between) and len(between) == 2):
        raise PrudentError(
            "Give two columns of samples, or the joint distribution of two variables. Of more "
            "variables, name two, or two lists of them, as between=('a', ['b', 'c'])."
        )
    first, second = map(_names, between)
    named = [*first, *second, *conditions]
    if len(set(named)) < len(named) or not (first and second):
        raise PrudentError(f"Name a variable on each side, and none twice, not {named}.")
    a, b, c, both = (
        _entropy_of(model, [*own, *conditions]) for own in (first, second, [], [*first, *second])
    )
    return max(a + b - c - both, 0.0)


def exact_conditional_entropy(joint: Any) -> float:
    """H[Y | X] for the joint distribution of X and Y, in nats."""
    information, model = exact_information(joint, None, None), _as_model(joint)
    left = _entropy_of(model, model.names[1:]) - information
    return max(left, 0.0) if isinstance(model, JointTable) else left


def _as_model(joint: Any) -> JointTable | MultivariateNormal:
    """An array's variables are named by their axes."""
    if isinstance(joint, JointTable | MultivariateNormal):
        return joint
    table = numbers(joint, "Probabilities")
    if table.ndim < 2:
        raise PrudentError("Give two columns of samples, or one table of joint probabilities.")
    labels = {str(axis): range(size) for axis, size in enumerate(np.shape(table))}
    return JointTable(probabilities_of(table), labels)


def _names(names: Any) -> list[str]:
    if names is None:
        return []
    return list(map(str, names)) if pd.api.types.is_list_like(names) else [str(names)]


def _entropy_of(model: JointTable | MultivariateNormal, names: list[str]) -> float:
    return float(entropy(model.marginal(*names))) if names else 0.0
