"""Reliability diagrams, ROC and precision-recall curves, and the error-reject curve."""

import numpy as np
from sklearn.metrics import roc_curve

from prudent.decisions import reject_curve
from prudent.evaluation.verdict.eval_set import EvalSet
from prudent.evaluation.verdict.parts import ClassChecks, Ranking, Rejection, Reliability
from prudent.numerics.arrays import Floats, Ints
from prudent.validation.estimates import GAPS, Z_95, Shares, compare_shares, miscalibrated

_POINTS = 200
_CLASSES = 12
_ONE_SIDED = 1.645 / Z_95  # the reach of a one-sided 95% limit, over that of an interval
_OF_RATE = 0.3  # the mean gap that matters for a rare class, as a share of its rate
_ROWS_PER_BIN = 6  # in units of √rows, so that both the bins and their precision grow


def check_classes(cases: EvalSet, confusion: Floats, margin: Floats) -> ClassChecks:
    """`confusion` counts all rows, of which `cases` may be a sample. `margin` is per case."""
    shown = classes_to_show(cases)
    closest = cases[np.argsort(margin, kind="stable")[: max(len(cases) // 5, 1)]]
    contested = shown[np.argmax(gini_by_class(closest)[shown])]
    return ClassChecks(
        labels=tuple(map(str, cases.classes.labels)),
        accuracy=float(np.trace(confusion) / confusion.sum()),
        confusion=confusion,
        reliability=tuple(_reliability(cases, index, len(shown)) for index in shown),
        boundary=_reliability(closest, int(contested), 1),
        rankings=tuple(
            _ranking(cases, index) for index in shown if 0 < np.mean(cases.codes == index) < 1
        ),
        rejection=_rejection(cases),
    )


def classes_to_show(cases: EvalSet) -> list[int]:
    """The rarer of two classes, as the other mirrors it; or else the commonest that occurred."""
    counts = np.bincount(cases.codes, cases.weights, len(cases.classes.labels))
    if len(counts) == 2:
        return [int(counts[1] <= counts[0])]
    commonest = np.argsort(-counts, kind="stable")[:_CLASSES]
    return sorted(int(index) for index in commonest if counts[index])


def quantile_bins(values: Floats, weights: Floats, count: int) -> tuple[Ints, Floats]:
    """Each value's bin among about `count` of equal weight, and the bins' inclusive upper edges."""
    levels = np.arange(1, count) / count
    edges = np.unique(np.quantile(values, levels, weights=weights, method="inverted_cdf"))
    edges = edges[edges < values.max()]
    return np.searchsorted(edges, values), edges


def gini_by_class(cases: EvalSet) -> Floats:
    """Each class's part of the Gini impurity, p(1 − p), summed over the rows."""
    return cases.weights @ (cases.classes.probabilities * (1 - cases.classes.probabilities))


def _reliability(cases: EvalSet, index: int, curves: int) -> Reliability:
    forecast = cases.classes.probabilities[:, index]
    count = int(np.clip(np.sqrt(cases.weights.sum()) / _ROWS_PER_BIN, 2, 10))
    bins, _ = quantile_bins(forecast, cases.weights, count)
    # Equal bins would mix a rare class's few confident forecasts with uncertain ones.
    bins = bins + np.searchsorted([0.1, 0.5, 0.9], forecast)
    happened = (cases.codes == index).astype(float)
    shares = compare_shares(happened, forecast, _merged(bins), cases.weights, cases.blocks)
    error = float(np.average(np.abs(shares.observed - shares.forecast), weights=shares.rows))
    return Reliability(
        str(cases.classes.labels[index]),
        shares.forecast,
        shares.observed,
        shares.lower,
        shares.upper,
        shares.rows,
        error=error,
        sound=not miscalibrated(shares, curves * len(shares.rows)).any(),
        conclusive=_conclusive(shares, error, cases.overstatement)
        and not (forecast == 1 - happened).any(),
    )


def _conclusive(shares: Shares, error: float, overstatement: float) -> bool:
    """Whether an upper 95% limit on the mean gap, `error`, is below the gap that matters."""
    portions = shares.rows / shares.rows.sum()
    reach = np.maximum(shares.upper - shares.observed, shares.observed - shares.lower)
    limit = error + _ONE_SIDED * overstatement * np.linalg.norm(portions * reach)
    rate = portions @ shares.observed
    return bool(limit <= np.clip(_OF_RATE * min(rate, 1 - rate), *GAPS))


def _merged(bins: Ints) -> Ints:
    """The bins, with each small one merged into the previous one, or the first into the next."""
    sizes = np.bincount(bins)
    return np.maximum(np.cumsum(sizes >= min(max(len(bins) // 100, 15), 50)), 1)[bins]


def _thinned(distance: Floats) -> Ints:
    """Positions spread evenly along a curve, given the rising distance travelled."""
    if len(distance) <= _POINTS:
        return np.arange(len(distance))
    marks = np.searchsorted(distance, np.linspace(distance[0], distance[-1], _POINTS))
    return np.union1d(marks, [len(distance) - 1])


def _ranking(cases: EvalSet, index: int) -> Ranking:
    positive, forecast = cases.codes == index, cases.classes.probabilities[:, index]
    false_rate, recall, _ = roc_curve(
        positive, forecast, sample_weight=cases.weights, drop_intermediate=False
    )
    found = cases.mean(positive) * recall[1:]
    precision = found / (found + cases.mean(~positive) * false_rate[1:])
    kept = _thinned(recall + false_rate)
    return Ranking(
        str(cases.classes.labels[index]),
        false_rate[kept],
        recall[kept],
        np.concatenate([precision[:1], precision])[kept],
        auc=float(np.trapezoid(recall, false_rate)),
        average_precision=float(np.diff(recall) @ precision),
        base_rate=float(precision[-1]),
        net_benefit=_net_benefit(cases, index),
    )


def _net_benefit(cases: EvalSet, index: int) -> Floats:
    """Vickers and Elkin's decision curve: rows of thresholds, then the model's and acting on all.

    Acting above a threshold t says that a false alarm costs t / (1 − t) of a case found.
    """
    forecast, positive = cases.classes.probabilities[:, index], cases.codes == index
    highest = np.clip(np.quantile(forecast, 0.99), 0.02, 0.9)
    thresholds = np.linspace(highest / 50, highest, 50)[:, None]
    worth = np.where(positive, 1, -thresholds / (1 - thresholds)) * cases.weights
    sums = (worth * (forecast >= thresholds)).sum(axis=1), worth.sum(axis=1)
    return np.vstack([thresholds.T, np.array(sums) / cases.weights.sum()])


def _rejection(cases: EvalSet) -> Rejection:
    curve = reject_curve(cases.belief, cases.outcome, sample_weight=cases.weights)
    # The error rate of the last few rows is noise.
    shown = curve[curve["rejected"] <= 0.95]
    return Rejection(shown["rejected"].to_numpy(), shown["error"].to_numpy())
