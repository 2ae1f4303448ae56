"""Reads class probabilities, or quantiles, from the columns of a table."""

import re
from collections.abc import Iterable

import numpy as np

from prudent.decisions.base_rates import Rates, read_rates
from prudent.decisions.costs import Costs, as_costs
from prudent.distributions import Categorical, QuantileTable
from prudent.errors import TableError, suggest
from prudent.formulas.columns import read_columns, require
from prudent.numerics.arrays import Table
from prudent.tables.frames import as_frame
from prudent.tables.labels import match_labels


def read_probabilities(
    data: Table, costs: Costs | None = None, trained: Rates | None = None
) -> Categorical:
    """The belief that a table states in columns named `p_<label>`.

    Of two classes that the costs name, one column is enough.

    Parameters
    ----------
    data : table
    costs : Costs, optional
        If they name classes, only those classes' columns are read.
    trained : mapping from label to share, optional
        The base rate that the probabilities were learnt at.
    """
    frame = as_frame(data)
    found = prefixed_columns(frame.columns, "p_")
    labels = as_costs(costs).labels or list(found)
    codes = match_labels(labels, list(found))
    if len(labels) < 2 or np.sum(codes < 0) > (len(labels) == 2):
        wanted = f"p_{labels[int(codes.argmin())]}" if len(labels) > 1 else "p_<label>"
        near = suggest(wanted, set(frame.columns) - {f"p_{label}" for label in labels})
        raise TableError(
            f"The table needs a column of probabilities for each class, and lacks {wanted!r}. "
            + (near if near.endswith("?") else "Add it, or rename the column that holds them.")
        )
    names = [list(found.values())[code] for code in codes if code >= 0]
    probabilities = np.ones((len(frame), len(labels)))
    for position, (name, values) in zip(
        np.flatnonzero(codes >= 0), read_columns(names, frame, len(frame)).items(), strict=True
    ):
        require((values >= 0) & (values <= 1), f"{name!r} should be between 0 and 1.", frame)
        probabilities[:, position] = values
    if (codes < 0).any():
        probabilities[:, codes < 0] -= probabilities[:, codes >= 0]
    total = probabilities.sum(axis=1)
    # Probabilities saved to two decimals are each out by up to 0.005.
    near_one = np.abs(total - 1) <= min(0.0051 * len(labels), 0.03)
    problem = f"{', '.join(names)} should add up to 1. Is a class missing from the costs or table?"
    require(near_one, problem, frame)
    rates = None if trained is None else read_rates(trained, np.array(labels), None)
    return Categorical(probabilities / total[:, None], labels, rates)


def read_quantiles(data: Table) -> QuantileTable:
    """The belief that a table states in two or more columns named `q_<level>`, such as `q_0.9`.

    A row whose quantiles cross has them sorted, and its status says so.
    """
    frame = as_frame(data)
    levels = quantile_columns(frame.columns)
    columns = read_columns(list(levels.values()), frame, len(frame), "the quantiles")
    values = np.column_stack(list(columns.values()))
    crossed = (np.diff(values) < 0).any(axis=1)
    status = np.where(crossed, "its quantiles crossed, and were sorted", "ok")
    return QuantileTable(list(levels), np.sort(values)).with_status(status)


def quantile_columns(names: Iterable[str]) -> dict[float, str]:
    """The names of the columns of quantiles, by increasing level."""
    levels: dict[float, str] = {}
    for name in names:
        if not (found := re.fullmatch(r"q_([0-9]*[.,]?[0-9]+(e-[0-9]+)?)", name.strip().lower())):
            continue
        if not 0 < (level := float(found[1].replace(",", "."))) < 1:
            raise TableError(
                f"The level of {name!r} should be between 0 and 1, as in q_0.9. Rename the column."
            )
        if levels.setdefault(level, name) != name:
            raise TableError(f"{levels[level]!r} and {name!r} are one quantile. Remove one.")
    if len(levels) < 2:
        raise TableError(
            f"The table needs two or more columns of quantiles, and has {len(levels)}. Name them "
            "by level, as in q_0.1, q_0.5 and q_0.9."
        )
    return dict(sorted(levels.items()))


def prefixed_columns(names: Iterable[str], prefix: str) -> dict[str, str]:
    """The names that start with the prefix, keyed by what follows it."""
    return {n.strip()[len(prefix) :]: n for n in names if n.strip().casefold().startswith(prefix)}
