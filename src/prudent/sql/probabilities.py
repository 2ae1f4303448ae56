"""Class probabilities in SQL: of a scorecard, a tree, a linear model, and their calibration."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations

import numpy as np
from scipy.linalg import block_diag

from prudent.blend.class_blend import ClassBlend
from prudent.models.base import Model
from prudent.models.linear.logistic import LogisticClassifier
from prudent.models.linear.scorecard.classifier import ScorecardClassifier
from prudent.models.linear.scorecard.columns import ScoredColumn
from prudent.models.linear.softmax import class_contrasts
from prudent.models.trees.tree import TreeClassifier
from prudent.numerics.arrays import Floats
from prudent.sql.cells import Cells
from prudent.sql.query import case, number, refuse

EXPORTABLE = ScorecardClassifier | TreeClassifier | LogisticClassifier
FIT_ANOTHER = "Fit two or more classes with --model scorecard, linear or tree."

_MAX_PRODUCTS = 50_000
_MAX_LOG_ODDS = 200  # PostgreSQL stops at an overflow or an underflow.


def blend_probabilities(blend: ClassBlend, cells: Cells) -> list[str]:
    """The logarithmic pool of the members, for each class."""
    if blend.for_repeats:
        refuse("the second blend, for rows that repeat a training row", "Fit a single member.")
    let, pool, members = cells.query.let, blend.pool, []
    for name, member in blend.members.items():
        model = member.models[0]
        if len(member.models) > 1 or not isinstance(model, EXPORTABLE):
            refuse(f"the member {name!r}", FIT_ANOTHER)
        own, seen = model_probabilities(model, cells), pool.base_rate[model.classes_].sum()
        if not pool.floor and not pool.bias.any() and pool.weights.tolist() == [1]:
            return own  # A scorecard's risks are calibrated already.
        ratios = ["1.0"] * len(pool.bias)
        for code, chance in zip(model.classes_, own, strict=True):
            ratios[code] = f"{chance} * {number(seen / pool.base_rate[code])}"
        members.append(ratios)
    odds = []
    for code in range(len(pool.bias)):
        factors = [number(pool.base_rate[code] * np.exp(pool.bias[code]))] + [
            f"power({ratios[code]} + {number(pool.min_ratio)}, {number(weight)})"
            for ratios, weight in zip(members, pool.weights, strict=True)
        ]
        odds.append(let(" * ".join(factors)))
    pooled = _normalised(odds, cells, 1 - pool.floor)
    floors = map(number, pool.floor * pool.base_rate)
    chances = [let(f"{share} + {floor}") for share, floor in zip(pooled, floors, strict=True)]
    if not blend.singletons.any():
        return chances
    learnt = np.flatnonzero(~blend.singletons)
    shares = _normalised([chances[code] for code in learnt], cells, pool.base_rate[learnt].sum())
    by_code = dict(zip(learnt.tolist(), shares, strict=True))
    return [by_code.get(code) or let(number(rate)) for code, rate in enumerate(pool.base_rate)]


def model_probabilities(model: EXPORTABLE, cells: Cells) -> list[str]:
    """One step for each of the model's classes."""
    let = cells.query.let
    if isinstance(model, LogisticClassifier):
        return _linear(model, cells)
    if isinstance(model, ScorecardClassifier):
        total = total_points(model, cells)
        risk = let(case((f"{total} = {at}", number(each)) for at, each in enumerate(model.risks_)))
        return [let(f"1.0 - {risk}"), risk]
    paths = dict(_paths(model, cells, 0, "1 = 1"))
    leaf = let(case((path, str(node)) for node, path in paths.items()))
    chances = model.leaf_chances(np.array(list(paths)))
    return [
        let(case((f"{leaf} = {node}", number(each)) for node, each in zip(paths, own, strict=True)))
        for own in chances.T
    ]


def total_points(card: ScorecardClassifier, cells: Cells) -> str:
    return cells.query.let(" + ".join(_points(each, cells) for each in card.columns_) or "0")


def _points(scored: ScoredColumn, cells: Cells) -> str:
    source, points = scored.source, list(map(str, scored.points))
    if scored.cuts is None:
        return cells.by_level(source, lambda rows: scored.points_of(rows[:, source]) * 1.0)
    value = cells.coded_number(source)
    below = [(f"{value} < {number(cut)}", points[at]) for at, cut in enumerate(scored.cuts)]
    return cells.query.let(case([(f"{value} IS NULL", points[-1]), *below], points[-2]))


def _paths(model: TreeClassifier, cells: Cells, node: int, path: str) -> Iterator[tuple[int, str]]:
    """Each leaf with its condition. They are not nested, as SQLite's parser is shallow."""
    tree = model.tree_
    left, right = tree.children[node].tolist()
    if left == node:
        yield node, path.removeprefix("1 = 1 AND ")
        return
    above = _feature(model, cells, tree.feature[node], above=tree.threshold[node])
    yield from _paths(model, cells, left, f"{path} AND NOT {above}")
    yield from _paths(model, cells, right, f"{path} AND {above}")


def _feature(model: Model, cells: Cells, feature: int, above: float | None = None) -> str:
    """A column of the model's matrix, or the condition that it is `above` a threshold."""
    expansion = model.expansion_
    source = expansion.sources[feature]

    def of_rows(rows: Floats) -> Floats:
        values = expansion.expand(replace(cells.encoder.layout, values=rows))[:, feature]
        return values if above is None else 1.0 * (values > above)

    if cells.is_category(source):
        value = cells.by_level(source, of_rows)
        return value if above is None else f"({value} = 1)"
    value = cells.coded_number(source)
    if expansion.is_indicator(feature):
        value = f"CASE WHEN {value} IS NULL THEN 1.0 ELSE 0.0 END"
    else:
        value = f"COALESCE({value}, {number(expansion.means[feature])})"
    return value if above is None else f"({value} > {number(above)})"


def _linear(model: LogisticClassifier, cells: Cells) -> list[str]:
    """As `softmax.moderated_probabilities`, from each pair's log odds and their variance."""
    let, scaling, classes = cells.query.let, model.terms_, len(model.classes_)
    posterior, width = model.averaged_ or model.posterior_, len(scaling.origin) + 1
    if classes * (classes - 1) * width**2 / 4 > _MAX_PRODUCTS:
        refuse(f"a linear model of {width:,} terms and {classes} classes", "Use fewer columns.")
    terms = ["1.0"] + [
        let(f"({_feature(model, cells, at)} - {number(origin)}) * {number(gain)} - {number(shift)}")
        for at, (origin, gain, shift) in enumerate(
            zip(scaling.origin, scaling.gain, scaling.shift, strict=True)
        )
    ]
    contrasts, covariance = class_contrasts(classes, width), block_diag(*posterior.covariance)
    odds = [["1.0"] for _ in range(classes)]
    for first, second in combinations(range(classes), 2):
        change = np.kron(contrasts[second] - contrasts[first], np.eye(width))
        scale = 1.0 if model.plugs_in() else model.stretch_
        log_odds = let(_dot(scale * change @ posterior.mode, terms))
        size = f"abs({log_odds})"
        if not model.plugs_in():
            variance = let(_quadratic(change @ covariance @ change.T, terms))
            probit = let(f"{size} / sqrt(1 + {number(np.pi / 8)} * {variance})")
            bound = let(f"{size} - {variance} / 2")
            size = let(case([(f"{probit} > {bound}", probit)], bound))
        size = case([(f"{size} < {_MAX_LOG_ODDS}", size)], number(_MAX_LOG_ODDS))
        ratio = let(f"exp(sign({log_odds}) * {size})")
        odds[first].append(ratio)
        odds[second].append(f"1 / {ratio}")
    return _normalised([let(f"1 / ({' + '.join(own)})") for own in odds], cells)


def _dot(weights: Floats, terms: list[str]) -> str:
    return " + ".join(f"{number(w)} * {term}" for w, term in zip(weights, terms, strict=False))


def _quadratic(matrix: Floats, terms: list[str]) -> str:
    lower = 2 * np.tril(matrix, -1) + np.diag(matrix.diagonal())
    rows = (f"{term} * ({_dot(lower[at, : at + 1], terms)})" for at, term in enumerate(terms))
    return "\n      + ".join(rows)


def _normalised(shares: list[str], cells: Cells, total: float = 1.0) -> list[str]:
    whole = cells.query.let(" + ".join(shares))
    return [cells.query.let(f"{number(total)} * {share} / {whole}") for share in shares]
