"""Figures of a verdict's calibration and discrimination."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure

from prudent.errors import PrudentError
from prudent.evaluation.verdict import Verdict
from prudent.evaluation.verdict.parts import ClassChecks, NumberChecks
from prudent.numerics.arrays import Floats
from prudent.report.canvas import (
    BLUE,
    INK,
    ORANGE,
    add_legend,
    canvas,
    in_percent,
    label_text,
    line_style,
    point_style,
    reference_line,
)

MAX_CLASSES = 12

CURVES_WITH_BARS = 3


def plot_reliability(verdict: Verdict, *, boundary: bool = False) -> Figure:
    """A reliability diagram; with `boundary`, of the rows nearest the decision boundary."""
    checks = _classes(verdict)
    curves = (checks.boundary,) if boundary else checks.reliability
    subject = f" of {curves[0].label}" if len(curves) == 1 else ""
    with canvas(f"Forecast probability{subject}", "Share that happened") as (figure, axes):
        entries = []
        for index, curve in enumerate(curves):
            style = point_style(index)
            if len(curves) <= CURVES_WITH_BARS:
                axes.vlines(curve.forecast, curve.lower, curve.upper, style["color"], alpha=0.45)
            (line,) = axes.plot(curve.forecast, curve.observed, linewidth=1.1, **style)
            entries.append((line, curve.label))
        # A rare class would otherwise fill only one corner.
        limit = max(max(curve.forecast.max(), curve.upper.max()) for curve in curves)
        _unit_square(axes, min(1.0, 1.1 * limit))
        reference_line(axes, "diagonal")
        if len(curves) > 1:
            add_legend(figure, entries, room=16)
    return figure


def plot_roc(verdict: Verdict) -> Figure:
    """The ROC curve of each class against the rest, with its area in the legend."""
    rankings = _classes(verdict).rankings
    with canvas("False positive rate", "True positive rate") as (figure, axes):
        curves = [(one.label, one.false_positive_rate, one.recall, one.auc) for one in rankings]
        _class_curves(figure, axes, curves)
        reference_line(axes, "diagonal")
    return figure


def plot_precision_recall(verdict: Verdict) -> Figure:
    """The precision-recall curve of each class, with its average precision in the legend."""
    rankings = _classes(verdict).rankings
    with canvas("Recall", "Precision") as (figure, axes):
        curves = [(one.label, one.recall, one.precision, one.average_precision) for one in rankings]
        _class_curves(figure, axes, curves)
        if len(rankings) == 1:
            reference_line(axes, "across", rankings[0].base_rate)
    return figure


def plot_decision_curve(verdict: Verdict) -> Figure:
    """The net benefit of acting above each threshold, for the rarer class of two."""
    ranking = _classes(verdict).rankings[0]
    thresholds, model, everyone = ranking.net_benefit
    with canvas(f"Threshold on the chance of {ranking.label}", "Net benefit") as (figure, axes):
        (ours,) = axes.plot(thresholds, model, color=BLUE)
        (every,) = axes.plot(thresholds, everyone, "--", color=ORANGE)
        nobody = reference_line(axes, "across", 0)
        axes.set_ylim(np.array([-0.15, 1.05]) * ranking.base_rate)
        in_percent(axes.xaxis)
        add_legend(figure, [(ours, "The model"), (every, "Act on all"), (nobody, "Act on none")])
    return figure


def plot_rejection(verdict: Verdict) -> Figure:
    """The error-reject curve: the error rate on the rest as the least certain rows are rejected."""
    curve = _classes(verdict).rejection
    with canvas("Share of rows rejected", "Error rate on the rest") as (figure, axes):
        axes.plot(curve.rejected, curve.error, color=BLUE, marker="o" * (len(curve.error) < 9))
        axes.set(xlim=(-0.02, 1), ylim=np.array([-0.02, 1.08]) * (curve.error.max() or 0.01))
        in_percent(axes.xaxis, axes.yaxis)
    return figure


def plot_confusion(verdict: Verdict) -> Figure:
    """The confusion matrix of the most probable class, for up to the twelve commonest classes."""
    checks = _classes(verdict)
    totals = checks.confusion.sum(axis=1)
    shown = np.sort(np.argsort(-totals, kind="stable")[:MAX_CLASSES])
    counts = checks.confusion[np.ix_(shown, shown)]
    shares = counts / np.maximum(totals[shown, None], 1e-300)
    names = [label_text(checks.labels[index], 14) for index in shown]
    slanted = max(map(len, names)) * len(names) > 36
    height = min(2.0 + 0.3 * len(names), 3.8) + 0.5 * slanted
    with canvas("Most probable class", "True class", height) as (figure, axes):
        shades = LinearSegmentedColormap.from_list("blues", ["#f3f6f9", BLUE])
        axes.pcolormesh(shares, cmap=shades, vmin=0, vmax=1, edgecolors="white", linewidth=1.5)
        size = min(10, 290 / len(names) / len(f"{counts.max():,.0f}"))
        for (row, column), count in np.ndenumerate(counts):
            ink = "white" if shares[row, column] > 0.7 else INK
            text = f"{count:,.0f}" if count or len(names) < 5 else ""
            axes.text(column + 0.5, row + 0.5, text, c=ink, size=size, ha="center", va="center")
        middles = np.arange(len(names)) + 0.5
        slant = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"} if slanted else {}
        axes.set_xticks(middles, names, minor=False, **slant)
        axes.set_yticks(middles, names)
        axes.invert_yaxis()
        axes.tick_params(length=0)
        axes.grid(False)
        axes.spines[:].set_visible(False)
    return figure


def plot_pit(verdict: Verdict) -> Figure:
    """The histogram of the probability integral transform, which is flat for a calibrated model."""
    shares = _numbers(verdict).pit
    width = 1 / len(shares)
    with canvas("Percentile of the outcome in its forecast", "Share of rows") as (figure, axes):
        axes.bar((np.arange(len(shares)) + 0.5) * width, shares, 0.9 * width, color=BLUE, alpha=0.8)
        reference_line(axes, "across", width).set(color=INK, zorder=3)
        axes.set(xlim=(0, 1), ylim=(0, max(1.6 * width, 1.08 * shares.max())))
        axes.grid(False, axis="x")
        in_percent(axes.xaxis, axes.yaxis)
    return figure


def plot_coverage(verdict: Verdict) -> Figure:
    """The observed coverage of central prediction intervals against their nominal level."""
    curve = _numbers(verdict).coverage
    with canvas("Nominal level", "Outcomes inside") as (figure, axes):
        axes.fill_between(curve.levels, curve.lower, curve.upper, color=BLUE, alpha=0.18, lw=0)
        axes.plot(curve.levels, curve.observed, "o-", color=BLUE, linewidth=1.1)
        _unit_square(axes)
        reference_line(axes, "diagonal")
    return figure


def _class_curves(
    figure: Figure, axes: Axes, curves: list[tuple[str, Floats, Floats, float]]
) -> None:
    entries = [
        (axes.plot(x, y, **line_style(index))[0], f"{label} ({area:.3f})")
        for index, (label, x, y, area) in enumerate(curves)
    ]
    _unit_square(axes)
    add_legend(figure, entries, room=26)


def _unit_square(axes: Axes, limit: float = 1.0) -> None:
    limits = (-0.025 * limit, 1.025 * limit)
    axes.set(xlim=limits, ylim=limits)
    in_percent(axes.xaxis, axes.yaxis)


def _classes(verdict: Verdict) -> ClassChecks:
    if verdict.classes is None:
        raise PrudentError(
            "This figure is for classes. For a number, use plot_pit or plot_coverage."
        )
    return verdict.classes


def _numbers(verdict: Verdict) -> NumberChecks:
    if verdict.numbers is None:
        raise PrudentError("This figure is for a number. For classes, use plot_reliability.")
    return verdict.numbers
