"""Bayesian decision theory: costs, and the actions that minimise their expectation."""

from prudent.decisions.base_rates import combine, shift_base_rate
from prudent.decisions.capacity import Allocation, allocate
from prudent.decisions.choices import allocation_table, expected_costs, objectives
from prudent.decisions.costs import Costs
from prudent.decisions.perfect_information import perfect_information_value
from prudent.decisions.predictions import prediction_table
from prudent.decisions.prevalence import BaseRateEstimate, Calibration, estimate_base_rate
from prudent.decisions.probabilities import read_probabilities, read_quantiles
from prudent.decisions.rejection import reject_curve
from prudent.decisions.rule import decide

__all__ = [
    "Allocation",
    "BaseRateEstimate",
    "Calibration",
    "Costs",
    "allocate",
    "allocation_table",
    "combine",
    "decide",
    "estimate_base_rate",
    "expected_costs",
    "objectives",
    "perfect_information_value",
    "prediction_table",
    "read_probabilities",
    "read_quantiles",
    "reject_curve",
    "shift_base_rate",
]
