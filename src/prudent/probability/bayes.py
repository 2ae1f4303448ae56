"""Bayes' rule over labelled hypotheses."""

from typing import Any

import numpy as np
from scipy.special import softmax

from prudent.distributions.checks import non_negative, shares
from prudent.errors import PrudentError
from prudent.numerics.arrays import Floats
from prudent.probability.observations import in_order


def bayes_rule(prior: Any, *likelihoods: Any) -> Any:
    """The posterior probability of each hypothesis: a dict, or an array if the prior is one.

    Parameters
    ----------
    prior : mapping from hypothesis to probability, or array of shape (hypotheses,)
    *likelihoods : mappings from hypothesis to the probability, or density, of an observation
        Observations are taken to be independent, given the hypothesis. A mapping to arrays gives a
        posterior for each of their elements. A plain array lists the hypotheses on its last axis.

    Examples
    --------
    >>> positive = {"ill": 0.95, "well": 0.03}
    >>> round(bayes_rule({"ill": 0.02, "well": 0.98}, positive, positive)["ill"], 4)
    0.9534
    """
    named = hasattr(prior, "keys")
    weights = shares(list(dict(prior).values()) if named else prior, "The prior")
    if weights.ndim != 1:
        raise PrudentError("The prior needs one probability for each hypothesis.")
    labels = list(dict(prior)) if named else list(range(len(weights)))
    factors = _broadcast([weights, *(_likelihood(each, labels) for each in likelihoods)])
    with np.errstate(divide="ignore"):
        log_joint = np.log(factors).sum(axis=0)
    if (log_joint.max(axis=-1) == -np.inf).any():
        raise PrudentError("The observations are impossible under every hypothesis.")
    posterior = softmax(log_joint, axis=-1)
    if not named:
        return posterior
    values = posterior.tolist() if posterior.ndim == 1 else np.moveaxis(posterior, -1, 0)
    return dict(zip(labels, values, strict=True))


def _likelihood(given: Any, labels: list[Any]) -> Floats:
    """With the hypotheses along the last axis."""
    if hasattr(given, "keys"):
        values = [
            non_negative(each, "the likelihood")
            for each in in_order(given, labels, "the likelihood")
        ]
        return np.stack(_broadcast(values), axis=-1)
    table = non_negative(given, "the likelihood")
    if table.shape[-1:] != (len(labels),):
        raise PrudentError(
            f"the likelihood must map each of {labels} to a number, or list as many along its last "
            f"axis, but has shape {table.shape}."
        )
    return table


def _broadcast(arrays: list[Floats]) -> tuple[Floats, ...]:
    try:
        return np.broadcast_arrays(*arrays)
    except ValueError:
        raise PrudentError(
            "The likelihoods are arrays of different lengths. Give each the same length, or give "
            "one number."
        ) from None
