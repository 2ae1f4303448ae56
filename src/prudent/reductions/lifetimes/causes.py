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
from prudent.blend.summary import CrossFitted, HeldOut
from prudent.data import Dataset
from prudent.data.targets import as_classes
from prudent.decisions.joint.cells import Link
from prudent.decisions.joint.prediction import CauseJoint
from prudent.distributions import Categorical, Distribution
from prudent.distributions.checks import numbers
from prudent.errors import PrudentError
from prudent.features.coded import Coded
from prudent.formulas.conditions import Condition
from prudent.numerics.arrays import Floats, Shape, Unsaved
from prudent.phrases import listed
from prudent.prediction import Prediction
from prudent.reductions.base import Reduction
from prudent.reductions.labels import Classification, LabelBlend
from prudent.reductions.lifetimes.mixture import Hazards, LifetimeBlend
from prudent.reductions.lifetimes.unskewing import Unskewing
from prudent.tables.frames import match_column

_PERIODS, _MAX_STATES = 10, 6


@dataclass(frozen=True)
class CauseBlend:
    """`shares` gives each cause's chance for a row that ends in a period. `edges` divide those.

    A held-out row is cross-fitted in its own period alone. `corrections` are the ratios of those
    chances to this model's, which take the row's own influence out of its other periods too.
    """

    lifetimes: LifetimeBlend
    shares: LabelBlend
    unskewing: Unskewing
    edges: Annotated[Floats, Shape("edges")]
    corrections: Annotated[Floats | None, Unsaved] = None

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

    def joined(self, times: Prediction, name: str, coded: Coded) -> CauseJoint:
        """The prediction of these rows' times, with that of their cause, which has this name."""
        return self._joint(times, name, self.by_period(coded))

    def by_period(self, coded: Coded) -> Floats:
        """Shaped (rows, periods, causes)."""
        unskewed, periods = self.unskewing(coded), range(len(self.edges) + 1)
        rows = (unskewed.with_column("period", np.full(len(coded), each)) for each in periods)
        return np.stack([each.by_blocks(self.shares.blend.probabilities) for each in rows], axis=1)

    def held_out(self, held_out: HeldOut, name: str, data: Dataset, coded: Coded) -> CauseJoint:
        """`data` and `coded` have the held-out rows, of which `held_out` may repeat some."""
        assert self.corrections is not None
        assert data.causes is not None
        order = np.argsort(data.rows, kind="stable")
        places = order[np.searchsorted(data.rows, held_out.rows, sorter=order)]
        shares = (self.by_period(coded) * self.corrections[:, None])[places]
        shares /= shares.sum(axis=2, keepdims=True)
        causes = pd.Series(data.causes[places])
        causes = causes if held_out.censored is None else causes.mask(held_out.censored)
        joint = self._joint(Prediction.of(held_out.belief), name, shares)
        return joint.with_seen(held_out.outcome, causes.to_frame(name))

    def _joint(self, times: Prediction, name: str, shares: Floats) -> CauseJoint:
        later = (self.shares.labelled(shares[:, 0]),)
        return CauseJoint(
            times.marginals, times.copula, ("", name), later, (Link(),), None, self.edges, shares
        )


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
        shares, crossed = Classification(counterparts(self.members), labels).learn(rows, data)
        assert isinstance(crossed.belief, Categorical)
        fitted = shares.blend.probabilities(rows.coded[training.folds.held])
        corrections = (crossed.belief.probabilities + 1e-12) / (fitted + 1e-12)
        return CauseBlend(lifetimes, shares, unskewing, edges, corrections), found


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
