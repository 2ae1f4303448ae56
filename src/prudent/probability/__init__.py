"""Elementary probability: joint tables, Bayes' rule, maximum likelihood and conjugate updates."""

from prudent.probability.bayes import bayes_rule
from prudent.probability.conjugate_classes import BetaBinomial, Dirichlet
from prudent.probability.conjugate_numbers import GammaPoisson, NormalInverseGamma
from prudent.probability.joint import JointTable
from prudent.probability.likelihood import maximum_likelihood
from prudent.probability.multivariate import MultivariateNormal

__all__ = [
    "BetaBinomial",
    "Dirichlet",
    "GammaPoisson",
    "JointTable",
    "MultivariateNormal",
    "NormalInverseGamma",
    "bayes_rule",
    "maximum_likelihood",
]
