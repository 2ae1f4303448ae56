"""Breakdowns and comparisons as tables of text, for a terminal or a page."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from prudent.evaluation.review.parts import Breakdown, Comparison, Group
from prudent.evaluation.verdict.wording import ends
from prudent.phrases import number, percent
from prudent.validation.estimates import Estimate

# A table has room for this many actions, classes or events. The JSON has the rest.
_WIDTH, _LINES = 4, 20
_RULES = {"current": "decisions made", "against": "other model"}

_Line = dict[str, str]


class TextTable(NamedTuple):
    """The first `words` columns hold names, and the others figures."""

    title: str
    header: list[str]
    rows: list[list[str]]
    words: int = 1


def of_breakdown(breakdown: Breakdown, verbose: bool) -> Iterator[TextTable]:
    """With costs, the errors are given only if `verbose`."""
    column, groups = breakdown.column, breakdown.groups
    actions = _largest([{a: g.rows * e.value for a, e in g.actions.items()} for g in groups])
    classes = list(dict.fromkeys(label for group in groups for label in group.missed))[:_WIDTH]

    def table(title: str, lines: list[tuple[Group, _Line]], words: int = 1) -> Iterator[TextTable]:
        if header := list(dict.fromkeys(name for _, line in lines for name in line)):
            rows = [[group.name, *(line.get(name, "") for name in header)] for group, line in lines]
            yield TextTable(f"{title}, by {column}", [column, *header], rows, words)

    priced = groups[0].cost is not None
    profits = breakdown.has_profits
    title = f"Decisions and {'profit' if profits else 'cost'}" if priced else "Predictions"
    yield from table(title, [(group, _decisions(group, actions, profits)) for group in groups])
    by_class = [
        (group, {"true class": label} | _mix(group.actions_by_class[label], actions))
        for label in classes
        for group in groups
        if label in group.actions_by_class
    ]
    if verbose:
        yield from table("Decisions within each true class", by_class, words=2)
    if verbose or not priced:
        yield from table("Errors", [(group, _errors(group, classes)) for group in groups])
    yield from table("Forecast / observed", [(group, _calibration(group)) for group in groups])
    yield from table("Comparisons", [(group, _compared(group)) for group in groups])


def of_comparison(comparison: Comparison) -> Iterator[TextTable]:
    rows = [
        [switch.before, switch.after, f"{switch.rows:,}", amount(switch.saving)]
        for switch in comparison.switches[:_LINES]
    ]
    if rows:
        header = [_RULES[comparison.kind], "this model", "rows", "saving a row"]
        yield TextTable(f"Differences from {comparison.other}", header, rows, words=2)


def amount(estimate: Estimate) -> str:
    return f"{number(estimate.value)} ({ends(estimate)})".removesuffix(" ()")


def share(estimate: Estimate) -> str:
    value, lower, upper = (
        min(max(end, 0), 1) for end in (estimate.value, estimate.lower, estimate.upper)
    )
    digits = int(upper < 0.1 or lower > 0.98)
    return f"{percent(value)} ({100 * lower:.{digits}f} to {100 * upper:.{digits}f})"


def _largest(sizes: list[dict[str, float]]) -> list[str]:
    """The names with the largest totals, in their own order."""
    kept = sorted(sizes[0], key=lambda name: -sum(each[name] for each in sizes))[:_WIDTH]
    return [name for name in sizes[0] if name in kept]


def _mix(shares: dict[str, Estimate], actions: list[str]) -> _Line:
    return {f"'{action}'": share(shares[action]) for action in actions}


def _amounts(estimates: Mapping[str, Estimate | None]) -> _Line:
    return {name: amount(estimate) for name, estimate in estimates.items() if estimate}


def _decisions(group: Group, actions: list[str], profits: bool) -> _Line:
    line = {"rows": f"{group.rows:,}"} | _mix(group.actions, actions)
    if group.quantity:
        line["mean quantity" if group.cost else "mean forecast"] = number(group.quantity.value)
    money = {"profit a row": -group.cost} if profits and group.cost else {"cost a row": group.cost}
    return line | _amounts(money)


def _errors(group: Group, classes: list[str]) -> _Line:
    rates = {"likeliest class wrong": group.error_rate}
    rates |= {f"among {label}": group.missed.get(label) for label in classes}
    amounts = _amounts({"absolute error": group.absolute_error, "outcome less mean": group.bias})
    return {name: share(rate) for name, rate in rates.items() if rate} | amounts


def _calibration(group: Group) -> _Line:
    return {
        check.event: f"{percent(check.forecast)} / {share(check.observed)}"
        for check in group.calibration[:-1][: _WIDTH - 1] + group.calibration[-1:]
    }


def _compared(group: Group) -> _Line:
    line = {}
    for kind, changed in group.changed.items():
        line[f"differ from {_RULES[kind]}"] = share(changed)
        line[f"saving over {_RULES[kind]}"] = amount(group.saving[kind])
    return line
