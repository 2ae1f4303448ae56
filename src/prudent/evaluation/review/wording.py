"""Breakdowns and comparisons as sentences."""

import math
from collections.abc import Iterator

from prudent.evaluation.review.parts import Breakdown, Comparison, GroupContrast, ScoreGain
from prudent.evaluation.verdict import wording
from prudent.phrases import counted, listed, number, percent
from prudent.validation.estimates import GAPS, Estimate

_NAMED_SWITCHES = 3
# An interval wider than this cannot rule out a gap that matters.
_WIDE = 2 * GAPS[1]


def of_comparison(comparison: Comparison, verbose: bool) -> Iterator[str]:
    if comparison.switches:
        yield f"Against {comparison.other}, {_figures(comparison)}, {_finding(comparison.saving)}."
        yield _differences(comparison)
    else:
        yield f"Against {comparison.other}, every row is treated alike."
    if verbose and comparison.most_changed:
        yield contrast(comparison.most_changed)
    if comparison.score:
        yield _score(comparison.score)
    yield from comparison.notes


def of_breakdown(breakdown: Breakdown, verbose: bool) -> Iterator[str]:
    column, groups = breakdown.column, breakdown.groups
    if len(groups) == 1:
        yield f"{column} is {groups[0].name} in every row, so there are no groups to compare."
        return
    yield from map(contrast, breakdown.contrasts)
    if not breakdown.contrasts:
        yield f"No group of {column} differs from the rest by more than chance explains."
    checks = [(group, check) for group in groups for check in group.calibration]
    if off := [pair for pair in checks if pair[1].clearly_off]:
        group, check = max(off, key=lambda pair: abs(pair[1].observed.value - pair[1].forecast))
        where, event = f"{column} is {group.name}", f"the {check.event}"
        yield wording.take_care(where, event, group.rows, check.observed.value, check.forecast)
    elif checks and verbose:
        small = {
            g.name for g, check in checks if check.observed.upper - check.observed.lower > _WIDE
        }
        some = "all" if len(small) == len(groups) else len(small)
        doubt = f", but in {some} of them the rows are too few to tell" if small else ""
        yield f"No group of {column} has forecasts that are clearly off{doubt}."


def _differences(comparison: Comparison) -> str:
    moves = []
    for switch in comparison.switches[:_NAMED_SWITCHES]:
        choice = f"'{switch.after}' in place of '{switch.before}'"
        if {switch.before, switch.after} == {"lower", "higher"}:
            choice = f"a {switch.after} quantity"
        moves.append(f"{switch.rows:,} {'gets' if switch.rows == 1 else 'get'} {choice}")
    others = len(comparison.switches) - len(moves)
    if others:
        moves.append(f"there {'are' if others > 1 else 'is'} {counted(others, 'rarer change')}")
    share = percent(comparison.changed.value)
    return (
        f"The model treats {share} of those {comparison.rows:,} rows differently: {listed(moves)}."
    )


def contrast(found: GroupContrast) -> str:
    shown = percent if found.is_share else number
    return (
        f"Where {found.column} is {found.group}, {found.measure} is "
        f"{shown(found.inside)}, against {shown(found.outside)} elsewhere."
    )


def _score(score: ScoreGain) -> str:
    figures = f"{score.name} {number(score.model)} against {number(score.other)}"
    if math.isnan(score.gain.value):
        return f"Both models gave some outcome a probability of 0 ({figures})."
    if score.gain.excludes_zero or math.isinf(score.gain.value):
        way = "better" if score.gain.value > 0 else "worse"
        return f"It predicts {way} than the other ({figures})."
    return f"Neither model clearly predicts better ({figures})."


def _figures(comparison: Comparison) -> str:
    ours, theirs = comparison.cost.value, comparison.other_cost.value
    if min(ours, theirs) >= 0:
        return f"the model's {comparison.loss} is {number(ours)} in place of {number(theirs)}"
    return f"the model makes {wording.earnings(ours)} in place of {wording.earnings(theirs)}"


def _finding(saving: Estimate) -> str:
    if saving.lower > 0:
        return f"a saving of {number(saving.value)} a row ({wording.interval(saving)})"
    if saving.upper < 0:
        return f"a loss of {number(-saving.value)} a row ({wording.interval(-saving)})"
    return f"with no clear saving: {wording.unclear(saving)}"
