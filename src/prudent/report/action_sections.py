"""The figure and the panels of a verdict on actions that change the outcome."""

from collections.abc import Iterator

from matplotlib.figure import Figure

from prudent.errors import PrudentError
from prudent.evaluation.verdict import Verdict
from prudent.evaluation.verdict.effect_wording import measure
from prudent.evaluation.verdict.wording import ends
from prudent.phrases import number
from prudent.report.canvas import BLUE, INK, MUTED, ORANGE, add_legend, canvas, in_percent
from prudent.report.page import Grid, Panel


def plot_gain(verdict: Verdict) -> Figure:
    """The saving over treating nobody, against the share of rows treated (a Qini curve)."""
    if not (verdict.effects and (gain := verdict.effects.gain)):
        raise PrudentError("This figure needs the verdict on an ActionModel with costs.")
    with canvas("Share of rows treated", "Gain per row") as (figure, axes):
        (realised,) = axes.plot(gain.shares, gain.realised, color=BLUE, zorder=3)
        axes.fill_between(gain.shares, gain.lower, gain.upper, color=BLUE, alpha=0.13, lw=0)
        (forecast,) = axes.plot(gain.shares, gain.forecast, "--", color=ORANGE)
        (chance,) = axes.plot(gain.shares[[0, -1]], gain.realised[[0, -1]], ":", color=MUTED)
        (policy,) = axes.plot(*gain.policy, "o", color=INK, markersize=7, zorder=4)
        in_percent(axes.xaxis)
        entries = (realised, "Estimated"), (forecast, "Forecast"), (chance, "At random")
        add_legend(figure, [*entries, (policy, "The policy")])
    return figure


def effect_panels(verdict: Verdict) -> Iterator[Panel]:
    if not (found := verdict.effects):
        return
    if found.gain:
        yield Panel(
            "Gain against the share treated",
            f"The saving over '{found.gain.untreated}' for everybody, as the rows with the largest "
            "forecast gain get their best other action. The band is a 95% interval. The height "
            "above the dotted line is what choosing the rows is worth.",
            plot_gain(verdict),
        )
    rows = [
        (each.action, measure(each), number(each.effect.value), ends(each.effect))
        for each in found.averages
    ]
    yield Panel(
        "Average effects",
        f"Each action for everybody, against '{found.reference}', the commonest.",
        grid=Grid(("Action", "On", "Effect", "95% interval"), rows, 2),
    )
    if found.unsupported_rows:
        yield Panel(
            "Where the log lacks overlap",
            "Rows like these almost never got the action, so its effect on them is unknown.",
            grid=Grid(("Action", "Rows"), [(a, f"{n:,}") for a, n in found.unsupported.items()]),
        )
