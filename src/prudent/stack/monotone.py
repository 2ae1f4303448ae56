"""Monotone constraints on a blend: what they mean, which members obey, and what they cost."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from numbers import Integral
from typing import Any, TypeAlias

from pandas.api.types import is_scalar
from sklearn.base import clone

from prudent.errors import PrudentError, suggest
from prudent.features.coded import Coded
from prudent.numerics.arrays import Floats, Ints, Labels
from prudent.phrases import listed, number, percent
from prudent.stack.defaults import Specs
from prudent.tables import Schema
from prudent.tables.frames import match_column
from prudent.tables.labels import match_labels
from prudent.validation.estimates import mean_estimate

Ways: TypeAlias = Mapping[str, int]
"""For each constrained column, 1 if it raises the number or favours the second class, else -1."""

_SIGNS = {"up": 1, "down": -1}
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
    if monotone is None:
        return {}
    if not isinstance(monotone, Mapping):
        raise PrudentError(
            "monotone maps a column to 'up' or 'down', or to the class that a higher value "
            f"favours, such as {{'Income': 'good'}}; not {monotone!r}."
        )
    if monotone and classes is not None and len(classes) != 2:
        raise PrudentError(
            f"monotone needs a number or two classes, but the target has {len(classes)}. Merge "
            "the classes into two, or leave monotone out."
        )
    ways: dict[str, int] = {}
    for key, way in monotone.items():
        name, sign = _column(key, coded, schema), _sign(key, way, classes)
        if ways.setdefault(name, sign) != sign:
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


def _sign(key: Any, way: Any, classes: Labels | None) -> int:
    sign = _SIGNS.get(way.strip().casefold()) if isinstance(way, str) else None
    if classes is None:
        if sign is None:
            raise PrudentError(f"monotone for {key!r} is 'up' or 'down', not {way!r}.")
        return sign
    if is_scalar(way) and (code := int(match_labels([way], classes)[0])) >= 0:
        return 2 * code - 1
    # Of 0 and 1, or of false and true, the second is the higher.
    if sign is None or classes.dtype.kind not in "biuf":
        raise PrudentError(
            f"monotone for {key!r} is the class that a higher value favours, not {way!r}. "
            + suggest(way, classes)
        )
    return sign


def obeying(specs: Specs, ways: Ways, *, classes: bool) -> Specs:
    """The members that can obey the constraints, told to."""
    if not ways:
        return specs
    up, down = (1, 0) if classes else _SIGNS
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


def cost_note(
    ways: Ways,
    left_out: Sequence[str],
    metric: str,
    scores: tuple[Floats, Floats],
    weights: Floats,
    blocks: Ints | None,
) -> str:
    """From each held-out row's score with the constraints, and without."""
    own, free = (mean_estimate(each, weights, blocks).value for each in scores)
    gap = mean_estimate(scores[0] - scores[1], weights, blocks)
    size = (
        f"{percent(abs(gap.value / free))} {'worse' if gap.value > 0 else 'better'}"
        if free and gap.value
        else "the same"
    )
    note = (
        f"Monotone in {listed([repr(name) for name in ways])}: the held-out {metric} is "
        f"{number(own)}, against {number(free)} without the constraint. That is {size}, "
        f"{'more than' if gap.excludes_zero else 'within what'} chance explains."
    )
    if left_out:
        note += f" Left out, as they cannot obey: {', '.join(left_out)}."
    return note
