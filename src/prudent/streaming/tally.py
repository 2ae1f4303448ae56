"""Counts of what was predicted or decided, gathered a batch at a time."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

_MAX_STATUSES = 100
_MAX_REASONS = 100_000  # more than the columns of any table can give


@dataclass
class Tally:
    """Counts of the rows that were written.

    Attributes
    ----------
    rows : int
    actions, statuses : dict
        How many rows got each. Past 100 different statuses, the rest count as "other".
    expected_cost : float or None
        The mean over the rows that were decided.
    slot_values : dict
        For each limited action, what one more slot would save.
    notes : list of str
    reasons : dict
        How many rows were flagged for each reason. One status may give several.
    budget_price : float or None
        What one more unit of the budget would save.
    decided : int
        How many rows got a choice. One that has already ended gets none.
    """

    rows: int = 0
    actions: Counter[Any] = field(default_factory=Counter)
    statuses: Counter[str] = field(default_factory=Counter)
    expected_cost: float | None = None
    slot_values: dict[str, float] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    reasons: Counter[str] = field(default_factory=Counter)
    budget_price: float | None = None
    decided: int = 0

    def add(self, results: pd.DataFrame) -> None:
        """Count one more batch."""
        self.rows += len(results)
        if "expected_cost" in results and results["expected_cost"].count():
            costs, mean = results["expected_cost"], self.expected_cost or 0.0
            self.decided += int(costs.count())
            self.expected_cost = mean + float((costs - mean).sum()) / self.decided
        if "action" in results:
            self.actions.update(results["action"].value_counts().to_dict())
        for status, count in results["status"].value_counts().to_dict().items():
            listed = status in self.statuses or len(self.statuses) < _MAX_STATUSES
            self.statuses[status if listed or status == "ok" else "other"] += count
            for reason in status.split("; ") if status != "ok" else ():
                if reason in self.reasons or len(self.reasons) < _MAX_REASONS:
                    self.reasons[reason] += count
