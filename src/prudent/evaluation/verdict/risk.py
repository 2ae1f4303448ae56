"""What aversion to risk gives up in the mean cost, and buys in the tail."""

import numpy as np

from prudent.decisions.problems import Choice
from prudent.evaluation.observations.base import OfOutcome
from prudent.evaluation.verdict.parts import RiskTradeOff
from prudent.evaluation.verdict.pricing import Pricing
from prudent.numerics.arrays import Floats


def risk_trade_off(pricing: Pricing) -> RiskTradeOff:
    """Compares the problem's choices with those that minimise the mean cost alone."""
    cases, averse, risk = pricing.cases, pricing.problem, pricing.problem.costs.risk
    assert risk
    own, neutral = averse.choice, averse.with_costs(averse.costs.without("risk")).choice

    def tail_term(chosen: Choice) -> OfOutcome:
        """Its mean over the rows is their CVaR (Rockafellar and Uryasev), so it can be paired."""
        value_at_risk = pricing.quantile(chosen, 1 - risk.tail)
        excess = pricing.excess(chosen, value_at_risk)
        return lambda outcome: value_at_risk + excess(outcome) / risk.tail

    def kinks() -> Floats:
        return np.concatenate([averse.kinks(own), averse.kinks(neutral)])

    own_tail, neutral_tail = tail_term(own), tail_term(neutral)
    return RiskTradeOff(
        risk.tail,
        changed=cases.mean(own != neutral),
        given_up=-cases.rows.estimate(pricing.values(neutral, less=own)),
        bought=cases.rows.estimate(cases.values(lambda y: neutral_tail(y) - own_tail(y), kinks)),
        mean_costs=(pricing.mean_cost(own), pricing.mean_cost(neutral)),
        tail_costs=(cases.mean(cases.realised(own_tail)), cases.mean(cases.realised(neutral_tail))),
        forecast_tails=(cases.mean(averse.tails(own)), cases.mean(averse.tails(neutral))),
    )
