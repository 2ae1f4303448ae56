"""Monotone constraints on a blend: what they mean, which members obey, and what they cost."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from numbers import Integral
from typing import Any, TypeAlias

import numpy as np
from sklearn.base import clone

from prudent.blend.defaults import Specs
from prudent.blend.summary import CrossFitted
from prudent.errors import PrudentError, suggest
from prudent.features.coded import Coded
from prudent.models.monotone import directions
from prudent.numerics.arrays import Floats, Labels
from prudent.phrases import listed, number, percent
from prudent.tables import Schema
from prudent.tables.frames import match_column
from prudent.validation.estimates import mean_estimate

Ways: TypeAlias = Mapping[str, int]
"""For each constrained column, 1 if it raises the number or favours the second class, else -1."""

_KINDS = {"category": "a category", "date": "a date", "text": "free text"}


def parse_monotone(entries: Iterable[str], names: Sequence[str]) -> dict[str, str]:
    """From entries such as "Income=good". A column's name or a class may itself hold "="."""
    parsed: dict[str, str] = {}
    for entry in entries:
        splits = [(entry[:at], entry[at + 1 :]) for at, sign in enumerate(entry) if sign == "="]
        if not splits:
            raise PrudentError(
                f"--monotone takes COL=WAY, not {entry!r}. WAY is up or down for a number, or "
                "the class that a higher value favours."
            )
        name, way = next((pair for pair in splits if match_column(pair[0], names)), splits[0])
        if parsed.setdefault(name, way) != way:
            raise PrudentError(f"--monotone gives {name!r} two ways. Keep one.")
    return parsed


def checked_ways(
    monotone: Any, coded: Coded, schema: Schema | None, classes: Labels | None
) -> Ways:
    """The `monotone` argument as signs, by the names of the coded columns."""
    ways: dict[str, int] = {}
    for key, sign in directions(monotone, classes).items():
        if ways.setdefault(name := _column(key, coded, schema), sign) != sign:
            raise PrudentError(f"monotone gives {name!r} two ways. Keep one.")
    return ways


def _column(key: Any, coded: Coded, schema: Schema | None) -> str:
    names = schema.names if schema else list(coded.names)
    name = match_column(f"x{key}" if isinstance(key, Integral) and not schema else str(key), names)
    if name is None:
        raise PrudentError(
            f"monotone names {key!r}, which is not among the columns to predict from. "
            + suggest(key, names)
        )
    if schema and (kind := _KINDS.get(schema.columns[names.index(name)].kind)):
        raise PrudentError(
            f"monotone needs a column of numbers or of true and false, but {name!r} is {kind}. "
            "Give it as numbers in the order meant, or leave it out of monotone."
        )
    return name


def obeying(specs: Specs, ways: Ways, *, classes: bool) -> Specs:
    """The members that can obey the constraints, told to."""
    if not ways:
        return specs
    up, down = (1, 0) if classes else ("up", "down")
    monotone = {name: up if sign > 0 else down for name, sign in ways.items()}
    able = {
        name: replace(spec, model=clone(spec.model).set_params(monotone=monotone))
        for name, spec in specs.items()
        if "monotone" in spec.model.get_params(deep=False)
    }
    if not able:
        raise PrudentError(
            f"monotone needs a member that can obey it, and {listed(list(specs))} cannot. Add "
            "'linear', 'splines' or 'boosting' to the members."
        )
    return able


def one_atom(atoms: Floats, y: Floats) -> Floats:
    """The commonest atom alone, as a hurdle can be monotone only between two classes."""
    return atoms[np.argsort([-np.count_nonzero(y == atom) for atom in atoms])[:1]]


def cost_note(
    ways: Ways, own: CrossFitted, free: CrossFitted, metric: str, weights: Floats, blocks: Any
) -> str:
    """What the constraints cost, from the held-out rows' scores with them and without."""
    scores = own.score(own.belief), own.score(free.belief)
    with_them, without = (float(np.average(each, weights=weights)) for each in scores)
    gap = mean_estimate(scores[0] - scores[1], weights, blocks)
    note = f"Monotone in {listed([*map(repr, ways)])}: the held-out {metric} is {number(with_them)}"
    if without and gap.value:
        note += (
            f", against {number(without)} unconstrained. That is "
            f"{percent(abs(gap.value / without))} {'worse' if gap.value > 0 else 'better'}, "
            f"{'more than' if gap.excludes_zero else 'within what'} chance explains."
        )
    else:
        note += ", as it is unconstrained."
    left_out = ", ".join(name for name in free.tried if name not in own.tried)
    return f"{note} Left out, as they cannot obey: {left_out}." if left_out else note
