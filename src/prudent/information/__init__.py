"""Entropy, divergence and mutual information: of distributions, and estimated from samples."""

from prudent.information.estimates import (
    conditional_entropy,
    estimate_entropy,
    estimate_kl_divergence,
    mutual_information,
)
from prudent.information.exact import cross_entropy, entropy, kl_divergence

__all__ = [
    "conditional_entropy",
    "cross_entropy",
    "entropy",
    "estimate_entropy",
    "estimate_kl_divergence",
    "kl_divergence",
    "mutual_information",
]
