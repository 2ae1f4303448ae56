"""The one way to price a choice: a `Problem` on rows with an `Observation`."""

from dataclasses import replace
from functools import cached_property, partial

import numpy as np
import pandas as pd
from scipy.special import ndtr

from prudent.decisions import Costs
from prudent.decisions.potential import action_places, with_penalties
from prudent.decisions.problems import Choice, NamedActions, Pricer, Problem, Rule, problem_of
from prudent.decisions.problems.actions import chosen_entries
from prudent.decisions.problems.price import PriceProblem
from prudent.distributions.base import ignore_float_errors
from prudent.evaluation.observations import Logged, RowValues
from prudent.evaluation.observations.base import OfOutcome
from prudent.evaluation.verdict.eval_set import EvalSet, Scenarios
from prudent.evaluation.verdict.parts import ResponseCurve, ThresholdCurve
from prudent.evaluation.verdict.thresholds import threshold_curve
from prudent.formulas.columns import require_finite
from prudent.numerics.arrays import Floats, Ints, Labels

AS_LOGGED = "what was actually done"


def pricing_of(cases: EvalSet, costs: Costs) -> "Pricing":
    """Any limits in the costs are those of these rows."""
    problem = problem_of(cases.prediction, costs, cases.data, cases.rounds)
    if isinstance(problem, PriceProblem):
        from prudent.evaluation.verdict.price_pricing import PricePricing  # a subclass of Pricing

        return PricePricing(cases, problem)
    kind = LoggedPricing if isinstance(cases.observation, Logged) else Pricing
    return kind(cases, problem)


class Pricing:
    """What any choice cost each row, where the choice did not change the outcome."""

    def __init__(self, cases: EvalSet, problem: Problem) -> None:
        self.cases, self.problem = cases, problem

    def pricer(self, outcome: Labels) -> Pricer:
        return self.problem.pricer(outcome)

    def realised(self, chosen: Choice) -> Floats:
        values = self._realised(chosen)
        return require_finite(values, "The realised cost", self.cases.data)

    def mean_cost(self, chosen: Choice) -> float:
        return self.cases.mean(self._realised(chosen))

    def simple_rules(self) -> list[Rule]:
        return self.problem.simple_rules(self.mean_cost, self.cases.completed)

    @ignore_float_errors
    def values(self, chosen: Choice, less: Choice | None = None) -> RowValues:
        """The cost of a choice or, with `less`, what that second choice saves over it.

        A difference of two costs is often known, or bounded, where neither cost is.
        """

        def priced(price: Pricer) -> Floats:
            return price(chosen) if less is None else price(chosen) - price(less)

        def kinks() -> Floats:
            choices = [chosen] if less is None else [chosen, less]
            return np.concatenate([self.problem.kinks(each) for each in choices])

        cases = self.cases
        realised = self.realised(chosen) - (0 if less is None else self.realised(less))
        possible = np.array([priced(price) for price in self._possible])
        found = RowValues(realised, possible, cases.scenarios.chances)
        return cases.observation.with_bounds(
            found, lambda outcome: priced(self.pricer(outcome)), kinks, cases.weights
        )

    def excess(self, chosen: Choice, threshold: float) -> OfOutcome:
        """The function whose mean is that of the cost's excess over a threshold."""
        return lambda outcome: np.maximum(self.problem.pricer(outcome)(chosen) - threshold, 0)

    def curves(self) -> tuple[ThresholdCurve, ResponseCurve | None]:
        """The cost under one threshold for all rows, and the outcome's response to an amount."""
        return threshold_curve(self.cases, self.problem, self.mean_cost), None

    def quantile(self, chosen: Choice, level: float) -> float:
        """Of the cost, over the rows."""
        paid = self.problem.pricer(self.cases.completed)(chosen)
        weights = self._standing_for(chosen)
        return float(np.quantile(paid, level, weights=weights, method="inverted_cdf"))

    def _standing_for(self, chosen: Choice) -> Floats:
        return self.cases.weights

    def _simulated(self, outcome: Labels) -> Pricer:
        """At outcomes drawn from the model."""
        return self.pricer(outcome)

    def _realised(self, chosen: Choice) -> Floats:
        return self.cases.observation.combine(np.array([price(chosen) for price in self._seen]))

    @cached_property
    def _seen(self) -> list[Pricer]:
        return [self.pricer(outcome) for outcome in self.cases.observation.points]

    @cached_property
    def _possible(self) -> list[Pricer]:
        return [self._simulated(outcome) for outcome in self.cases.scenarios.outcomes]


class LoggedPricing(Pricing):
    """Off-policy evaluation. Tables are shaped (rows, the costs' actions)."""

    problem: NamedActions

    def __init__(self, cases: EvalSet, problem: Problem) -> None:
        super().__init__(cases, problem)
        assert isinstance(cases.observation, Logged)
        self.log = cases.observation
        self.places = action_places(problem.costs, problem.prediction.actions)
        self.taken: Ints = pd.Index(self.places).get_indexer(self.log.assignment.taken)
        """Each row's logged action among the costs'; -1 if they do not price it."""
        self.unsupported = self.log.assignment.unsupported[:, self.places]
        """Where this log cannot check a forecast."""
        table, forecast = self.problem.cost_table, self.problem.expected_costs
        self._scores = self.log.potential(table, forecast, self.places)

    def pricer(self, outcome: Labels) -> Pricer:
        return self._pricer(self._scores(outcome), outcome)

    def _simulated(self, outcome: Labels) -> Pricer:
        return self._pricer(self._scores.simulated(outcome), outcome)

    def _pricer(self, scores: Floats, outcome: Labels) -> Pricer:
        paid = self.problem.cost_table(outcome)
        return lambda chosen: chosen_entries(paid if self.was_done(chosen) else scores, chosen)

    def was_done(self, chosen: Choice) -> bool:
        """If so, its cost was seen and needs no weighting."""
        return np.array_equal(chosen, self.taken)

    def simple_rules(self) -> list[Rule]:
        best, *others = super().simple_rules()
        if (self.taken < 0).any():
            return [best, *others]
        return [best, Rule(AS_LOGGED, self.taken, self.problem.within_limits(self.taken)), *others]

    def values(self, chosen: Choice, less: Choice | None = None) -> RowValues:
        shares = self.estimated_shares(chosen)
        unsupported = (shares * self.unsupported).sum(axis=1)
        if less is not None:
            shares = shares - self.estimated_shares(less)
        found = self.log.with_extrapolation(
            super().values(chosen, less),
            (np.abs(shares) * self.unsupported).sum(axis=1),
            self.errors,
            self.cases.weights,
        )
        if self.log.follow_up is None:
            found = replace(found, unobserved=unsupported)
        if self.log.cross_fitted and self.problem.choice is (chosen if less is None else less):
            found = replace(found, instability=self._instability)
        return found

    def estimated_shares(self, chosen: Choice) -> Floats:
        """Each row's chance of each action, as far as its cost is estimated and not seen."""
        shares = self.problem.shares(chosen)
        return np.zeros(shares.shape) if self.was_done(chosen) else shares

    def excess(self, chosen: Choice, threshold: float) -> OfOutcome:
        def table(outcome: Labels) -> Floats:
            return np.maximum(self.problem.cost_table(outcome) - threshold, 0)

        beliefs, forecast = list(self.problem.prediction.marginals.values()), []
        for column, place in enumerate(self.places):
            drawn = Scenarios.of(beliefs[place], len(self.cases))
            forecast.append(drawn.expect(np.array([table(y)[:, column] for y in drawn.outcomes])))
        scores = self.log.potential(table, np.transpose(forecast), self.places)
        return lambda outcome: chosen_entries(scores(outcome), chosen)

    @cached_property
    def errors(self) -> Floats:
        """The cost of the action taken, less its forecast."""
        missed = self.log.of(self.problem.cost_table) - self.problem.expected_costs
        return chosen_entries(missed, self.taken) * (self.taken >= 0)

    def _standing_for(self, chosen: Choice) -> Floats:
        inverse = (chosen == self.taken) / self.log.assignment.propensity
        return self.cases.weights * inverse if inverse.any() else self.cases.weights

    @cached_property
    def _instability(self) -> Floats:
        """Each fold's choices follow the other folds' noise, so the folds' errors go together.

        That part of the estimate is a degenerate U-statistic, whose variance is twice what the
        rows' spread shows. It is the variance from switching to the runner-up, which a row does if
        its margin is within the error of a linear fit of the two actions' difference.
        """
        problem, cases = self.problem, self.cases
        if len(self.places) < 2:
            return np.zeros(len(cases))
        objective = (
            with_penalties(problem.objective, problem.unsupported) + problem.costs.surcharges
        )
        best, second = np.argsort(objective, axis=1, kind="stable")[:, :2].T
        of_rows = partial(chosen_entries, objective)
        squares = (self._realised(second) - self._realised(best)) ** 2
        noise = np.sqrt(cases.mean(squares) * (1 + cases.data.shape[1]) / cases.weights.sum())
        switching = ndtr((of_rows(best) - of_rows(second)) / max(noise, 1e-300))
        return switching * (1 - switching) * squares
