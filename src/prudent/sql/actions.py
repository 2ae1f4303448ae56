"""The Bayes decision rule in SQL: each action's expected cost, and the cheapest."""

from prudent.decisions import Costs
from prudent.decisions.costs import class_order
from prudent.decisions.statement import GUARANTEES, action_entries
from prudent.errors import CostsError
from prudent.formulas.formula import COMPARISONS, OPERATIONS, Formula
from prudent.numerics.arrays import Labels
from prudent.sql.cells import Cells
from prudent.sql.query import case, number, refuse, text
from prudent.tables.labels import match_labels

_SECTIONS = ("actions", "classes", "reject", "reject_below", "time", "confidence", "calibrated_for")
_ACTION_KEYS = ("cost", "surcharge", *GUARANTEES)
# What is undefined is NULL, where PostgreSQL would stop the whole query.
_OPERATIONS = {
    **{sign: f"{{0}} {sign} {{1}}" for sign in "+-*"},
    "/": "{0} / NULLIF({1}, 0)",
    "**": "CASE WHEN {0} > 0 OR ({0} = 0 AND {1} >= 0) OR ({0} < 0 AND {1} = floor({1})) "
    "THEN power({0}, {1}) END",
    "min": "CASE WHEN {0} <= {1} THEN {0} WHEN {0} > {1} THEN {1} END",
    "max": "CASE WHEN {0} >= {1} THEN {0} WHEN {0} < {1} THEN {1} END",
    "negate": "-{0}",
    "abs": "abs({0})",
    "ceil": "ceil({0})",
    "log": "ln(CASE WHEN {0} > 0 THEN {0} END)",
    "exp": "CASE WHEN {0} < -300 THEN 0 WHEN {0} < 709 THEN exp({0}) END",
    "sqrt": "sqrt(CASE WHEN {0} >= 0 THEN {0} END)",
    **{sign: f"CAST({{0}} {sign.replace('==', '=')} 0 AS INTEGER)" for sign in COMPARISONS},
}


def check_row_by_row(costs: Costs) -> None:
    if costs.needs_calibrating:
        raise CostsError("A guarantee needs held-out rows. Fit again with these costs.")
    for section in costs.statement:
        if section not in _SECTIONS:
            refuse(f"the costs' {section}", "Leave that out, or use prudent decide.")
    for action, entry in action_entries(costs.statement).items():
        for key in entry:
            if key not in _ACTION_KEYS:
                refuse(
                    f"the {key} of {action!r}, as the query decides each row alone",
                    "State a surcharge in its place, or use prudent decide.",
                )


def decision(costs: Costs, labels: Labels, chances: list[str], cells: Cells) -> dict[str, str]:
    """`action`, `expected_cost` and `cost_<action>`. A cost that is undefined leaves no action."""
    let, expected = cells.query.let, []
    if costs.classes:
        expected += [
            let(f"1 - {chances[at]}") for at in class_order(costs.classes, labels, "classes")
        ]
    for action in costs.named:
        parts = [_formula(each, cells) for each in action.formulas]
        if isinstance(action.cost, dict):
            order = class_order(list(action.cost), labels, action.name)
            parts = [f"{chances[at]} * {part}" for at, part in zip(order, parts, strict=True)]
        expected.append(let(" + ".join(parts)))
    charged = [
        let(f"{cost} + {number(extra)}") if extra else cost
        for cost, extra in zip(expected, costs.surcharges, strict=True)
    ]
    for place, action in enumerate(costs.named, len(costs.classes)):
        if amounts := action.class_surcharge:
            pairs = zip(match_labels(list(amounts), labels), amounts.values(), strict=True)
            added = " + ".join(f"{chances[at]} * {number(amount)}" for at, amount in pairs)
            charged[place] = let(f"{charged[place]} + {added}")
    least = let(
        case((" AND ".join(f"{own} <= {other}" for other in charged), own) for own in charged)
    )
    # As in `decide`, the first action wins among those that are equal but for rounding.
    tests = [f"{own} <= {least} + 1e-13 * abs({least})" for own in charged]
    return {
        "action": case(zip(tests, map(text, costs.actions), strict=True)),
        "expected_cost": case(zip(tests, expected, strict=True)),
        **{f"cost_{name}": cost for name, cost in zip(costs.actions, expected, strict=True)},
    }


def _formula(formula: Formula, cells: Cells) -> str:
    stack: list[str] = []
    for kind, value, wanted in formula.steps:
        if kind == "number":
            stack.append(number(float(value)))
        elif kind == "column":
            name = str(value)
            stack.append(cells.number(name) if wanted is None else cells.equals(name, wanted))
        else:
            count = OPERATIONS[kind][0]
            stack[-count:] = [cells.query.let(_OPERATIONS[kind].format(*stack[-count:]))]
    return stack[0]
