"""Off-policy evaluation of an action that is a number.

No logged row got exactly the amount chosen for it. A row's score is the forecast cost of that
amount, plus the forecast's error at its own amount times a bounded weight, which stands where
one over the propensity would. It carries any error that is a parabola in the standardised amount
to the amount chosen (a Riesz representer). The scores' mean is right if the forecasts are, or if
the amounts' spread is known and the errors are that smooth.

On the rows that the curve was learnt from, the errors are those of its own regression. A held-out
forecast knows the other rows of its item, so within the item its errors would pass for a slope.
"""

from dataclasses import replace
from functools import cached_property

import numpy as np

from prudent.decisions.problems import Choice, Pricer, Rule
from prudent.decisions.problems.price import PriceProblem
from prudent.decisions.problems.price_effects import fixed_effects, within
from prudent.decisions.problems.price_response import Refit
from prudent.evaluation.observations import RowValues
from prudent.evaluation.observations.base import OfOutcome
from prudent.evaluation.verdict.parts import ResponseCurve, ThresholdCurve
from prudent.evaluation.verdict.pricing import Pricing
from prudent.numerics.arrays import Floats, Labels
from prudent.validation.estimates import Z_95, Estimate

_DEGREE = 2
# In standard deviations: the powers are level beyond the first, and the weights beyond the second.
_FAR, _BOUND = 3.5, 2.0
_MIN_SPREAD = 0.25  # of the typical one
_MIN_LEFT = 0.25
_FAR_OUTCOME = 1e3
_POINTS = 15


class PricePricing(Pricing):
    """What any amounts would have cost the rows of a log."""

    problem: PriceProblem

    def pricer(self, outcome: Labels) -> Pricer:
        return self._pricer(self._refitted, outcome)

    def _simulated(self, outcome: Labels) -> Pricer:
        return self._pricer(self.problem, outcome)

    def _realised(self, chosen: Choice) -> Floats:
        """A cost that stops at the stock is seen in full on a sold-out day, so is not weighted."""
        rows = self.cases.follow_up
        if rows is not None:
            outcome = self.cases.completed
            far = np.where(rows.censored, _FAR_OUTCOME * (outcome + 1), outcome)
            if np.allclose(self.problem.pricer(outcome)(chosen), self.problem.pricer(far)(chosen)):
                return self.pricer(outcome)(chosen)
        return super()._realised(chosen)

    def _pricer(self, problem: PriceProblem, outcome: Labels) -> Pricer:
        response, paid = self.problem.prediction, problem.pricer(outcome)
        # The fixed effects took up a part of each error. A row that is alone has none left.
        left = np.maximum(1 - self._refit.leverage, _MIN_LEFT)

        def price(chosen: Choice) -> Floats:
            if np.array_equal(chosen, response.given):
                return paid(chosen)
            errors = paid(chosen) - problem.expected_under(chosen, response.given)
            if response.form.link == "log" and problem.is_linear:
                errors = errors * response.mean(chosen) / self._logged_mean
            return problem.expected(chosen) + errors + (self._weights(chosen) - 1) * errors / left

        return price

    def simple_rules(self) -> list[Rule]:
        return self._rules

    def values(self, chosen: Choice, less: Choice | None = None) -> RowValues:
        """Past the log's range, a forecast may be as far off as its errors usually are."""
        found, problem = super().values(chosen, less), self.problem
        given = problem.prediction.given
        errors = self.realised(given) - problem.expected(given)
        choices = [each for each in (chosen, less) if each is not None and each is not given]
        guessed = np.any([problem.unsupported(each) for each in choices], axis=0)
        if less is not None:
            guessed = guessed & (chosen != less)
        reach = guessed * np.full(len(given), np.sqrt(self.cases.mean(errors**2)))
        shifts = np.array([-reach, reach])
        if less is not None and chosen is self._rules[0].chosen:
            shifts[0] -= self._regret
        return replace(found, shifts=shifts if found.shifts is None else found.shifts + shifts)

    def excess(self, chosen: Choice, threshold: float) -> OfOutcome:
        return lambda outcome: np.maximum(self._as_if_given(chosen, outcome) - threshold, 0)

    def quantile(self, chosen: Choice, level: float) -> float:
        paid, weights = self._as_if_given(chosen, self.cases.completed), self.cases.weights
        return float(np.quantile(paid, level, weights=weights, method="inverted_cdf"))

    def curves(self) -> tuple[ThresholdCurve, ResponseCurve]:
        """The cost and the outcome as every row moves from the bottom of its range to the top."""
        cases, problem, response = self.cases, self.problem, self.problem.prediction
        rules, action = problem.across(_POINTS), response.form.action
        amounts, forecast, realised, outcomes = np.transpose(
            [
                [
                    cases.mean(rule),
                    cases.mean(problem.expected(rule)),
                    self.mean_cost(rule),
                    cases.mean(response.mean(rule)),
                ]
                for rule in rules
            ]
        )
        how = f"Every row's {action} moves from the bottom of its own range to the top."
        chosen, usual = problem.choice, response.amounts(response.curves.usual)
        average = response.elasticities(usual, of_average=True)
        value, lower, upper = map(cases.mean, average)
        return (
            ThresholdCurve(
                f"mean {action}", how, amounts, forecast, realised, self.mean_cost(chosen)
            ),
            ResponseCurve(
                action,
                amounts,
                outcomes,
                Estimate(value, (upper - lower) / (2 * Z_95), lower, upper),
                logged=cases.mean(response.given),
                chosen=cases.mean(chosen),
                at_edge=cases.mean(problem.edges(chosen) != 0),
            ),
        )

    def _as_if_given(self, chosen: Choice, outcome: Labels) -> Floats:
        """The cost, with each outcome moved along its row's curve. This rests on the model."""
        response = self.problem.prediction
        if response.form.binary:
            outcome = 1.0 * (np.random.default_rng(0).random(len(chosen)) < response.mean(chosen))
        else:
            outcome = response.moved(outcome, self._logged_mean, response.mean(chosen))
        return self.problem.pricer(outcome)(chosen)

    def _weights(self, chosen: Choice) -> Floats:
        return np.vecdot(self._powers(chosen), self._kernel)

    def _powers(self, amounts: Floats, far: float = _FAR) -> Floats:
        response = self.problem.prediction
        scores = np.clip((response.offsets(amounts) - self._centres) / self._spreads, -far, far)
        return np.vander(scores, _DEGREE + 1)

    @cached_property
    def _rules(self) -> list[Rule]:
        return super().simple_rules()

    @cached_property
    def _regret(self) -> float:
        """How far another single rule beats the one named, at an end of the slope's interval.

        The choices follow the same curve, so no row's score shows this.
        """
        cases, response, named = self.cases, self.problem.prediction, self._rules[0].chosen
        form, regrets = response.form, [0.0]
        error = np.hypot(form.slope_error, form.bend_error * cases.mean(response.offsets(named)))
        if not np.isfinite(error):
            return np.inf
        for side in -1, 1:
            other = self.problem.adjusted(slope=side * Z_95 * error)
            best = other.best_constant(self.mean_cost, cases.completed).chosen
            regrets.append(cases.mean(other.expected(named) - other.expected(best)))
        return max(regrets)

    @cached_property
    def _refit(self) -> Refit:
        """Later rows have none, but their amounts too are compared within items and periods."""
        cases, response = self.cases, self.problem.prediction
        if response.refit:
            return response.refit
        offsets, zeros = response.offsets(response.given), np.zeros(len(cases))
        units = cases.time, cases.blocks, cases.crossed
        factors = fixed_effects(offsets, cases.weights, response.categories, *units)
        return Refit(within(offsets, factors, cases.weights), zeros, zeros)

    @cached_property
    def _refitted(self) -> PriceProblem:
        return self.problem.adjusted(level=self._refit.shifts)

    @cached_property
    def _centres(self) -> Floats:
        """What the usual amounts missed of each item and period, which their forecasts miss too."""
        response = self.problem.prediction
        return response.offsets(response.given) - self._refit.offsets

    @cached_property
    def _spreads(self) -> Floats:
        response = self.problem.prediction
        spreads, offsets = response.curves.spread, response.offsets(response.given)
        spreads = np.maximum(spreads, _MIN_SPREAD * np.median(spreads))
        return spreads * self._refit.offsets.std() / (offsets.std() or 1) + 1e-300

    @cached_property
    def _kernel(self) -> Floats:
        given, weights = self.problem.prediction.given, self.cases.weights
        bounded = self._powers(given, _BOUND)
        moments = self._powers(given).T @ (weights[:, None] * bounded) / weights.sum()
        # A log of two amounts has no squares, but for the noise in its centres.
        return bounded @ np.linalg.pinv(moments, rcond=1e-3)

    @cached_property
    def _logged_mean(self) -> Floats:
        return self.problem.prediction.mean(self.problem.prediction.given)
