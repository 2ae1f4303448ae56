"""Every row's values, kept so that `by` can group them and a comparison can subtract them."""

from collections import defaultdict
from dataclasses import replace
from functools import cached_property, partial

import numpy as np
import pandas as pd

from prudent.decisions import Costs
from prudent.decisions.costs import as_costs
from prudent.distributions import PointMass
from prudent.errors import PrudentError, suggest
from prudent.evaluation.observations import RowValues, RowWeights
from prudent.evaluation.observations.base import OfOutcome
from prudent.evaluation.review.asked import Rival
from prudent.evaluation.review.segments import early_end
from prudent.evaluation.verdict.eval_set import LEVEL, SAMPLE_ROWS, EvalSet, interval_probability
from prudent.evaluation.verdict.pricing import Pricing, pricing_of
from prudent.numerics.arrays import Floats, random_rows
from prudent.outcomes import outcome_of
from prudent.prediction import Prediction
from prudent.tables.column import as_numbers
from prudent.tables.frames import match_column
from prudent.tables.labels import UNKNOWN, match_labels
from prudent.tables.words import locate

_MAX_CLASSES = 12


class KeptRows:
    """Named values for each of a table's `size` cases, from the verdict's own pricing.

    A choice is a quantity, or an action's position among the costs'.

    Attributes
    ----------
    costs, stated : the costs that price every rule, and whether they are more than the default
    classes : the codes of those that get figures of their own, commonest first; none for a number
    events : their descriptions, under which are kept whether each happened and its forecast
    """

    def __init__(
        self, sample: EvalSet, costs: Costs | None, size: int, read: list[str], rival: Rival | None
    ) -> None:
        self.sample, self.size, self.rival, self.stated = sample, size, rival, costs is not None
        self.costs = as_costs(costs).for_outcome(outcome_of(sample.belief).labels)
        counts = np.bincount(sample.codes) if sample.of_classes else np.zeros(0)
        self.classes = np.argsort(-counts, kind="stable")[: min(_MAX_CLASSES, sum(counts > 0))]
        self.events: dict[str, None] = {}
        # A column that neither model reads may have been recorded after the decision.
        names = [*read, *(rival.columns if rival else ())]
        found = (match_column(name, sample.data.columns) for name in names)
        self._searched = list(dict.fromkeys(filter(None, found)))
        self._values: dict[str, list[RowValues]] = defaultdict(list)
        self._asked: dict[tuple[str, str], list[pd.Series]] = defaultdict(list)
        self._batches: list[tuple[RowWeights, pd.Series, pd.DataFrame]] = []

    def add(self, cases: EvalSet, pricing: Pricing | None) -> None:
        """Without costs there is no `pricing`, and the point forecasts are priced."""
        if pricing is None:
            pricing = pricing_of(_as_happened(cases), self.costs)
        cases, chosen = pricing.cases, pricing.problem.choice
        self._keep("chosen", chosen)
        self._keep("cost", pricing.values(chosen))
        self._keep("score", cases.observation.loss(cases.belief))
        (self._add_classes if cases.of_classes else self._add_numbers)(cases)
        made = {}
        for (argument, name), cells in cases.asked.items():
            if argument == "by":
                self._asked[argument, name].append(cells)
            else:
                made[argument] = self._decisions(cells)
        if "current" in made:
            self._pair("current", pricing, made["current"], made.get("advised", chosen))
        if self.rival and cases.rival is not None:
            self._pair("against", pricing, self.rival.choice(cases, self.size, self.costs), chosen)
            self._keep("other score", cases.observation.loss(cases.as_logged(cases.rival)))
        start = sum(len(lines) for _, lines, _ in self._batches)
        drawn = random_rows(len(cases), SAMPLE_ROWS * cases.size() // self.size + 1, 0)
        searched = cases.data[self._searched].iloc[drawn].set_axis(start + drawn)
        self._batches.append((cases.rows, cases.data.index.to_series(), searched))

    def __getitem__(self, name: str) -> RowValues:
        self._values[name] = [RowValues.concatenate(self._values[name])]
        return self._values[name][0]

    @cached_property
    def rows(self) -> RowWeights:
        return RowWeights.concatenate([rows for rows, _, _ in self._batches])

    @property
    def index(self) -> pd.Index:
        """Each row's label in the table."""
        return pd.concat([lines for _, lines, _ in self._batches]).index

    @property
    def searched(self) -> pd.DataFrame:
        """The columns that either model reads, for a sample of the rows, indexed by position."""
        return pd.concat([cells for _, _, cells in self._batches])

    @property
    def by(self) -> list[pd.Series]:
        return [pd.concat(parts) for parts in self._asked.values()]

    def _keep(self, name: str, values: RowValues | Floats) -> None:
        self._values[name].append(values if isinstance(values, RowValues) else RowValues(values))

    def _event(self, name: str, happened: RowValues | Floats, forecast: Floats) -> None:
        self.events[name] = None
        self._keep(name, happened)
        self._keep(f"forecast of {name}", forecast)

    def _add_classes(self, cases: EvalSet) -> None:
        chances, labels = cases.classes.probabilities, cases.classes.labels
        wrong = 1.0 * (chances.argmax(axis=1) != cases.codes)
        self._keep("class", cases.codes.astype(float))
        self._keep("error", wrong)
        # Of two classes, the commoner is only the other's mirror.
        for code in self.classes[1:] if len(self.classes) == 2 else self.classes:
            self._event(f"outcome is {labels[code]}", 1.0 * (cases.codes == code), chances[:, code])
        # Overconfidence cancels out of the classes' shares, but not out of this.
        self._event("likeliest class is right", 1 - wrong, chances.max(axis=1))

    def _add_numbers(self, cases: EvalSet) -> None:
        def observed(function: OfOutcome, *kinks: Floats) -> RowValues:
            found, places = RowValues(cases.realised(function)), partial(np.array, kinks)
            return cases.observation.with_bounds(found, function, places, cases.weights)

        belief, mean = cases.belief, cases.belief.mean()
        self._keep("error", observed(lambda y: y - mean, mean))
        self._keep("absolute error", observed(lambda y: np.abs(y - mean), mean))
        if not isinstance(belief, PointMass):
            (lower, upper), median = cases.interval_ends, belief.median()
            nominal = np.clip(interval_probability(belief, lower, upper), 0, 1)
            over = observed(lambda y: 1.0 * (y > median), median)
            self._event(
                f"{LEVEL:.0%} interval holds", observed(cases.covers, lower, upper), nominal
            )
            self._event("outcome is over the median", over, belief.sf(median))
        for event, pair in early_end(cases, self.sample).items():
            self._event(event, *pair)

    def _pair(self, kind: str, pricing: Pricing, before: Floats, after: Floats) -> None:
        """Another rule's choice and the model's. Either is NaN where there was none."""
        own, known = pricing.problem.choice, ~np.isnan(before + after)
        ours = own if after is own else np.where(known, after, own).astype(own.dtype)
        theirs = np.where(known, before, ours).astype(own.dtype)
        self._keep(f"{kind} before", np.where(known, before, np.nan))
        self._keep(f"{kind} after", ours)
        self._keep(f"{kind} cost", pricing.values(ours))
        self._keep(f"{kind} other cost", pricing.values(theirs))
        self._keep(f"{kind} saving", pricing.values(theirs, less=ours))

    def _decisions(self, cells: pd.Series) -> Floats:
        """The choices that a column records; NaN for a gap."""
        if self.costs.quantity:
            return as_numbers(cells)
        codes = match_labels(cells, self.costs.actions)
        if (unknown := codes == UNKNOWN).any():
            at = int(unknown.argmax())
            what = (
                "an action of the costs" if self.stated else "a class. To price actions, give costs"
            )
            raise PrudentError(
                f"{locate(cells, at)}: current holds {str(cells.iloc[at])!r}, which is not {what}. "
                + suggest(str(cells.iloc[at]), self.costs.actions)
            )
        return np.where(codes < 0, np.nan, codes)


def _as_happened(cases: EvalSet) -> EvalSet:
    """With no costs a log has nothing to choose, and the forecasts of what happened remain."""
    if not cases.prediction.actions:
        return cases
    rival = None if cases.rival is None else Prediction.of(cases.as_logged(cases.rival))
    seen = cases.observation.seen
    return replace(cases, prediction=Prediction.of(cases.belief), observation=seen, rival=rival)
