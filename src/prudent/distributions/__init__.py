"""Predictive distributions: one probability distribution for each row of a table."""

from prudent.distributions.base import Distribution
from prudent.distributions.categorical import Categorical
from prudent.distributions.concatenation import concatenate
from prudent.distributions.counts import NegativeBinomial, Poisson
from prudent.distributions.discrete import Discrete
from prudent.distributions.frozen import as_distribution
from prudent.distributions.location_scale import Normal, StudentT
from prudent.distributions.mixture import Mixture
from prudent.distributions.point_mass import PointMass
from prudent.distributions.quantile_table import QuantileTable
from prudent.distributions.rounded import Rounded
from prudent.distributions.transformed import Transform, Transformed

__all__ = [
    "Categorical",
    "Discrete",
    "Distribution",
    "Mixture",
    "NegativeBinomial",
    "Normal",
    "PointMass",
    "Poisson",
    "QuantileTable",
    "Rounded",
    "StudentT",
    "Transform",
    "Transformed",
    "as_distribution",
    "concatenate",
]
