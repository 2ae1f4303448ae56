"""Figures of a fitted curve, and of how its complexity was chosen."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from prudent.curves import Curve
from prudent.report.canvas import (
    BLUE,
    INK,
    ORANGE,
    add_legend,
    canvas,
    line_style,
    reference_line,
    scatter,
)

MAX_POINTS = 4000
BAND = "#cfe4f1"
_ERRORS = {"loo_rms": "Held out", "train_rms": "Training", "test_rms": "Test"}


def plot_curve(curve: Curve) -> Figure:
    """The points, the fitted curve and the band that new points should fall in."""
    band = curve.band
    with _points(curve) as (figure, axes):
        shade = axes.fill_between(band["x"], band["lower"], band["upper"], fc=BAND, zorder=0.4)
        (line,) = axes.plot(band["x"], band["mean"], color=BLUE, zorder=3)
        add_legend(figure, [(line, "Curve"), (shade, f"{100 * curve.interval:g}% of new points")])
    return figure


def plot_draws(curve: Curve) -> Figure:
    """The points, under curves drawn from the posterior."""
    with _points(curve) as (figure, axes):
        lines = axes.plot(curve.band["x"], curve.draws.T, color=BLUE, lw=0.9, alpha=0.5, zorder=3)
        add_legend(figure, [(lines[0], f"{len(lines)} plausible curves")])
    return figure


def plot_errors(table: pd.DataFrame) -> Figure:
    """Training and held-out error, from `compare_orders` or `compare_penalties`."""
    errors = table[[name for name in _ERRORS if name in table]]
    with _against(table, "Root mean square error") as (figure, axes):
        entries: list[tuple[object, str]] = []
        for index, (name, values) in enumerate(errors.items()):
            (line,) = axes.plot(values, marker="o", markersize=3.5, **line_style(index))
            entries.append((line, _ERRORS[str(name)]))
        if (held_out := errors["loo_rms"].dropna()).size:
            entries.append((reference_line(axes, "up", held_out.idxmin()), "Least"))
        # One huge error would flatten all the others.
        top = min(1.06 * np.nanmax(errors), 2 * errors["train_rms"].max())
        axes.set_ylim(0, top or 1)
        add_legend(figure, entries)
    return figure


def plot_evidence(table: pd.DataFrame) -> Figure:
    """The log evidence below its best, from `compare_orders` or `compare_penalties`."""
    evidence = table["log_evidence"][np.isfinite(table["log_evidence"])]
    with _against(table, "Log evidence, less the best") as (figure, axes):
        (line,) = axes.plot(evidence - evidence.max(), "o-", color=BLUE, markersize=3.5)
        if evidence.size:
            best = axes.plot(evidence.idxmax(), 0, "D", color=ORANGE, markersize=7)[0]
            add_legend(figure, [(line, "Evidence"), (best, "Best")])
        if evidence.max() - evidence.min() > 200:
            axes.set_yscale("symlog", linthresh=10)
            axes.yaxis.set_major_formatter(lambda value, _: f"{value:,.0f}".replace("-", "−"))
            axes.set_ylim(top=1.5)
    return figure


@contextmanager
def _points(curve: Curve) -> Iterator[tuple[Figure, Axes]]:
    shown = np.random.default_rng(0).permutation(len(curve.y))[:MAX_POINTS]
    with canvas(curve.x_name, curve.y_name, height=3.7) as (figure, axes):
        scatter(axes, curve.x[shown], curve.y[shown], len(shown), size=3.8, color=INK)
        # Both pictures of the curve get the band's scale, so that they can be compared.
        axes.plot(curve.band["x"], curve.band[["lower", "upper"]], linestyle="none")
        yield figure, axes


@contextmanager
def _against(table: pd.DataFrame, ylabel: str) -> Iterator[tuple[Figure, Axes]]:
    with canvas(str(table.index.name).capitalize(), ylabel) as (figure, axes):
        if table.index.name == "penalty":
            axes.set_xscale("log")
            axes.xaxis.set_major_formatter(
                lambda value, _: re.sub(r"e\+?(-?)0?", r"e\1", f"{value:.3g}")
            )
            axes.minorticks_off()
        else:
            axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        yield figure, axes
