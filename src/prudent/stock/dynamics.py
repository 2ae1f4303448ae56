"""How stock moves in one period. These formulas serve arrays here, and single draws in a rollout.

Stock is sold oldest first, so running totals describe it: the units that have arrived, those that
would have expired if none were sold, and those that have gone. `backorders` is 1 or 0.
"""

from typing import TypeVar

import numpy as np

from prudent.numerics.arrays import Floats

Units = TypeVar("Units", float, Floats)


def pass_period(
    arrived: Units, expired: Units, gone: Units, demand: Units, backorders: Units
) -> tuple[Units, Units, Units]:
    """The units gone by the end of the period, and those short and wasted in it."""
    short = np.maximum(demand - np.maximum(arrived - gone, 0.0), 0.0)
    taken = gone + demand - (1.0 - backorders) * short
    wasted = np.maximum(expired - taken, 0.0)
    return taken + wasted, short, wasted


def unmet(left: Units, short: Units, backorders: Units) -> Units:
    """The units that pay for a shortage: a lost sale once, and a backorder while it waits."""
    return np.maximum(-left, 0.0) + (1.0 - backorders) * short


def order_up_to(need: Units, batch: Units, pack: Units, least: Units, most: Units) -> Units:
    """An (s, S) rule's order, in whole packs, when the stock is `need` below s."""
    packed = np.ceil((need + batch) / pack - 1e-9) * pack
    return np.minimum(np.maximum(packed, least), most) * (need > 1e-9)
