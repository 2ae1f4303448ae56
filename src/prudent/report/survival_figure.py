"""Predicted survival against the Kaplan–Meier estimate."""

from matplotlib.figure import Figure

from prudent.errors import PrudentError
from prudent.evaluation.verdict import Verdict
from prudent.report.canvas import add_legend, canvas, colour, in_percent


def plot_survival(verdict: Verdict) -> Figure:
    """For each risk group, Kaplan–Meier (solid, with a 95% band) and the forecast (dashed)."""
    if (found := verdict.censoring) is None:
        raise PrudentError("This figure is for censored rows. Give evaluate the mask `censored`.")
    axis = verdict.target or "Outcome"
    with canvas(axis + ", past entry" * found.since_entry, "Share above") as (figure, axes):
        entries, last = [], len(found.survival) - 1
        for index, curve in enumerate(found.survival):
            ink = colour(index)
            (line,) = axes.step(curve.times, curve.observed, where="post", color=ink, lw=1.2)
            axes.plot(curve.times, curve.predicted, "--", color=ink, lw=1.4)
            axes.fill_between(
                curve.times, curve.lower, curve.upper, step="post", color=ink, alpha=0.13, lw=0
            )
            name = {0: "Shortest forecast", last: "Longest forecast"}.get(
                index, f"Group {index + 1}"
            )
            entries.append((line, name))
        axes.set_ylim(-0.02, 1.02)
        in_percent(axes.yaxis)
        add_legend(figure, entries if last else [])
    return figure
