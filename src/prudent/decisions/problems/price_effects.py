"""Fixed effects, by which prices are compared within an item or a period."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from prudent.numerics.arrays import Floats, Ints

_MIN_LEFT = 0.1  # of the offsets' variance, by a period or a group that is held fixed


def within(values: Floats, factors: Sequence[Ints], weights: Floats, sweeps: int = 10) -> Floats:
    """`values` less their weighted least-squares fit on one effect for each level of each factor.

    A factor has each row's level, as a code from 0. The method is alternating projections.
    """
    for codes in list(factors) * (sweeps if len(factors) > 1 else 1):
        means = np.bincount(codes, weights * values) / (np.bincount(codes, weights) + 1e-300)
        values = values - means[codes]
    return values


def fixed_effects(
    offsets: Floats, weights: Floats, categories: Floats, *units: pd.Series | Ints | None
) -> list[Ints]:
    """The factors within whose levels amounts are compared: categories, and periods or groups.

    A factor cannot serve if most rows are alone in their level. Nor can a period or a group that
    all but sets the amount, as where every shop has the week's one price.
    """
    factors = []
    for place, values in enumerate([*categories.T, *(each for each in units if each is not None)]):
        codes = pd.factorize(values, use_na_sentinel=False)[0]
        left = within(offsets, [codes], weights).var()
        varies = place < categories.shape[1] or left > _MIN_LEFT * offsets.var()
        if varies and is_repeated(codes):
            factors.append(codes)
    return factors


def is_repeated(levels: Floats | Ints) -> bool:
    """Whether most rows share their level with another."""
    return bool(pd.Series(levels).duplicated(keep=False).mean() > 0.5)
