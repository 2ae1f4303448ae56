"""Off-policy evaluation by augmented inverse propensity weighting (AIPW).

A row's score for an action is its forecast, plus, if the row got that action, the forecast's error
over its propensity. The scores' mean is right if either the forecasts or the propensities are.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from prudent.decisions import Costs, allocate, allocation_table, objectives
from prudent.decisions.capacity import cheapest
from prudent.decisions.potential import Potential, action_places, barred
from prudent.distributions import Distribution
from prudent.evaluation.verdict.eval_set import EvalSet
from prudent.numerics.arrays import Bools, Floats, Ints, Labels
from prudent.reductions.actions.propensities import Assignment
from prudent.validation.estimates import Estimate, mean_estimate

_ROWS_FOR_SLOPES = 30


def widened(found: Estimate, factor: float = 1.0, bias: float = 0.0) -> Estimate:
    """With an interval `factor` times as wide, which also allows for a `bias` either way."""
    half = (found.upper - found.value) * factor + bias
    return replace(found, lower=found.value - half, upper=found.value + half)


@dataclass(frozen=True)
class ActionLog:
    """Rows with known outcomes, each action's beliefs, and how the rows came by their actions.

    `folds` has the rows of each fold, shuffled so that the table's order breaks no tie. Forecasts
    are compared only within a fold: one whose outcomes ran high got lower forecasts for it.
    """

    cases: EvalSet
    beliefs: dict[Any, Distribution]
    assignment: Assignment
    folds: list[Ints]

    def scores(self, forecast: Floats, observed: Floats, places: Ints) -> Floats:
        """For the actions at `places`; `forecast` and the result are (rows, places)."""
        got = self.assignment.taken[:, None] == places
        if (missed := self.assignment.misfit) is not None and missed.any():
            # A cost may rise or fall with the outcome, and at its own rate under each action.
            pairs = zip(got.T, (observed - forecast).T, strict=True)
            slopes = [np.linalg.lstsq(missed[rows], errors[rows])[0] for rows, errors in pairs]
            enough = got.sum(axis=0) >= _ROWS_FOR_SLOPES
            forecast = forecast + missed @ np.transpose(slopes) * enough
        return forecast + got * (observed - forecast) / self.assignment.propensity[:, None]

    def estimate(self, values: Floats) -> Estimate:
        return mean_estimate(values, self.cases.weights, self.cases.blocks)

    def noise(self, errors: Floats) -> float:
        """How far off an extrapolation is allowed to be: as far as one row's outcome usually is."""
        return float(np.sqrt(self.cases.mean(errors**2)))


class PricedLog:
    """A log under costs. Tables are shaped (rows, the costs' actions)."""

    def __init__(self, log: ActionLog, costs: Costs) -> None:
        self.log, self.costs, data = log, costs, log.cases.data
        self.places = action_places(costs, list(log.beliefs))
        self.expected, self.objective = objectives(log.beliefs, costs, data)
        self.paid = costs.matrix(log.cases.outcome, data)
        """What each action costs at the outcome that happened, which only one of them brought."""
        self.scores = log.scores(self.expected, self.paid, self.places)
        self.barred: Bools = Potential(log.beliefs).unsupported(costs)
        self.uses = allocation_table(0 * self.paid, costs, data)[:, -len(self.places) :]

    @cached_property
    def chosen(self) -> Ints:
        """The policy's actions. Each fold has its share of the limits."""
        costs, objective = self.costs, barred(self.objective, self.barred)
        if not costs.coupled:
            return cheapest(objective + costs.surcharges)
        table = np.hstack([objective, self.uses]) if costs.budget else objective
        chosen = np.empty(len(table), dtype=np.intp)
        for rows in self.log.folds:
            share = costs.scaled(len(rows), len(table))
            chosen[rows] = allocate(lambda: [table[rows]], len(rows), share).chosen  # noqa: B023
        return chosen

    @cached_property
    def taken(self) -> Ints:
        """Each row's logged action among the costs'; -1 if they do not price it."""
        return pd.Index(self.places).get_indexer(self.log.assignment.taken)

    @property
    def unsupported(self) -> Bools:
        """Where this log cannot check a forecast. `barred` is where the training log could not."""
        return self.log.assignment.unsupported[:, self.places]

    def bias(self, shares: Floats) -> float:
        """The possible bias, from unsupported actions, of the scores weighted by these shares."""
        errors = self.of(self.paid - self.expected, self.taken) * (self.taken >= 0)
        extrapolated = (np.abs(shares) * self.unsupported).sum(axis=1)
        return self.log.cases.mean(extrapolated) * self.log.noise(errors)

    @cached_property
    def shares(self) -> Floats:
        """The policy's actions, as a chance of each."""
        return np.eye(len(self.places))[self.chosen]

    def of(self, table: Labels, chosen: Ints | None = None) -> Labels:
        """Each row's entry for an action, by default the policy's."""
        return table[np.arange(len(table)), self.chosen if chosen is None else chosen]

    def within_limits(self, shares: Floats) -> bool:
        """Whether a rule with these chances of each action keeps the limits, floors and budget."""
        costs, rows = self.costs, len(self.paid)
        shares = np.broadcast_to(shares, self.paid.shape)
        counts = dict(zip(costs.actions, shares.sum(axis=0), strict=True))
        return (
            all(counts[name] <= most for name, most in costs.limits(rows).items())
            and all(counts[name] >= least for name, least in costs.floors(rows).items())
            and (not costs.budget or (shares * self.uses).sum() <= costs.budget.most)
        )
