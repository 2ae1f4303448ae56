"""The manual's figures that no report holds. Each is drawn in the folder where its page ran."""

import numpy as np
import pandas as pd

import prudent
from prudent.report.canvas import BLUE, INK, ORANGE, add_legend, canvas


def experiment():
    """The effect in examples/signups.csv as the rows come in, with both kinds of interval."""
    table = prudent.read_table("examples/signups.csv")
    sizes = np.arange(500, len(table) + 1, 500)
    looks = [prudent.experiment(table[:size], "retained", action="version") for size in sizes]
    effects = [look.effects["redesign"] for look in looks]
    always_valid = 100 * np.array([look.always_valid["redesign"] for look in looks])
    single = 100 * np.array([(effect.lower, effect.upper) for effect in effects])
    with canvas("Sign-ups so far", "Effect, in percentage points") as (figure, axes):
        outer = axes.fill_between(sizes, *always_valid.T, color=BLUE, alpha=0.15, linewidth=0)
        inner = axes.fill_between(sizes, *single.T, color=BLUE, alpha=0.35, linewidth=0)
        (line,) = axes.plot(sizes, [100 * effect.value for effect in effects], color=BLUE)
        axes.axhline(0, color=INK, linewidth=0.8)
        add_legend(figure, [(line, "Estimate"), (inner, "One look"), (outer, "Always valid")])
    return figure


def review_queue():
    """The payments of queue.csv by amount and chance of fraud, with those reviewed marked."""
    queue = pd.read_csv("queue.csv")
    with canvas("Amount", "Probability of fraud") as (figure, axes):
        entries = []
        for action, colour, marker in (("pay", BLUE, "."), ("review", ORANGE, "x")):
            rows = queue[queue["action"] == action]
            (dots,) = axes.plot(rows["amount"], rows["p_fraud"], marker, color=colour, ms=4)
            dots.set_rasterized(True)
            entries.append((dots, action))
        axes.set(xscale="log", yscale="log")
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_formatter("{x:g}")
        add_legend(figure, entries)
    return figure


DRAWINGS = {"experiment.svg": experiment, "review-queue.svg": review_queue}
