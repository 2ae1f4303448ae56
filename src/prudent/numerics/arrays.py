"""Array types, and the shape marks that the model loader checks."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.floating[Any]]
Ints: TypeAlias = NDArray[np.integer[Any]]
Bools: TypeAlias = NDArray[np.bool_]
Labels: TypeAlias = NDArray[Any]
"""Text, numbers or booleans that name things."""

Table: TypeAlias = Any
"""A pandas, Polars or Arrow frame, or anything NumPy reads as a matrix."""


class Shape:
    """Marks an array's axes, as in ``Annotated[Floats, Shape("features", "classes")]``.

    Within one object, axes that share a name share a length. A number is a fixed length.
    """

    def __init__(self, *axes: str | int) -> None:
        self.axes = axes


class Unsaved:
    """Marks an attribute that model files leave out: ``Annotated[T | None, Unsaved]``."""


def row_blocks(rows: int, width: int, cells: int = 2**19) -> list[slice]:
    """Slices that cover the rows in blocks of about `cells` numbers, to bound temporaries."""
    step = max(1, cells // max(width, 1))
    return [slice(start, min(start + step, rows)) for start in range(0, max(rows, 1), step)]


def random_rows(rows: int, most: int, seed: int | np.random.Generator | None) -> Ints:
    """The positions of at most `most` rows drawn at random, in order."""
    return np.sort(np.random.default_rng(seed).permutation(rows)[:most])
