"""Rules that need no model, as beliefs to decide by. Each is learnt without the rows it is for."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.stats import chi2_contingency, rankdata
from scipy.stats.contingency import crosstab

from prudent.distributions import Categorical, Distribution, PointMass, QuantileTable
from prudent.evaluation.verdict.eval_set import EvalSet
from prudent.evaluation.verdict.lags import Earlier, LaggedOutcomes
from prudent.numerics.arrays import Bools, Floats, Ints, Labels

_FOLDS = 5
_MIN_ROWS = 30  # with fewer, a rule would be too weak to be worth beating
_MIN_CELL_ROWS = 5  # a level with fewer gets the spread of all the rows
_RELATED = 0.001  # the best of several lags is tested, so the level is strict
_LEVELS = (np.arange(50) + 0.5) / 50


class BeliefRule(NamedTuple):
    """`words` follow "against". `belief` is for the `rows` to which the rule applies."""

    words: str
    rows: Ints
    belief: Distribution


class SimpleRules:
    """Cross-fitted rules: the overall rates, one category's, and earlier values of the outcome."""

    def __init__(self, cases: EvalSet, lagged: LaggedOutcomes, seed: int) -> None:
        self.cases, self.lagged, self.every = cases, lagged, np.arange(len(cases))
        self.splits = list(_splits(cases, seed))
        rows = cases.follow_up
        self.origin = np.zeros(len(cases)) if rows is None else rows.origin
        self.y: Labels = cases.codes if cases.of_classes else cases.completed - self.origin

    def all(self, overall: bool) -> Iterator[BeliefRule]:
        """`overall`: whether rows with one belief may still get different choices."""
        if len(self.cases) < _MIN_ROWS:
            return
        if overall:
            cells = [np.zeros(len(self.y), dtype=np.intp)] * len(self.splits)
            words = "acting on the overall rates alone"
            if not self.cases.of_classes:
                words = "giving every row the overall distribution"
            yield BeliefRule(words, self.every, self._look_up(cells))
        if self.lagged.codes:
            yield self._strongest_category()
        families = self.lagged.earlier()
        for family in families:
            yield from self._earlier(family, margin=False)
        if families and not self.cases.of_classes:
            yield from self._earlier([each for family in families for each in family], margin=True)

    def _strongest_category(self) -> BeliefRule:
        codes, names = self.lagged.codes, []
        for train, _ in self.splits:
            y = self.y[train] if self.cases.of_classes else rankdata(self.y[train])
            errors = {name: self._error(cells[train], y, train) for name, cells in codes.items()}
            names.append(min(errors, key=errors.__getitem__))
        words = f"acting on {_commonest(names)} alone"
        return BeliefRule(words, self.every, self._look_up([codes[name] for name in names]))

    def _error(self, cells: Ints, y: Floats, train: Bools) -> float:
        """The squared error within cells, by generalised cross-validation."""
        weights = self.cases.weights[train]
        sizes = np.bincount(cells, weights)
        if self.cases.of_classes:
            sums, total = self._class_totals(cells, y, weights, len(sizes)), weights.sum()
        else:
            sums, total = np.bincount(cells, weights * y).astype(float)[:, None], weights @ y**2
        within = total - (np.square(sums[sizes > 0]).sum(axis=1) / sizes[sizes > 0]).sum()
        return float(within / (1 - np.count_nonzero(sizes) / (len(y) + 1)) ** 2)

    def _earlier(self, candidates: list[Earlier], margin: bool) -> Iterator[BeliefRule]:
        # Where no earlier fold reaches back so far, the later ones choose.
        chosen = [
            min(candidates, key=lambda each: (self._miss(each, train), self._miss(each, ~test)))
            for train, test in self.splits
        ]
        values = np.empty(len(self.y))
        for each, (_, test) in zip(chosen, self.splits, strict=True):
            values[test] = each.values[test]
        rows = np.flatnonzero(~np.isnan(values))
        if len(rows) < _MIN_ROWS:
            return
        if self.cases.of_classes:
            if not _go_together(values[rows], self.y[rows]):
                return
            cells = [np.nan_to_num(each.values + 1).astype(np.intp) for each in chosen]
            belief = self._look_up(cells)[rows]
        else:
            belief = self._with_margin(chosen, rows) if margin else PointMass(values[rows])
        names = [each.words for each in chosen]
        words = f"acting on {_commonest(names)}{' and its usual error' if margin else ''}"
        if len(rows) < len(values):
            words += f" ({int(100 * len(rows) / len(values))}% of rows have one)"
        yield BeliefRule(words, rows, belief)

    def _miss(self, earlier: Earlier, train: Bools) -> float:
        """The mean error on the training rows that have an earlier value."""
        rows = train & ~np.isnan(earlier.values)
        if rows.sum() < _MIN_ROWS:
            return np.inf
        values, cases = earlier.values[rows], self.cases
        errors = values != self.y[rows] if cases.of_classes else abs(values - cases.completed[rows])
        return float(np.average(errors, weights=cases.weights[rows]))

    def _with_margin(self, chosen: list[Earlier], rows: Ints) -> Distribution:
        """Errors are ratios for a positive outcome, so that series of any size can share them."""
        y, knots = self.cases.completed, np.empty((len(self.y), len(_LEVELS)))
        for earlier, (train, test) in zip(chosen, self.splits, strict=True):
            values = earlier.values
            ratios = not (values <= 0).any()
            errors = (y / values if ratios else y - values)[train & ~np.isnan(values)]
            usual = np.quantile(errors, _LEVELS) if len(errors) else float(ratios)
            knots[test] = (np.multiply if ratios else np.add)(values[test, None], usual)
        return QuantileTable(_LEVELS, knots[rows])

    def _look_up(self, cells_by_fold: Sequence[Ints]) -> Distribution:
        """Gives each row the class shares, or the quantiles, of the training rows in its cell."""
        cases = self.cases
        found = np.empty((len(cases), len(cases.classes.labels if cases.of_classes else _LEVELS)))
        for cells, (train, test) in zip(cells_by_fold, self.splits, strict=True):
            learnt = cells[train], self.y[train], cases.weights[train], cells.max() + 1
            if cases.of_classes:
                totals = self._class_totals(*learnt)
                # One row's worth of the overall shares stands in for a rare level.
                totals += totals.sum(axis=0) / train.sum()
                table = totals / totals.sum(axis=1, keepdims=True)
            else:
                table = _quantiles_by_cell(*learnt)
            found[test] = table[cells[test]]
        if cases.of_classes:
            return Categorical(found, cases.classes.labels)
        return QuantileTable(_LEVELS, found + self.origin[:, None])

    def _class_totals(self, cells: Ints, y: Floats, weights: Floats, count: int) -> Floats:
        classes = len(self.cases.classes.labels)
        totals = np.bincount(cells * classes + y.astype(np.intp), weights, count * classes)
        return totals.reshape(count, classes).astype(float)


def _splits(cases: EvalSet, seed: int) -> Iterator[tuple[Bools, Bools]]:
    """Groups stay whole. In time a rule learns from earlier folds, but in the first from later."""
    units, blocked = np.arange(len(cases)), False
    if cases.blocks is not None and np.ptp(cases.blocks):
        units, blocked = np.unique(cases.blocks, return_inverse=True)[1], True
    forward, count = blocked and cases.time is not None, units.max() + 1
    order = np.arange(count) if forward else np.random.default_rng(seed).permutation(count)
    folds = (order * _FOLDS // count)[units]
    for fold in np.unique(folds):
        yield folds < fold if forward and fold else folds != fold, folds == fold


def _quantiles_by_cell(cells: Ints, y: Floats, weights: Floats, count: int) -> Floats:
    order = np.lexsort((y, cells))
    sizes = np.bincount(cells, weights, count)
    marks = (np.cumsum(sizes) - sizes)[:, None] + sizes[:, None] * _LEVELS
    at = np.minimum(np.searchsorted(np.cumsum(weights[order]), marks), len(y) - 1)
    overall = np.quantile(y, _LEVELS, weights=weights, method="inverted_cdf")
    enough = np.bincount(cells, minlength=count) >= _MIN_CELL_ROWS
    return np.where(enough[:, None], y[order[at]], overall)


def _go_together(earlier: Floats, classes: Labels) -> bool:
    """If an earlier class says nothing of a row's own, a rule from it would be only noise."""
    return bool(chi2_contingency(crosstab(earlier, classes).count).pvalue < _RELATED)


def _commonest(names: list[str]) -> str:
    return Counter(names).most_common(1)[0][0]
