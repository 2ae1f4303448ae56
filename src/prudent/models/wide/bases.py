"""The features of a wide model: n-grams, an encoder's vectors, or a kernel on those vectors."""

from dataclasses import dataclass
from typing import Annotated, Any, Self

import numpy as np

from prudent.features.coded import Coded
from prudent.features.grams import Grams
from prudent.numerics.arrays import Floats, Ints, Shape

# There is a weight for each term and class, and a model file holds them all.
_MAX_TERMS, _MAX_WEIGHTS = 2**17, 5_000_000


class Basis:
    """Calling it gives a design (rows, features), which the weights multiply."""

    def __call__(self, coded: Coded) -> Any:
        raise NotImplementedError

    def weights(self, design: Any, alpha: Floats) -> Floats:
        """From the dual solution for the training design."""
        return design.T @ alpha

    def gram(self, design: Any, rows: Ints) -> Floats:
        """The kernel among some of the training rows."""
        products = design[rows] @ design[rows].T
        return products if isinstance(products, np.ndarray) else products.toarray()

    def squares(self, design: Any) -> Any:
        """What each weight's variance adds to that of a row's score."""
        return design * design


@dataclass(frozen=True)
class WordBasis(Basis):
    grams: dict[str, Grams]

    @classmethod
    def learn(cls, coded: Coded, outputs: int) -> tuple[Self, Any]:
        most = min(_MAX_TERMS, _MAX_WEIGHTS // outputs) // len(coded.texts)
        learnt = {name: Grams.learn(texts, most) for name, texts in coded.texts.items()}
        basis = cls({name: grams for name, (grams, _) in learnt.items()})
        return basis, _side_by_side([matrix for _, matrix in learnt.values()])

    def __call__(self, coded: Coded) -> Any:
        return _side_by_side([grams(coded.texts[name]) for name, grams in self.grams.items()])


@dataclass(frozen=True)
class VectorBasis(Basis):
    """The vectors centred, each column's scaled alike, to a mean square length of 1 in all."""

    centre: Annotated[Floats, Shape("features")]
    scale: Annotated[Floats, Shape("features")]

    @classmethod
    def learn(cls, coded: Coded, outputs: int = 1) -> tuple[Self, Floats]:
        centres, scales = [], []
        for vectors in coded.vectors.values():
            known = vectors[~np.isnan(vectors[:, 0])]
            centres.append(known.sum(axis=0) / max(len(known), 1))
            square = ((known - centres[-1]) ** 2).sum() / max(len(known), 1) * len(coded.vectors)
            scales.append(np.full_like(centres[-1], np.sqrt(square) if square > 1e-9 else 1))
        basis = cls(np.concatenate(centres), np.concatenate(scales))
        return basis, basis(coded)

    def __call__(self, coded: Coded) -> Floats:
        return np.nan_to_num((np.hstack(list(coded.vectors.values())) - self.centre) / self.scale)


@dataclass(frozen=True)
class RadialBasis(Basis):
    """A Gaussian kernel against each training row, whose length scale is the vectors' spread."""

    standard: VectorBasis
    rows: Annotated[Floats, Shape("rows", "features")]

    @classmethod
    def learn(cls, coded: Coded, outputs: int) -> tuple[Self, Floats]:
        basis = cls(*VectorBasis.learn(coded))
        return basis, basis(coded)

    def __call__(self, coded: Coded) -> Floats:
        vectors = self.standard(coded)
        kernel = vectors @ self.rows.T
        kernel -= _half_squares(vectors)[:, None]
        kernel -= _half_squares(self.rows)
        return np.exp(kernel, out=kernel)

    def weights(self, design: Floats, alpha: Floats) -> Floats:
        return alpha

    def gram(self, design: Floats, rows: Ints) -> Floats:
        return design[np.ix_(rows, rows)]

    def squares(self, design: Floats) -> Floats:
        """Nothing: these weights are far from independent, so their variances do not add."""
        return design[:, :0]


def _half_squares(vectors: Floats) -> Floats:
    """Infinite for a row with no vector, which is then like no other row."""
    squares = np.einsum("rf,rf->r", vectors, vectors)
    return np.where(squares > 0, squares / 2, np.inf)


def _side_by_side(matrices: list[Any]) -> Any:
    from scipy.sparse import hstack

    return (hstack(matrices, "csr") / len(matrices) ** 0.5).astype(np.float32)
