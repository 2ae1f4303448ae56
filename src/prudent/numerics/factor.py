"""The triangular square root of a scatter matrix: all that least squares needs from the rows."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
from scipy.linalg.lapack import dgeqrt

from prudent.numerics.arrays import Floats, Shape
from prudent.numerics.moments import Moments, shifted_blocks, typical_row

# A Gram matrix loses as many digits as its condition number has. These limits leave nine or more.
_SAFE_CONDITION = 1e5
_SAFE_UNEXPLAINED = 1e-6


@dataclass(frozen=True)
class Factor:
    """Like `Moments`, but holding the upper-triangular `root` whose square is the scatter."""

    count: float
    origin: Annotated[Floats, Shape("columns")]
    shift: Annotated[Floats, Shape("columns")]
    root: Annotated[Floats, Shape("rank", "columns")]

    @classmethod
    def of(cls, X: Floats, y: Floats, weights: Floats | None = None) -> "Factor":
        """The factor of [X, y]: by Cholesky where that is safe, and else by QR in blocks."""
        if len(X) > X.shape[1] + 1:
            moments = Moments.of(X, y, weights=weights)
            if (root := _safe_cholesky(moments.scatter, X.shape[1])) is not None:
                return cls(moments.count, moments.origin, moments.shift, root)
        origin = typical_row((X, y))
        root = np.zeros((1, len(origin) + 1))
        for block in shifted_blocks((X, y), origin, weights):
            root = qr_triangle(root, block)
        # The leading column of ones has centred the others.
        count = len(X) if weights is None else weights.sum()
        return cls(float(count), origin, root[0, 1:] / (root[0, 0] or 1.0), root[1:, 1:])

    def __add__(self, other: "Factor") -> "Factor":
        if not (self.count and other.count):
            return self if self.count else other
        count = self.count + other.count
        difference = (other.origin - self.origin) + (other.shift - self.shift)
        between = np.sqrt(self.count * other.count / count) * difference[None]
        shift = self.shift + difference * (other.count / count)
        return Factor(count, self.origin, shift, qr_triangle(self.root, other.root, between))

    def select(self, columns: list[int]) -> "Factor":
        """The factor of these columns alone."""
        root = qr_triangle(self.root[:, columns])
        return Factor(self.count, self.origin[columns], self.shift[columns], root)


def qr_triangle(*blocks: Floats) -> Floats:
    """R of the QR factorisation of the blocks, stacked."""
    stacked = np.empty((sum(map(len, blocks)), blocks[0].shape[1]), order="F")
    np.concatenate(blocks, out=stacked)
    size = min(stacked.shape)
    return np.triu(dgeqrt(min(size, 32), stacked, overwrite_a=True)[0][:size])


def _safe_cholesky(scatter: Floats, inputs: int) -> Floats | None:
    varying = np.flatnonzero(scatter.diagonal() > 0)
    sizes = np.sqrt(scatter.diagonal()[varying])
    correlation = scatter[np.ix_(varying, varying)] / np.outer(sizes, sizes)
    try:
        upper = np.linalg.cholesky(correlation, upper=True)
    except np.linalg.LinAlgError:
        return None
    varying_inputs = int((varying < inputs).sum())
    if (upper.diagonal() ** 2 < _SAFE_UNEXPLAINED).any():
        return None
    if varying_inputs:
        eigenvalues = np.linalg.eigvalsh(correlation[:varying_inputs, :varying_inputs])
        if eigenvalues[-1] > _SAFE_CONDITION * eigenvalues[0]:
            return None
    root = np.zeros_like(scatter)
    root[np.ix_(varying, varying)] = upper * sizes
    return root
