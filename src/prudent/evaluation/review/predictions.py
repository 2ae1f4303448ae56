"""Each row's decision, score and errors under one model, gathered a batch at a time."""

from typing import Any

import numpy as np
import pandas as pd

from prudent.data import Dataset
from prudent.decisions import Costs
from prudent.distributions import Categorical, Distribution, PointMass, concatenate
from prudent.evaluation.ties import choose
from prudent.evaluation.verdict.eval_set import LEVEL, interval_probability
from prudent.models.predictive import predict_dist_or_point
from prudent.numerics.arrays import Floats, Labels
from prudent.outcomes import outcome_of
from prudent.validation.scores import class_codes


class Predictions:
    """Call `add` for each batch in order. `classes` are those whose calibration is to be kept."""

    def __init__(self, model: Any, costs: Costs, classes: Labels) -> None:
        self._model, self._costs, self._classes = model, costs, classes
        self._figures: list[pd.DataFrame] = []
        self._events: list[pd.DataFrame] = []
        self._chosen: list[pd.Series] = []
        self._waiting: list[Distribution] = []

    def add(self, batch: Dataset) -> None:
        belief = predict_dist_or_point(self._model, batch.inputs)
        score = outcome_of(belief).loss(belief, batch.target)
        if isinstance(belief, Categorical):
            error, events = _of_classes(belief, batch.target, self._classes)
        else:
            error, events = _of_numbers(belief, batch.target)
        self._figures.append(pd.DataFrame({"score": score, "error": error}))
        self._events.append(pd.DataFrame(events))
        if self._costs.coupled:
            self._waiting.append(belief)
        else:
            self._chosen.append(choose(belief, self._costs, batch.inputs))

    def figures(self) -> pd.DataFrame:
        """The `score`, and the `error`: 1 for a wrong class, or the outcome less the mean."""
        return pd.concat(self._figures, ignore_index=True)

    def events(self) -> dict[str, tuple[Floats, Floats]]:
        """By description: whether it happened in each row, and its forecast probability."""
        both = pd.concat(self._events, ignore_index=True)
        names = dict.fromkeys(name for name, _ in both.columns)
        return {n: (both[n, "happened"].to_numpy(), both[n, "forecast"].to_numpy()) for n in names}

    def chosen(self, data: pd.DataFrame) -> pd.Series:
        """Each row's action or quantity, with limits held over all the rows of `data`."""
        if self._waiting:
            return choose(concatenate(self._waiting), self._costs, data)
        return pd.concat(self._chosen)


_Events = dict[tuple[str, str], Floats]


def _of_classes(belief: Categorical, y: Labels, shown: Labels) -> tuple[Floats, _Events]:
    codes, chances = class_codes(y, belief.labels), belief.probabilities
    wrong = (chances.argmax(axis=1) != codes).astype(float)
    events: _Events = {}
    for label, code in zip(shown, class_codes(shown, belief.labels), strict=True):
        events |= _event(f"outcome is {label}", codes == code, chances[:, code])
    # Overconfidence cancels out of the classes' shares, but not out of this.
    return wrong, events | _event("likeliest class is right", 1 - wrong, chances.max(axis=1))


def _of_numbers(belief: Distribution, y: Floats) -> tuple[Floats, _Events]:
    if isinstance(belief, PointMass):
        return y - belief.mean(), {}
    (lower, upper), median = belief.interval(LEVEL), belief.median()
    nominal = interval_probability(belief, lower, upper)
    return y - belief.mean(), {
        **_event(f"{LEVEL:.0%} interval holds", (lower <= y) & (y <= upper), nominal),
        **_event("outcome is over the median", y > median, belief.sf(median)),
    }


def _event(name: str, happened: Labels, forecast: Floats) -> _Events:
    return {(name, "happened"): happened.astype(float), (name, "forecast"): np.clip(forecast, 0, 1)}
