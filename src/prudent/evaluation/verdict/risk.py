"""What aversion to risk gives up in the mean cost, and buys in the tail."""

from functools import partial

import numpy as np

from prudent.evaluation.verdict.censoring import bounded
from prudent.evaluation.verdict.parts import RiskTradeOff
from prudent.evaluation.verdict.problem import Problem
from prudent.numerics.arrays import Floats, Labels


def risk_trade_off(averse: Problem) -> RiskTradeOff:
    """Compares the problem's choices with those that minimise the mean cost alone."""
    cases, risk = averse.cases, averse.costs.risk
    assert risk
    own, neutral = averse.current, type(averse)(cases, averse.costs.without("risk")).current

    def value_at_risk(chosen: Labels) -> float:
        paid = averse.cost(chosen, cases.completed)
        return float(np.quantile(paid, 1 - risk.tail, weights=cases.weights, method="inverted_cdf"))

    def tail_term(chosen: Labels, threshold: float, outcome: Labels) -> Floats:
        """Its mean over the rows is their CVaR (Rockafellar and Uryasev), so it can be paired."""
        return threshold + np.maximum(averse.cost(chosen, outcome) - threshold, 0) / risk.tail

    def kinks() -> Floats:
        return np.concatenate([averse.kinks(own), averse.kinks(neutral)])

    own_tail, neutral_tail = (partial(tail_term, c, value_at_risk(c)) for c in (own, neutral))
    return RiskTradeOff(
        risk.tail,
        changed=cases.mean(own != neutral),
        given_up=bounded(cases, lambda y: averse.cost(own, y) - averse.cost(neutral, y), kinks)[0],
        bought=bounded(cases, lambda y: neutral_tail(y) - own_tail(y), kinks)[0],
        mean_costs=(cases.mean(averse.realised(own)), cases.mean(averse.realised(neutral))),
        tail_costs=(cases.mean(cases.realised(own_tail)), cases.mean(cases.realised(neutral_tail))),
        forecast_tails=(cases.mean(averse.tails(own)), cases.mean(averse.tails(neutral))),
    )
