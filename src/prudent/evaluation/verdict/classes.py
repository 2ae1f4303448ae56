"""Checks of class probabilities: reliability, ranking, and rejecting the least certain."""

import numpy as np

from prudent.decisions import reject_curve
from prudent.distributions import Categorical
from prudent.evaluation.verdict.cases import FALSE_ALARMS, Cases
from prudent.evaluation.verdict.parts import ClassChecks, Ranking, Rejection, Reliability
from prudent.numerics.arrays import Bools, Floats, Ints
from prudent.validation.estimates import Shares, compare_shares

_POINTS = 200
_CLASSES = 12


def check_classes(cases: Cases, confusion: Floats, margin: Floats) -> ClassChecks:
    """`confusion` counts all rows, of which `cases` may be a sample. `margin` is per case."""
    assert isinstance(cases.belief, Categorical)
    shown = classes_to_show(cases)
    closest = cases.take(np.argsort(margin, kind="stable")[: max(len(cases) // 5, 1)])
    contested = shown[np.argmax(doubt(closest)[shown])]
    return ClassChecks(
        labels=tuple(map(str, cases.belief.labels)),
        accuracy=float(np.trace(confusion) / confusion.sum()),
        confusion=confusion,
        reliability=tuple(_reliability(cases, index, len(shown)) for index in shown),
        boundary=_reliability(closest, int(contested), 1),
        rankings=tuple(
            _ranking(cases, index) for index in shown if 0 < np.mean(cases.codes == index) < 1
        ),
        rejection=_rejection(cases),
    )


def classes_to_show(cases: Cases) -> list[int]:
    """The rarer of two classes, which says all; or else the commonest that occurred."""
    assert isinstance(cases.belief, Categorical)
    counts = np.bincount(cases.codes, cases.weights, len(cases.belief.labels))
    if len(counts) == 2:
        return [int(counts[1] <= counts[0])]
    commonest = np.argsort(-counts, kind="stable")[:_CLASSES]
    return sorted(int(index) for index in commonest if counts[index])


def clearly_off(shares: Shares, checks: int) -> Bools:
    """Which cells are off by an amount that matters and that chance cannot explain.

    With enough rows any model is detectably imperfect, so the gap must also reach five points, or
    a factor of two where the event is rare.
    """
    beyond_chance = 2 * np.minimum(shares.p_below, shares.p_above) * checks < FALSE_ALARMS
    rarest = np.min([shares.forecast, shares.observed, 1 - shares.forecast, 1 - shares.observed], 0)
    return beyond_chance & (np.abs(shares.observed - shares.forecast) > np.clip(rarest, 2e-3, 0.05))


def quantile_bins(values: Floats, weights: Floats, count: int) -> tuple[Ints, Floats]:
    """Each value's bin among about `count` of equal weight, and the bins' inclusive upper edges."""
    order = np.argsort(values, kind="stable")
    reached = np.cumsum(weights[order])
    marks = np.arange(1, count) / count * reached[-1]
    edges = np.unique(values[order[np.searchsorted(reached, marks)]])
    edges = edges[edges < values.max()]
    return np.searchsorted(edges, values), edges


def doubt(cases: Cases) -> Floats:
    """How unsure the rows are of each class, in all."""
    assert isinstance(cases.belief, Categorical)
    return cases.weights @ (cases.belief.probabilities * (1 - cases.belief.probabilities))


def _reliability(cases: Cases, index: int, curves: int) -> Reliability:
    assert isinstance(cases.belief, Categorical)
    forecast = cases.belief.probabilities[:, index]
    count = int(np.clip(np.sqrt(cases.weights.sum()) / 6, 2, 10))
    bins, _ = quantile_bins(forecast, cases.weights, count)
    # Equal bins would lump a rare class's few confident forecasts with doubtful ones.
    bins = bins + np.searchsorted([0.1, 0.5, 0.9], forecast)
    happened = (cases.codes == index).astype(float)
    shares = compare_shares(happened, forecast, _merged(bins), cases.weights, cases.blocks)
    return Reliability(
        str(cases.belief.labels[index]),
        shares.forecast,
        shares.observed,
        shares.lower,
        shares.upper,
        shares.rows,
        error=float(np.average(np.abs(shares.observed - shares.forecast), weights=shares.rows)),
        sound=not clearly_off(shares, curves * len(shares.rows)).any(),
    )


def _merged(bins: Ints) -> Ints:
    """The bins, with each sliver joined to the one before it, or to the next if it is first."""
    sizes = np.bincount(bins)
    return np.maximum(np.cumsum(sizes >= min(max(len(bins) // 100, 15), 50)), 1)[bins]


def _cumulative(keys: Floats, *amounts: Floats) -> list[Floats]:
    """Running totals, from 0, over the distinct keys in rising order: ties move together."""
    _, rank = np.unique(keys, return_inverse=True)
    return [np.concatenate([[0.0], np.cumsum(np.bincount(rank, amount))]) for amount in amounts]


def _thinned(distance: Floats) -> Ints:
    """Positions spread evenly along a curve, given the rising distance travelled."""
    if len(distance) <= _POINTS:
        return np.arange(len(distance))
    marks = np.searchsorted(distance, np.linspace(distance[0], distance[-1], _POINTS))
    return np.union1d(marks, [len(distance) - 1])


def _ranking(cases: Cases, index: int) -> Ranking:
    assert isinstance(cases.belief, Categorical)
    positive = cases.weights * (cases.codes == index)
    found, false = _cumulative(
        -cases.belief.probabilities[:, index], positive, cases.weights - positive
    )
    recall, false_rate = found / found[-1], false / false[-1]
    precision = found[1:] / (found + false)[1:]
    kept = _thinned(recall + false_rate)
    return Ranking(
        str(cases.belief.labels[index]),
        false_rate[kept],
        recall[kept],
        np.concatenate([precision[:1], precision])[kept],
        auc=float(np.trapezoid(recall, false_rate)),
        average_precision=float(np.diff(recall) @ precision),
        base_rate=float(precision[-1]),
    )


def _rejection(cases: Cases) -> Rejection:
    curve = reject_curve(cases.belief, cases.outcome, sample_weight=cases.weights)
    # The error rate of the last few rows is noise.
    shown = curve[curve["rejected"] <= 0.95]
    return Rejection(shown["rejected"].to_numpy(), shown["error"].to_numpy())
