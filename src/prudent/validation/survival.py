"""The Kaplan–Meier estimator, for outcomes that are right-censored."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from prudent.numerics.arrays import Floats


@dataclass(frozen=True)
class KaplanMeier:
    """A survival function, as steps. Arrays are shaped (distinct times,), censored ones included.

    `survival[k]` estimates P(T > `times[k]`), `variance` is Greenwood's estimate of its variance,
    and `at_risk` is the weight of the rows that were still observed at that time. Past the last
    time the function is held level: the rows say nothing of it there.
    """

    times: Floats
    survival: Floats
    variance: Floats
    at_risk: Floats

    def sf(self, time: ArrayLike) -> Floats:
        """P(T > time)."""
        return np.r_[1.0, self.survival][np.searchsorted(self.times, time, side="right")]

    def sf_before(self, time: ArrayLike) -> Floats:
        """P(T ≥ time), the limit of `sf` from the left."""
        return np.r_[1.0, self.survival][np.searchsorted(self.times, time, side="left")]


def kaplan_meier(
    time: ArrayLike, event: ArrayLike, weights: ArrayLike | None = None, *, reverse: bool = False
) -> KaplanMeier:
    """The Kaplan–Meier (product-limit) estimate of the survival function.

    Parameters
    ----------
    time : array of shape (rows,)
    event : bool array of shape (rows,)
        True where T = `time`; false where the row is censored, so that T > `time`.
    weights : array of shape (rows,), optional
        How many times each row counts.
    reverse : bool
        Estimate the distribution of the censoring times instead, for inverse probability of
        censoring weights. Where an event and a censoring tie, the event still comes first.
    """
    times, position = np.unique(np.asarray(time, dtype=float), return_inverse=True)
    weights = np.ones(len(position)) if weights is None else np.asarray(weights, dtype=float)
    event = np.asarray(event, dtype=bool)
    ended, lost = (np.bincount(position, weights * kind, len(times)) for kind in (event, ~event))
    later = np.r_[np.cumsum((ended + lost)[:0:-1])[::-1], 0.0][: len(times)]
    drops, survivors = (lost, later) if reverse else (ended, later + lost)
    at_risk = drops + survivors
    hazard = np.divide(drops, at_risk, out=np.zeros(len(times)), where=at_risk > 0)
    survival = np.cumprod(1 - hazard)
    terms = np.divide(hazard, survivors, out=np.zeros(len(times)), where=survivors > 0)
    return KaplanMeier(times, survival, survival**2 * np.cumsum(terms), at_risk)
