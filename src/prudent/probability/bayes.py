"""Bayes' rule over labelled hypotheses."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy.special import softmax

from prudent.distributions.checks import shares
from prudent.errors import PrudentError
from prudent.probability.observations import by_label


def bayes_rule(prior: Mapping[Any, float], *likelihoods: Mapping[Any, float]) -> dict[Any, float]:
    """The posterior probability of each hypothesis.

    Parameters
    ----------
    prior : mapping from hypothesis to probability
    *likelihoods : mappings from hypothesis to the probability, or density, of an observation
        Observations are taken to be independent, given the hypothesis.

    Examples
    --------
    >>> positive = {"ill": 0.95, "well": 0.03}
    >>> round(bayes_rule({"ill": 0.02, "well": 0.98}, positive, positive)["ill"], 4)
    0.9534
    """
    labels = list(dict(prior))
    factors = [shares(by_label(prior, labels, "The prior"), "The prior")]
    factors += [by_label(each, labels, "the likelihood") for each in likelihoods]
    with np.errstate(divide="ignore"):
        log_joint = np.log(factors).sum(axis=0)
    if log_joint.max() == -np.inf:
        raise PrudentError("The observations are impossible under every hypothesis.")
    return dict(zip(labels, softmax(log_joint).tolist(), strict=True))
