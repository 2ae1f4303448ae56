"""The page of `curve`."""

from prudent.curves import Curve
from prudent.phrases import number
from prudent.report.curve_figures import (
    MAX_POINTS,
    plot_curve,
    plot_draws,
    plot_errors,
    plot_evidence,
)
from prudent.report.fit_figures import plot_residuals
from prudent.report.page import Grid, Page, Panel, Section, Tile


def curve_page(curve: Curve) -> Page:
    error = curve.comparison["rms"][curve.choice]
    order = f"of order {curve.order}" if curve.choice == "polynomial" else ""
    return Page(
        kind=f"a curve through {len(curve.y):,} points",
        title=f"{curve.y_name} against {curve.x_name}",
        tiles=[
            Tile("The choice", curve.choice[0].upper() + curve.choice[1:], order),
            Tile("Typical error", number(error), "root mean square, on held-out points"),
        ],
        sentences=curve.sentences(),
        warnings=curve.notes,
        sections=[
            Section("The curve", _fit(curve)),
            Section("How complex a polynomial?", _complexity(curve)),
        ],
    )


def _fit(curve: Curve) -> list[Panel]:
    sampled = f" A random {MAX_POINTS:,} points are drawn." * (len(curve.y) > MAX_POINTS)
    rows = [
        (
            f"{row.Index}{' (chosen)' * (row.Index == curve.choice)}",
            number(row.log_score),
            f"{number(row.difference)} ± {number(row.standard_error)}"
            if row.difference
            else "best",
            number(row.rms),
        )
        for row in curve.comparison.itertuples()
    ]
    return [
        Panel(
            "Where new points should fall",
            f"The band allows for noise and for uncertainty about the curve itself.{sampled}",
            plot_curve(curve),
        ),
        Panel(
            "Curves that the data allow",
            "Draws from the posterior. Where they fan out, more data would help.",
            plot_draws(curve),
        ),
        Panel(
            "What the curve leaves",
            "Residuals should scatter evenly about 0. A run on one side is a bend that was missed.",
            plot_residuals(curve),
        ),
        Panel(
            "The models compared",
            "On held-out points; lower is better. The log score judges the band as well as the "
            "curve, and ± is one standard error.",
            grid=Grid(("Model", "Log score", "Behind by", "Error"), rows),
        ),
    ]


def _complexity(curve: Curve) -> list[Panel]:
    highest = curve.orders.index[-1]
    return [
        Panel(
            "Error against order",
            "Training error always falls as a polynomial's order rises. Where held-out error "
            "turns up, it has begun to fit noise.",
            plot_errors(curve.orders),
        ),
        Panel(
            "Error against penalty",
            f"At order {highest}, a penalty on the weights trades detail (left) for smoothness "
            "(right). Pick the lowest held-out error.",
            plot_errors(curve.penalties),
        ),
        Panel(
            "Evidence for each order",
            "How probable the data are under each order, with nothing held out. Higher is better; "
            "3 below the best is 20 times less probable.",
            plot_evidence(curve.orders),
        ),
        Panel(
            "Evidence for each penalty",
            "The same for penalties. Trust a choice on which evidence and held-out error agree.",
            plot_evidence(curve.penalties),
        ),
    ]
