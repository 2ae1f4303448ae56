"""Reads a log's actions and propensities, and screens its columns."""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri

from prudent.data.targets import require
from prudent.errors import PrudentError, suggest
from prudent.features.coded import Coded
from prudent.numerics.arrays import Bools, Floats, Ints, Labels
from prudent.phrases import counted
from prudent.reductions.actions.propensities import MIN_ROWS
from prudent.tables.labels import GAP, match_labels
from prudent.tables.words import CATEGORY_GAPS, caseless, category_key, spell
from prudent.validation.estimates import FALSE_ALARM_RATE, mean_estimate
from prudent.validation.ranks import separation

MAX_ACTIONS = 20
"""Each action enters every row once more."""

_RESULT = re.compile(
    r"(prudent_)*(action|expected_cost|runner_up|margin|tail_cost|propensity|prediction|mean"
    r"|median|std|lower|upper|status|quantity|elasticity.*|(cost|p|effect)_.+)"
)
_DECISIVE_AUC = 0.9  # a shift of nearly two standard deviations
_NOTHING = ("0", "no", "n", "false", "none")
_VARYING_SHARE = 0.02
# Agreement that chance would give once in this many nats, about one time in 10^13.
_SURPRISE = 30
_PROPENSITY_SLACK = 1.1  # rounded propensities are near enough


def learn_actions_of(cells: pd.Series) -> tuple[Labels, Ints]:
    """The actions, commonest first, and each row's position among them."""
    found = pd.Series(cells.to_numpy()).infer_objects()
    _require_actions(cells, (found.notna() & ~found.map(spell).isin(CATEGORY_GAPS)).to_numpy())
    if found.dtype.kind == "f" and not (found % 1).any():
        found = found.astype(np.int64)
    elif found.dtype.kind not in "iufb":
        found = found.map(spell).astype(object)
    # Spellings of one category are one action, under the commonest of them.
    counts = found.value_counts().sort_index().sort_values(ascending=False, kind="stable")
    keys = [category_key(label) for label in counts.index]
    totals = counts.groupby(keys, sort=False).sum().sort_values(ascending=False, kind="stable")
    if len(totals) > MAX_ACTIONS:
        raise PrudentError(
            f"Column {cells.name!r} has {len(totals):,} different actions, and the limit is "
            f"{MAX_ACTIONS}. Merge rare ones or, for an amount such as a price, give costs with "
            "[quantity]."
        )
    actions = counts.index.to_numpy()[[keys.index(key) for key in totals.index]]
    if len(actions) < 2:
        raise PrudentError(
            f"Column {cells.name!r} shows only one action, {actions.tolist()[0]!r}, so no effect "
            "can be learnt. Add rows that got another; `decide --explore` collects them."
        )
    if totals.iloc[1] < MIN_ROWS:
        raise PrudentError(
            f"Column {cells.name!r} needs two actions with {MIN_ROWS} rows or more each, and "
            f"{actions.tolist()[1]!r} has {totals.iloc[1]}. Add rows."
        )
    places = dict(zip(counts.index, totals.index.get_indexer(keys), strict=True))
    return actions, found.map(places).to_numpy(np.intp)


def action_codes(cells: pd.Series, actions: Labels) -> Ints:
    """Each row's position among a fitted model's actions."""
    codes = match_labels(cells, actions)
    _require_actions(cells, codes != GAP)
    if (codes < 0).any():
        other = str(cells.iloc[int(codes.argmin())])
        hint = suggest(other, list(map(str, actions)))
        require(cells, codes >= 0, f"the model was fitted on no such action. {hint}")
    return codes


def decision_columns(names: list[str]) -> list[str]:
    """The columns that `decide` wrote, which give the action away, in a log made of its output."""
    plain = [name.replace("prudent_", "") for name in names]
    written = {"runner_up", "margin"} <= set(plain) or "elasticity" in plain
    if not (written and "expected_cost" in plain):
        return []
    first = max(plain.index("expected_cost") - 1, 0)
    return [name for name in names[first:] if _RESULT.fullmatch(name)]


def rare_action_notes(actions: Labels, taken: Ints) -> list[str]:
    return [
        f"Action {action!r} has only {counted(count, 'row')}, too few to learn from, so it is "
        "not chosen."
        for action, count in zip(actions.tolist(), np.bincount(taken).tolist(), strict=True)
        if count < MIN_ROWS
    ]


def propensity_warnings(
    actions: Labels, taken: Ints, given: Floats | None, weights: Floats
) -> Iterator[str]:
    """An action's rows, weighted by 1 / propensity, stand for the whole log at most once."""
    if given is None:
        return
    for code, action in enumerate(actions.tolist()):
        if (found := mean_estimate((taken == code) / given, weights)).lower > _PROPENSITY_SLACK:
            yield (
                f"The propensities do not fit the log: they imply {found.value:.1f} times as many "
                f"rows as there are, going by those that got {action!r}. Each must be the chance "
                "of the action that its own row got, not of one fixed action."
            )
            return


def later_column_warnings(coded: Coded, taken: Ints, given: Floats | None, y: Any) -> Iterator[str]:
    """Names the columns that look measured after the action. The rows alone cannot prove it."""
    signs = {}
    groups = [taken == code for code in np.flatnonzero(np.bincount(taken) >= MIN_ROWS)]
    columns = np.flatnonzero(~coded.derived)
    limit = ndtri(1 - FALSE_ALARM_RATE / (4 * max(len(columns), 1) * len(groups)))
    for column in columns:
        name, values = coded.names[column], coded.values[:, column]
        cells = np.unique(values, return_inverse=True)[1]
        unusual = cells != np.bincount(cells).argmax()
        views = [
            unusual.astype(float),
        ]
        if not coded.levels[column]:
            views.append(cells.astype(float))
        found = [separation(view, group) for view in views for group in groups]
        if max(abs(z) for _, z in found) < limit:
            continue
        if given is not None:
            # Weighted by the propensities, the actions' rows are alike in all that came before.
            if any(_unbalanced(view, rows, 1 / given, limit) for view in views for rows in groups):
                signs[name] = "it differs between the actions more than the propensities allow"
        elif any(_blank_under(_blank(values, coded.levels[column]), group) for group in groups):
            signs[name] = "it is always empty, 0 or no under one action"
        elif max(abs(auc - 0.5) for auc, _ in found) > _DECISIVE_AUC - 0.5:
            signs[name] = "it alone almost tells which action was taken"
        elif any(_settles(y, rows) for rows in (unusual, ~unusual)):
            signs[name] = "it differs between the actions, and can settle the outcome"
    for name, sign in signs.items():
        yield (
            f"Column {name!r} looks measured after the action: {sign}. If it was, leave it out, or "
            "the effects are wrong. If it helped to choose the action, keep it."
        )


def _unbalanced(values: Floats, group: Bools, weights: Floats, limit: float) -> bool:
    """Whether the weighted mean ranks of the group and of the other rows differ beyond chance."""
    ranks, means, variances = pd.Series(values).rank().to_numpy(), [], []
    for rows in group, ~group:
        shares = weights[rows] / weights[rows].sum()
        means.append(shares @ ranks[rows])
        variances.append(shares**2 @ (ranks[rows] - means[-1]) ** 2)
    return bool(abs(means[0] - means[1]) > limit * np.sqrt(sum(variances)))


def _blank(values: Floats, levels: tuple[str, ...]) -> Bools:
    nothing = [code for code, level in enumerate(levels) if caseless(level) in _NOTHING]
    return np.isnan(values) | np.isin(values, nothing if levels else [0])


def _blank_under(blank: Bools, group: Bools) -> bool:
    """Whether the group's rows are all blank, and the others often not."""
    return bool(blank[group].all() and np.mean(~blank[~group]) > _VARYING_SHARE)


def _settles(y: Any, rows: Bools) -> bool:
    own = y[rows]
    return (
        bool(len(own)) and not np.ptp(own) and -len(own) * np.log(np.mean(y == own[0])) > _SURPRISE
    )


def _require_actions(cells: pd.Series, known: Bools) -> None:
    rule = "the action is missing. Name it, as no_offer if nothing was done, or leave the row out."
    require(cells, known, rule)
