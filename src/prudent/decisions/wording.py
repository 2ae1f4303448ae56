"""Describes costs in words, and lists their variations for a one-way sensitivity analysis."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from prudent.decisions.sections import Action, Budget, Quantity, Risk
from prudent.decisions.statement import Statement, action_entries, to_builtins
from prudent.phrases import listed
from prudent.tables.labels import match_labels


@dataclass(frozen=True)
class CostMatrix:
    """Costs by class as a grid: a row for each action, its name first. `notes` say the rest."""

    labels: tuple[str, ...]
    rows: tuple[tuple[str, ...], ...]
    notes: tuple[str, ...]


def cost_matrix(actions: list[Action], labels: list[str], notes: list[str]) -> CostMatrix:
    def row(action: Action) -> tuple[str, ...]:
        cost = action.cost
        if isinstance(cost, dict):
            texts = [formula.text for formula in cost.values()]
            return action.name, *(texts[place] for place in match_labels(labels, list(cost)))
        return action.name, *[cost.text] * len(labels)

    limits = [sentence for action in actions for sentence in _action(action)[1:]]
    return CostMatrix(tuple(labels), tuple(map(row, actions)), (*limits, *notes))


def describe(
    actions: list[Action], quantity: Quantity | None, tests: dict[str, float], by_default: bool
) -> list[str]:
    sentences = _quantity(quantity) if quantity else []
    if by_default and not quantity:
        sentences.append("Naming the wrong class costs 1, and the right one nothing.")
    for action in actions:
        sentences += _action(action)
    sentences += [f"Measuring {name} first costs {price:g}." for name, price in tests.items()]
    return sentences


def describe_aims(risk: Risk | None, budget: Budget | None) -> list[str]:
    sentences = []
    if risk:
        sentences.append(
            f"Each row's choice puts {100 * risk.weight:g}% of the weight on the mean of its worst "
            f"{100 * risk.tail:g}% of costs, and the rest on its mean cost."
        )
    if budget:
        use = budget.use
        uses = (
            listed([f"{each.text} for '{name}'" for name, each in use.items()])
            if isinstance(use, dict)
            else use.text
        )
        rows = f"Each {budget.per}'s rows" if budget.per else "The rows"
        sentences.append(f"{rows} share a budget of {budget.most:,.10g}; each uses {uses}.")
    return sentences


def variations(statement: Statement) -> Iterator[tuple[str, Statement]]:
    stated = to_builtins(statement)
    if "reject_below" in stated:
        stated["reject"] = round(1 - stated.pop("reject_below"), 15)
    for words, parent, key in _cost_entries(stated):
        value = parent[key]
        if value == 0:
            continue
        for change, factor in ("halved", 0.5), ("doubled", 2):
            parent[key] = f"{factor} * ({value})" if isinstance(value, str) else factor * value
            yield f"{words} {change}", to_builtins(stated)
        parent[key] = value


def _cost_entries(stated: dict[str, Any]) -> Iterator[tuple[str, dict[str, Any], str]]:
    entries = action_entries(stated)
    for name, entry in entries.items():
        if isinstance(entry["cost"], dict):
            for label in entry["cost"]:
                yield f"cost of {name} when {label}", entry["cost"], label
        else:
            yield f"cost of {name}", entry, "cost"
    if "reject" in stated and "reject" not in entries:
        yield "cost of reject", stated, "reject"
    for key, words in ("under", "a unit short"), ("over", "a unit over"), ("cost", "the quantity"):
        if key in stated.get("quantity", {}):
            yield f"cost of {words}", stated["quantity"], key


def _action(action: Action) -> list[str]:
    name = f"'{action.name}'"
    if isinstance(action.cost, dict):
        parts = [f"{cost.text} when the truth is '{label}'" for label, cost in action.cost.items()]
        sentences = [f"Choosing {name} costs {listed(parts)}."]
    else:
        sentences = [f"Choosing {name} costs {action.cost.text}."]
    rows = f"each {action.per}'s rows" if action.per else "the rows"
    if action.max_share is not None:
        sentences.append(f"At most {100 * action.max_share:g}% of {rows} may get {name}.")
    if action.max_count is not None:
        sentences.append(f"At most {action.max_count:,} of {rows} may get {name}.")
    if action.min_share:
        sentences.append(f"At least {100 * action.min_share:g}% of {rows} must get {name}.")
    if action.min_count:
        sentences.append(f"At least {action.min_count:,} of {rows} must get {name}.")
    if action.surcharge:
        sentences.append(
            f"A surcharge of {action.surcharge:g} on {name} steers the choice but is not counted."
        )
    return sentences


def _quantity(quantity: Quantity) -> list[str]:
    if quantity.slopes:
        under, over = quantity.slopes
        sentences = [f"Each unit short costs {under.text}, and each unit over costs {over.text}."]
    else:
        sentences = [f"Choosing a quantity costs {quantity.loss.text}."]
    words = {"min": "at least", "max": "at most", "step": "in steps of"}
    if parts := [f"{words[key]} {bound.text}" for key, bound in quantity.bounds.items()]:
        sentences.append(f"The quantity is {listed(parts)}.")
    return sentences
