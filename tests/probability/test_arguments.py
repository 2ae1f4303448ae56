"""Ordinary arguments work, and mistaken ones are named."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.stats import norm

from prudent import PrudentError
from prudent.probability import (
    BetaBinomial,
    Dirichlet,
    GammaPoisson,
    JointTable,
    MultivariateNormal,
    NormalInverseGamma,
    bayes_rule,
    maximum_likelihood,
)

PRIOR = {"ill": 0.02, "well": 0.98}
TABLE = JointTable([[0.1, 0.3], [0.4, 0.2]], {"a": [0, 1], "b": [0, 1]})
GAUSSIAN = MultivariateNormal([0, 0], np.eye(2), ["a", "b"])


def test_bayes_rule_takes_arrays_of_likelihoods():
    readings, positive = np.array([0.0, 1.0, 3.0]), {"ill": 0.95, "well": 0.03}
    ill, well = norm(2).pdf(readings), norm(0).pdf(readings)
    expected = 0.02 * 0.95 * ill / (0.02 * 0.95 * ill + 0.98 * 0.03 * well)
    densities = {"well": well, "ill": ill}
    for likelihood in densities, pd.DataFrame(densities), np.c_[ill, well]:
        assert_allclose(bayes_rule(PRIOR, likelihood, positive)["ill"], expected)
    assert_allclose(bayes_rule([0.02, 0.98], np.c_[ill, well], [0.95, 0.03])[:, 0], expected)
    assert bayes_rule(PRIOR, [0.95, 0.03]) == bayes_rule(PRIOR, positive)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: bayes_rule(0.5, 0.1), "prior"),
        (lambda: bayes_rule(PRIOR, [0.1, 0.2, 0.3]), "last axis"),
        (lambda: bayes_rule(PRIOR, {"ill": [1, 1], "well": [1, 1, 1]}), "different lengths"),
        (lambda: bayes_rule(PRIOR, {"ill": [1, 0], "well": 0}), "impossible"),
        (lambda: JointTable([0.5, 0.5], ["a", "b"]), "labels"),
        (lambda: TABLE.marginal(["a"]), "no variable"),
        (lambda: TABLE.expect(3), "function"),
        (lambda: TABLE.independent("a", "b", tolerance="small"), "tolerance"),
        (lambda: GAUSSIAN.sample(-1), "n must"),
        (lambda: GAUSSIAN.given(a=1, b=1), "leave one unknown"),
        (lambda: maximum_likelihood(3), "column"),
        (lambda: maximum_likelihood(np.eye(2), "categorical"), "one column"),
        (lambda: BetaBinomial([1, 2]), "alpha"),
        (lambda: BetaBinomial().bayes_factor("fair"), "chance"),
        (lambda: Dirichlet([[1], [2]]), "labels"),
        (lambda: GammaPoisson().bayes_factor([1, 2]), "one number"),
        (lambda: NormalInverseGamma([1, 2]), "mean"),
    ],
)
def test_errors_of_use(call, words):
    with pytest.raises(PrudentError, match=words):
        call()
