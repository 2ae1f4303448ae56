"""`prudent.experiment`: all that the command of that name does."""

import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from prudent.data import Roles
from prudent.decisions.costs import as_costs
from prudent.decisions.potential import action_places
from prudent.errors import PrudentError, warn
from prudent.experiments.adjustment import adjusted
from prudent.experiments.arms import Arms, read_arms
from prudent.experiments.evidence import Evidence
from prudent.experiments.result import Experiment
from prudent.numerics.arrays import Floats
from prudent.phrases import listed, percent
from prudent.tables import Source
from prudent.tables.frames import as_frame, find_column
from prudent.validation.estimates import Estimate, amount_estimate

_POPULATION, _TIMES_TESTED = 1_000_000, 10
_ROW_COST = 0.001  # of the outcome's standard deviation
_MISMATCH = 0.001  # the p-value below which the arms' sizes do not fit the split


def experiment(
    table: Any,
    target: str,
    *,
    action: str,
    count: str | None = None,
    costs: Any = None,
    population: float | None = None,
    row_cost: float | None = None,
    control: Any = None,
    split: Mapping[Any, float] | None = None,
    before: str | Sequence[str] = (),
    rate_of: Any = None,
    lower_is_better: bool = False,
) -> Experiment:
    """Analyse an A/B test: ship an arm, keep the control, or keep testing.

    It may be run every day. If no arm differs, at most 5% of tests ever ship one.

    Parameters
    ----------
    table : frame, path or Source
        A row for each unit that was given an arm at random.
    target, action : str
        The columns of the outcome, which is a number or one of two labels, and of the arm.
    count : str, optional
        A column of how many cases each row stands for.
    costs : path, Costs or mapping, optional
        An action for each arm. The arms are then compared by their mean cost.
    population : float, optional
        How many rows will get the chosen arm. By default a million, or ten times the rows so far.
    row_cost : float, optional
        What one more row of the test costs, in the units of the outcome or of the costs. By
        default, a thousandth of their standard deviation.
    control : optional
        The present arm. By default one with a name such as "control" or "old", or else the first
        in sorted order.
    split : mapping from arm to share, optional
        The planned shares. By default they are equal.
    before : column names, optional
        Columns that were fixed before the arms were given. They narrow the intervals.
    rate_of : optional
        The label to count. It is needed unless there are two, and one says no.
    lower_is_better : bool
    """
    stated = None if costs is None else as_costs(costs)
    if stated and (lower_is_better or rate_of is not None):
        option = "--lower-is-better" if lower_is_better else "--rate-of"
        raise PrudentError(f"The costs already say what is better. Leave out {option}.")
    if population is not None and not 1 <= population < np.inf:
        raise PrudentError(f"The population is a number of rows, 1 or more, not {population}.")
    if row_cost is not None and not 0 <= row_cost < np.inf:
        raise PrudentError(f"The cost of a row is a number, 0 or more, not {row_cost}.")
    before = [before] if isinstance(before, str) else before
    frame = _read(table, [target, count, *before, *(stated.columns if stated else ())], action)
    roles = Roles(target, action=action, count=count).among(frame.columns)
    before = list(dict.fromkeys(find_column(name, frame.columns) for name in before))
    for name in set(before) & set(roles.named.values()):
        raise PrudentError(f"{name!r} has another role, so it cannot be given to --before.")
    if stated:
        action_places(stated, frame[roles.action].dropna().unique().tolist())

    seen, rows, notes = read_arms(frame, roles, stated, control, rate_of)
    arms, more_notes, warnings = adjusted(seen, rows[before])
    shares = arms.planned_shares(split or {})
    warnings += _split_warnings(arms, shares, planned=bool(split))
    for warning in warnings:
        warn(warning)

    lower_is_better = lower_is_better or stated is not None
    sizes, names = arms.sizes, arms.names
    evidence = Evidence(-arms.means if lower_is_better else arms.means, arms.variances, sizes)
    if population is None:
        population = max(_POPULATION, _TIMES_TESTED * sizes.sum())
    if row_cost is None:
        row_cost = _ROW_COST * np.sqrt(np.average(seen.variances, weights=sizes))
    more_rows = evidence.rows_worth_adding(shares, population, row_cost)
    best, effects = int(evidence.if_stopped()), arms.means[1:] - arms.means[0]
    ends = effects - evidence.half_widths(), effects + evidence.half_widths()
    return Experiment(
        choice=None if more_rows else names[best],
        more_rows=more_rows,
        control=names[0],
        if_stopped=names[best],
        expected_loss=float(evidence.expected_losses()[best]),
        measure=arms.measure,
        is_rate=arms.is_rate,
        lower_is_better=lower_is_better,
        rows=dict(zip(names, map(round, sizes), strict=True)),
        means=dict(zip(names, arms.means.tolist(), strict=True)),
        p_best=dict(zip(names, evidence.chances_of_best().tolist(), strict=True)),
        effects={name: _effect(arms, place) for place, name in enumerate(names) if place},
        always_valid={n: (float(a), float(b)) for n, a, b in zip(names[1:], *ends, strict=True)},
        population=float(population),
        row_cost=float(row_cost),
        notes=(*notes, *more_notes),
        warnings=tuple(warnings),
    )


def _read(table: Any, columns: list[str | None], action: str) -> pd.DataFrame:
    """From a file, the arms stay as they are written, be that 10% or 007."""
    if isinstance(table, str | os.PathLike):
        table = Source(table)
    if not isinstance(table, Source):
        return as_frame(table)
    action, *others = (find_column(n, table.names) for n in filter(None, [action, *columns]))
    return table.read(only=[action, *others], ignore=[action]).frame


def _effect(arms: Arms, place: int) -> Estimate:
    """The difference of two means, as the mean of one value for each of the two arms' rows."""
    rows = np.isin(arms.arm, [0, place])
    arm, sizes, means = arms.arm[rows], arms.sizes, arms.means
    scales = np.where(arm == place, 1, -1) * (sizes[0] + sizes[place]) / sizes[arm]
    effect = means[place] - means[0]
    # An arm may not have shown the extreme values that another has.
    extremes = np.array([[arms.values.min()], [arms.values.max()]])
    return amount_estimate(
        effect + scales * (arms.values[rows] - means[arm]),
        arms.counts[rows],
        possible=effect + scales * (extremes - means[arm]),
    )


def _split_warnings(arms: Arms, shares: Floats, planned: bool) -> Iterator[str]:
    """A chi-squared test for sample ratio mismatch."""
    sizes = arms.sizes
    expected = shares * sizes.sum()
    if special.chdtrc(len(sizes) - 1, np.sum((sizes - expected) ** 2 / expected)) < _MISMATCH:
        found = listed([f"{n:,.0f} for {str(a)!r}" for a, n in zip(arms.names, sizes, strict=True)])
        wanted = f"the split of {listed(list(map(percent, shares)))}"
        if not planned:
            wanted = "an equal split (give another with --split)"
        yield (
            f"The arms' sizes, {found}, do not fit {wanted}. If rows were lost or misassigned, "
            "the effects may be wrong, so find the cause before acting on them."
        )
