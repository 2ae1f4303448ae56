"""Competing risks: the hazard of ending at all, and a classifier of the cause given the time.

A cause's hazard is the whole hazard times its chance among the rows that end then. Censoring does
not bias that chance, so it is learnt from the ended rows alone.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from prudent.blend.choosing import counterparts
from prudent.blend.members import Member, TrainingSet
from prudent.blend.summary import CrossFitted
from prudent.data import Dataset
from prudent.data.targets import as_classes
from prudent.distributions import Distribution
from prudent.distributions.checks import numbers
from prudent.errors import PrudentError
from prudent.features.coded import Coded
from prudent.formulas.conditions import Condition
from prudent.numerics.arrays import Floats, Shape
from prudent.phrases import listed
from prudent.reductions.base import Reduction
from prudent.reductions.labels import Classification, LabelBlend
from prudent.reductions.lifetimes.mixture import Hazards, LifetimeBlend
from prudent.reductions.lifetimes.unskewing import Unskewing
from prudent.tables.frames import match_column

_PERIODS, _MAX_STATES = 10, 6


@dataclass(frozen=True)
class CauseBlend:
    """`shares` gives each cause's chance for a row that ends in a period. `edges` divide those."""

    lifetimes: LifetimeBlend
    shares: LabelBlend
    unskewing: Unskewing
    edges: Annotated[Floats, Shape("edges")]

    @property
    def members(self) -> dict[str, Member]:
        return self.lifetimes.members

    @property
    def weights(self) -> Floats:
        return self.lifetimes.weights

    def belief(self, coded: Coded, given: Floats | None) -> Distribution:
        return self.lifetimes.belief(coded, given)

    def epistemic_share(self, coded: Coded, given: Floats | None) -> Floats:
        return self.lifetimes.epistemic_share(coded, given)

    def incidence(self, coded: Coded, given: Floats | None, at: Floats) -> Floats:
        """Each row's chance of having ended of each cause by its time `at`: (rows, causes)."""
        ends = np.minimum(np.append(self.edges, np.inf)[:, None], at)
        ending = np.diff(self.belief(coded, given).cdf(ends), axis=0, prepend=0)
        unskewed, incidence = self.unskewing(coded), np.zeros((len(coded), len(self.shares.labels)))
        for period, chances in enumerate(ending):
            rows = unskewed.with_column("period", np.full(len(coded), period))
            incidence += chances[:, None] * self.shares.blend.probabilities(rows)
        return incidence


@dataclass(frozen=True)
class Causes(Reduction[CauseBlend]):
    inner: Hazards

    def learn(self, training: TrainingSet, data: Dataset) -> tuple[CauseBlend, CrossFitted]:
        assert data.causes is not None
        y = training.target
        ended = np.ones(len(y), dtype=bool) if data.censored is None else ~data.censored
        labels, codes = as_classes(data.causes[ended])
        # A running row has no cause. It stays, with no weight, so that the folds are the same.
        causes = np.full(len(y), np.bincount(codes).argmax())
        causes[ended] = codes
        lifetimes, found = self.inner.learn(training.with_half_the_time(), data)
        levels = np.arange(1, _PERIODS) / _PERIODS
        edges = np.unique(np.quantile(y[ended], levels, method="inverted_cdf"))
        unskewing = Unskewing.learn(training.coded)
        rows = replace(
            training.unconstrained(),
            coded=unskewing(training.coded).with_column("period", np.searchsorted(edges, y)),
            target=causes,
            weights=training.weights * ended,
        )
        shares = Classification(counterparts(self.members), labels).learn(rows, data)[0]
        return CauseBlend(lifetimes, shares, unskewing, edges), found


def checked_times(at: ArrayLike, rows: int) -> Floats:
    """The time at which each row's incidence is wanted."""
    times = numbers(at, "at")
    if times.shape not in ((), (rows,)) or not (times >= 0).all():
        raise PrudentError(f"at is a time, 0 or more, or one for each of the {rows:,} rows.")
    return np.broadcast_to(times, rows)


def lumped_endings(frame: pd.DataFrame, formula: str) -> Iterator[str]:
    """A sentence if the formula reads one column of states, and treats several of them alike."""
    test = Condition(formula, "censored")
    names = [match_column(name, frame.columns) for name in test.columns]
    if len(names) != 1 or names[0] is None:
        return
    states = frame[[names[0]]].dropna().drop_duplicates()
    if not 2 < len(states) <= _MAX_STATES:
        return
    censored = test.mask(states)
    for rows, taken_as in (censored, "still running"), (~censored, "one kind of ending"):
        if rows.sum() > 1:
            values = listed([repr(value) for value in states[names[0]][rows].tolist()])
            yield (
                f"Rows whose {names[0]!r} is {values} are all taken as {taken_as}. If these are "
                "competing ways to end, censor only the running rows and name the column as "
                "--cause (causes= in Python). A competing ending that is censored makes the other "
                "risks too high."
            )
