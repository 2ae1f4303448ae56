"""Decision problems. `decide` and the verdict use the same ones."""

import pandas as pd

from prudent.decisions.choices import suited
from prudent.decisions.costs import Costs
from prudent.decisions.problems.actions import NamedActions
from prudent.decisions.problems.base import Choice, Pricer, Problem, Rule
from prudent.decisions.problems.price import PriceProblem, check_price_costs
from prudent.decisions.problems.price_response import Response
from prudent.decisions.problems.quantity import QuantityProblem
from prudent.numerics.arrays import Ints
from prudent.prediction import Beliefs, as_prediction

__all__ = ["Choice", "NamedActions", "Pricer", "Problem", "QuantityProblem", "Rule", "problem_of"]


def problem_of(
    beliefs: Beliefs, costs: Costs | None, data: pd.DataFrame | None, rounds: Ints | None = None
) -> Problem:
    """The kind of problem that the costs state, for these rows."""
    prediction = as_prediction(beliefs)
    costs = suited(costs, prediction)
    if isinstance(prediction, Response):
        check_price_costs(costs, prediction.form.action)
        return PriceProblem(prediction, costs, data, rounds)
    kind = QuantityProblem if costs.quantity else NamedActions
    return kind(prediction, costs, data, rounds)
