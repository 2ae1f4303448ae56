"""The panels of a verdict on an action that is a number: demand and profit against price."""

from collections.abc import Iterator

from prudent.evaluation.verdict import Verdict
from prudent.report.canvas import BLUE, INK, ORANGE, add_legend, canvas, label_text
from prudent.report.page import Panel


def price_panels(verdict: Verdict) -> Iterator[Panel]:
    if not (verdict.costs and (found := verdict.costs.response)):
        return
    curve, target = verdict.costs.threshold, verdict.target or "outcome"
    across = f"Mean {label_text(found.action)}"
    with canvas(across, f"Mean {label_text(target)}") as (figure, axes):
        axes.plot(found.amounts, found.outcomes, color=BLUE)
    yield Panel(f"Demand: {target} against {found.action}", curve.rule, figure)

    sign, name = (-1, "Profit") if verdict.costs.has_profits else (1, "Cost")
    with canvas(across, f"{name} per row") as (figure, axes):
        (estimated,) = axes.plot(found.amounts, sign * curve.realised, color=BLUE, zorder=3)
        (forecast,) = axes.plot(found.amounts, sign * curve.forecast, "--", color=ORANGE)
        (policy,) = axes.plot(found.chosen, sign * curve.policy, "o", color=INK, zorder=4)
        add_legend(
            figure, [(estimated, "Estimated"), (forecast, "Forecast"), (policy, "The policy")]
        )
    yield Panel(
        f"{name} against {found.action}",
        f"{curve.rule} The estimate corrects the forecast by what really happened, and the dot "
        "is for choosing each row's own best.",
        figure,
    )
