"""Feature encoding, from frames to matrices, and basis expansions."""

from prudent.features.bases import GaussianBasis, PolynomialBasis
from prudent.features.splines import SplineBasis

__all__ = ["GaussianBasis", "PolynomialBasis", "SplineBasis"]
