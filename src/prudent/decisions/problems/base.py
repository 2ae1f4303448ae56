"""What every kind of decision problem answers."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Self, TypeAlias

import numpy as np
import pandas as pd

from prudent.data.dataset import take
from prudent.decisions.breakpoints import breakpoints
from prudent.decisions.capacity import Allocation
from prudent.decisions.costs import Costs
from prudent.decisions.groups import allocate_by_group, group_labels, pooled
from prudent.decisions.joint.prediction import Joint, coded, joint_of
from prudent.decisions.predictions import summary_columns
from prudent.distributions import Categorical, Distribution, PointMass
from prudent.distributions.lifetime import Lifetime
from prudent.distributions.rows import add_status
from prudent.errors import CostsError
from prudent.formulas.columns import read_columns
from prudent.formulas.formula import OUTCOME, Formula
from prudent.numerics.arrays import Floats, Ints, Labels
from prudent.outcomes import outcome_of
from prudent.prediction import Prediction

Choice: TypeAlias = Labels
"""What is done for each row, as its kind of problem codes it."""

Pricer: TypeAlias = Callable[[Choice], Floats]
"""What any choice costs each row, at some outcomes that are already fixed."""

_GRID_LEVELS = np.linspace(0.02, 0.98, 13)
ON_TAIL = "rests on the tail past the last outcome seen"
_NEGLIGIBLE = 1e-4  # a chance of reaching the tail
_TOLERANCE = 0.02  # a relative change in a quantity that is too small to mention


class Rule(NamedTuple):
    """A simpler way to choose. Its `words` follow "against". It is `attainable` within limits.

    `constant` is the one quantity that it wants for every row, before each row's own bounds.
    """

    words: str
    chosen: Choice
    attainable: bool = True
    constant: float | None = None


class Problem(ABC):
    """Some rows' prediction under stated costs. It chooses, prices a choice and names simple rules.

    Attributes
    ----------
    data : the rows, if formulas use their columns
    rounds : codes of the rows that `choice` decides together, each round with its share of any
        limits; None if all the rows are one round
    responds : whether the choice is a number that changes the outcome
    quantile_rule : what `as_if` does with each row's quantile, in words
    """

    responds: ClassVar[bool] = False
    quantile_rule: ClassVar[str]

    def __init__(
        self,
        prediction: Prediction,
        costs: Costs,
        data: pd.DataFrame | None,
        rounds: Ints | None = None,
    ) -> None:
        self.prediction, self.costs, self.data, self.rounds = prediction, costs, data, rounds

    def __len__(self) -> int:
        return len(self.prediction)

    def allocate(self, rows: Ints | None = None) -> Allocation:
        """The best choice for all the rows, or for these with their share of any limits.

        Where rows tie for a scarce action, the earliest get it.
        """
        if not self.costs.per:
            return self.allocate_under(rows, self.costs if rows is None else self._share_of(rows))
        some = np.arange(len(self)) if rows is None else rows
        return allocate_by_group(
            self._share_of(some),
            self.groups[some],
            lambda own, costs: self.allocate_under(some[own], costs),
        )

    @abstractmethod
    def allocate_under(self, rows: Ints | None, costs: Costs) -> Allocation:
        """The best choice for all the rows or for these, under costs with their own limits."""

    @cached_property
    def groups(self) -> Labels:
        """Each row's day or group, if the limits hold within each."""
        return group_labels(self.costs, self.data)

    @cached_property
    def overall(self) -> Costs:
        return pooled(self.costs, self.data)

    def _share_of(self, rows: Ints) -> Costs:
        """Some whole days keep their limits, and a sample of each day's rows has its share."""
        if not self.costs.per:
            return self.costs.scaled(len(rows), len(self))
        touched = pd.Index(self.groups).isin(self.groups[rows])
        return self.costs.scaled(len(rows), int(touched.sum()))

    def explored(self, best: Allocation, share: float, seed: int | None) -> Allocation:
        """Choices drawn round the `best` ones, with their propensities."""
        raise CostsError("explore needs named actions, and these costs choose a quantity.")

    def belief_at(self, chosen: Choice) -> Distribution:
        """Each row's belief under its choice, with the status that the choice deserves."""
        return self.prediction.reference

    def decided(self, allocation: Allocation) -> dict[str, Labels]:
        """The columns of `decide`, as arrays."""
        belief = self.belief_at(allocation.chosen)
        several = isinstance(self.prediction, Joint)
        summary = summary_columns(self.prediction.summaries() if several else {"": belief})
        status = belief.status.copy()
        if self.prediction.actions:
            summary, status = summary | self.prediction.effects(), self.prediction.status
        elif isinstance(belief, Lifetime) and not self.responds:
            add_status(status, self._resting_on_tail(belief, allocation), ON_TAIL)
        return self.output(allocation) | summary | {"status": status}

    def _resting_on_tail(self, belief: Lifetime, allocation: Allocation) -> Ints:
        """The rows whose choice a much shorter or longer tail would change."""
        rows = np.flatnonzero(belief.tail_probability() > _NEGLIGIBLE)
        if not len(rows):
            return rows
        some, data, choices = self.prediction.take(rows), take(self.data, rows), []
        for each in (belief[rows], *belief[rows].other_tails()):
            problem = type(self)(some.with_reference(each), self.costs, data)
            choices.append(problem.at_prices_of(allocation))
        own, *others = choices
        tolerance = _TOLERANCE * np.abs(own) * (own.dtype.kind == "f")
        return rows[(np.abs(others - own) > tolerance).any(axis=0)]

    @abstractmethod
    def at_prices_of(self, allocation: Allocation) -> Choice:
        """Each row's own best choice, when it pays for any slot or budget that it uses."""

    @abstractmethod
    def as_if(self, outcome: Labels) -> Choice:
        """The choice of someone who acts on these outcomes, and ignores any limits."""

    @abstractmethod
    def output(self, allocation: Allocation) -> dict[str, Labels]:
        """The columns in which `decide` gives a choice."""

    @abstractmethod
    def spelt(self, chosen: Choice) -> Labels:
        """A choice as a user would write it."""

    @abstractmethod
    def pricer(self, outcome: Labels) -> Pricer:
        """A cost may overflow at a far outcome, so the caller checks the ones that it needs."""

    @abstractmethod
    def expected(self, chosen: Choice) -> Floats:
        """Each row's forecast cost."""

    @abstractmethod
    def tails(self, chosen: Choice) -> Floats:
        """Each row's forecast CVaR, under `[risk]`."""

    @abstractmethod
    def kinks(self, chosen: Choice) -> Floats:
        """The numeric outcomes at which the cost jumps or bends, shape (points, rows)."""

    @abstractmethod
    def best_constant(self, mean_cost: Callable[[Choice], float], outcomes: Labels) -> Rule:
        """The one choice for all rows that is best in hindsight, within the limits."""

    def simple_rules(self, mean_cost: Callable[[Choice], float], outcomes: Labels) -> list[Rule]:
        """The best constant, and acting on the point forecast as if it were sure."""
        return [self.best_constant(mean_cost, outcomes), self.point_rule()]

    def point_rule(self) -> Rule:
        belief = self.prediction.reference
        kind = outcome_of(belief)
        sure: Distribution
        if isinstance(belief, Categorical):
            likeliest = belief.probabilities.argmax(axis=1)[:, None]
            sure = Categorical(1.0 * (likeliest == np.arange(len(belief.labels))), belief.labels)
        else:
            sure = PointMass(kind.point(belief))
        return Rule(f"acting on the {kind.point_name}", self.believing(sure).choice)

    @cached_property
    def choice(self) -> Choice:
        """The best choice, with ties broken at random, as rows may be sorted by their outcome."""
        if not self.costs.coupled:
            return self.allocate().chosen
        order = np.random.default_rng(0).permutation(len(self))
        parts = [order]
        if self.rounds is not None:
            parts = [order[self.rounds[order] == each] for each in np.unique(self.rounds)]
        chosen = np.concatenate([self.allocate(rows).chosen for rows in parts])
        return chosen[np.argsort(np.concatenate(parts))]

    def with_costs(self, costs: Costs) -> Self:
        return type(self)(self.prediction, costs, self.data, self.rounds)

    def believing(self, belief: Distribution) -> Self:
        """The problem of someone who holds this belief, and minds no risk or guarantee."""
        costs = self.costs.without("risk").without_guarantees()
        return type(self)(self.prediction.as_simple_as(belief), costs, self.data, self.rounds)

    def among(self, rows: Ints) -> Self:
        """These rows' problem, with their share of any limits."""
        costs = self._share_of(rows)
        data, rounds = take(self.data, rows), take(self.rounds, rows)
        return type(self)(self.prediction.take(rows), costs, data, rounds)

    @cached_property
    def columns(self) -> dict[Any, Floats]:
        return read_columns(self.costs.inputs, self.data, len(self))

    def _kinks_of(self, formula: Formula, **variables: Floats) -> Floats:
        grid = self.prediction.reference.quantiles(_GRID_LEVELS).T
        scale = np.where(grid[-1] > grid[0], grid[-1] - grid[0], 1.0)
        centre = grid[len(grid) // 2]
        columns = self.columns | {step.key: np.ones(len(self)) for step in self.costs.target_inputs}
        return breakpoints(formula, OUTCOME, columns, variables, centre, scale, lambda: grid)

    def _given(self, formula: Formula, outcome: Labels, as_seen: bool) -> Floats:
        """A formula's mean at these outcomes of the first target. The rest may be `as_seen`."""
        joint = joint_of(self.prediction)
        if as_seen and joint.seen is None:
            raise CostsError(f"The costs name {joint.names[-1]!r}, so the table needs that column.")
        first = coded(joint.reference, pd.Series(np.broadcast_to(outcome, len(self))))
        known = np.full((len(joint.names), len(self)), np.nan)
        if as_seen and joint.seen is not None:
            known = np.where(joint.seen[0] == first, joint.seen, np.nan)
        known[0] = first
        return joint.expected(formula, self.columns, known)
