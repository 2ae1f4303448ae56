"""Validates the dict that states costs, and parses it into actions or a quantity."""

import math
import sys
from collections.abc import Collection, Iterator, Mapping
from numbers import Integral, Real
from typing import Any, TypeAlias, cast

import numpy as np
import pandas as pd

from prudent.decisions.sections import Action, Budget, Guarantee, Quantity, Risk
from prudent.errors import CostsError, suggest
from prudent.formulas.formula import OUTCOME, QUANTITY, Formula
from prudent.formulas.parser import parse

Value: TypeAlias = int | float | str
Statement: TypeAlias = dict[
    str,
    Value | list[str] | dict[str, Value | bool | list[Value] | dict[str, Value | dict[str, Value]]],
]

_ERROR = "(quantity - outcome)"
# Each named loss, with the key of its one setting and its formula.
_LOSSES = {
    "squared": (None, f"{_ERROR} ** 2"),
    "absolute": (None, f"abs{_ERROR}"),
    "minkowski": ("power", f"abs{_ERROR} ** ({{0}})"),
    "pinball": ("level", f"max(({{0}}) * -{_ERROR}, (1 - ({{0}})) * {_ERROR})"),
    "band": ("tolerance", f"abs{_ERROR} > ({{0}})"),
}
LIMITS = ("max_count", "max_share", "min_count", "min_share")
GUARANTEES = ("min_recall", "min_precision", "class_surcharge")
_SETTINGS = {setting: name for name, (setting, _) in _LOSSES.items() if setting}


def to_builtins(value: Any, where: str = "") -> Any:
    """A copy that holds only dicts with text keys, lists of text, numbers and text."""
    if isinstance(value, pd.DataFrame):
        return to_builtins(_from_matrix(value), where)
    if isinstance(value, Mapping | pd.Series) and where.count("/") < 4:
        copy = {str(key): to_builtins(inner, f"{where}/{key}") for key, inner in value.items()}
        if len(copy) < len(value):
            raise CostsError(f"{_dotted(where)} names something twice. Remove one.")
        return copy
    if where in ("/classes", "/targets") and pd.api.types.is_list_like(value):
        return [str(label) for label in value]
    if where in ("/stock/due", "/stock/ages") and pd.api.types.is_list_like(value):
        return [to_builtins(each, f"{where}/each") for each in value]
    if where == "/stock/backorders" and isinstance(value, bool | np.bool_):
        return bool(value)
    if isinstance(value, str):
        return str(value)
    if isinstance(value, Real) and not isinstance(value, bool):
        if not abs(cast(float, value)) <= sys.float_info.max:
            raise CostsError(f"{_dotted(where)} is not finite. Give a number, however large.")
        return int(value) if isinstance(value, Integral) else float(value)
    hint = "Name each cost, as in { good = 0, bad = 5 }." if isinstance(value, list) else ""
    raise CostsError(
        f"{_dotted(where)} should be a number, a formula in quotes or a table of named costs, "
        f"not a {type(value).__name__}. {hint}".strip()
    )


def read_actions(statement: Statement) -> list[Action]:
    """The named actions, then the reject option."""
    stated = check_table(statement.get("actions", {}), "actions")
    actions = [_action(name, entry, f"actions.{name}") for name, entry in stated.items()]
    if "reject" in statement:
        reject: Any = statement["reject"]
        entry = reject if isinstance(reject, dict) else {"cost": reject}
        actions.append(_action("reject", entry, "reject"))
    if "reject_below" in statement:
        threshold = check_number(statement["reject_below"], "reject_below", 0, 1)
        actions.append(_action("reject", {"cost": round(1 - threshold, 15)}, "reject_below"))
    if [action.name for action in actions].count("reject") > 1:
        raise CostsError("The reject option is stated twice. Keep one of them.")
    return actions


def action_entries(statement: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """The table of each action that has one, by name, to edit in place."""
    reject = statement.get("reject")
    return statement.get("actions", {}) | ({"reject": reject} if isinstance(reject, dict) else {})


def read_risk(entry: Any) -> Risk:
    if len(check_table(entry, "risk", ("tail", "weight"))) < 2:
        raise CostsError("[risk] needs both tail and weight, such as tail = 0.05 and weight = 0.5.")
    if not check_number(entry["tail"], "risk.tail", 0, 1):
        raise CostsError("risk.tail should be above 0, such as 0.05 for the worst twentieth.")
    return Risk(float(entry["tail"]), check_number(entry["weight"], "risk.weight", 0, 1))


def read_budget(entry: Any) -> Budget:
    if not check_table(entry, "budget", ("use", "max", "per")).keys() >= {"use", "max"}:
        raise CostsError('[budget] needs both use and max: use = "price * quantity", max = 5000.')
    use, most = entry["use"], check_number(entry["max"], "budget.max")
    per = check_name(entry.get("per"), "budget.per")
    if isinstance(use, dict):
        uses = {name: read_formula(use[name], f"budget.use.{name}") for name in use}
        return Budget(uses, most, per)
    return Budget(read_formula(use, "budget.use", (QUANTITY,)), most, per)


def read_quantity(entry: Any, risk: Risk | None, budgeted: bool) -> Quantity:
    keys = ("under", "over", "cost", "loss", *_SETTINGS, "min", "max", "step")
    # Under a budget, a negative quantity would earn something to spend on other rows.
    entry = ({"min": 0} if budgeted else {}) | check_table(entry, "quantity", keys)
    ways = [bool({"under", "over"} & entry.keys()), "cost" in entry, "loss" in entry]
    if sum(ways) != 1 or ("under" in entry) != ("over" in entry):
        raise CostsError(
            "[quantity] needs its loss stated in one way: both under and over, or a cost formula "
            f"in quantity and outcome, or loss = one of {', '.join(_LOSSES)}."
        )
    for setting, name in _SETTINGS.items():
        if (setting in entry) != (entry.get("loss") == name):
            raise CostsError(f'In [quantity], {setting} and loss = "{name}" go together.')
    stated = {
        key: read_formula(value, f"quantity.{key}", (OUTCOME, QUANTITY) if key == "cost" else ())
        for key, value in entry.items()
        if key != "loss"
    }
    bounds = {key: stated[key] for key in ("min", "max", "step") if key in stated}
    slopes = (stated["under"], stated["over"]) if "under" in stated else None
    if slopes:
        under, over = (slope.text for slope in slopes)
        text = f"({under}) * max(-{_ERROR}, 0) + ({over}) * max({_ERROR}, 0)"
    else:
        text = stated["cost"].text if "cost" in stated else _named_loss(entry)
    loss = read_formula(text, "quantity.cost", (OUTCOME, QUANTITY))
    if not loss.uses(QUANTITY):
        raise CostsError("quantity.cost never mentions quantity, so there is nothing to choose.")
    if loss.steps == read_formula(_LOSSES["absolute"][1], "", (OUTCOME, QUANTITY)).steps:
        slopes = (read_formula(1, ""), read_formula(1, ""))
    if "level" in entry:
        slopes = (stated["level"], read_formula(f"1 - {entry['level']}", "quantity.level"))
    return Quantity(loss, slopes, bounds, risk)


def check_table(value: Any, where: str, keys: Collection[str] | None = None) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise CostsError(f"{where} should be a table of names and values, not {value!r}.")
    for key in value:
        if keys is not None and key not in keys:
            raise CostsError(f"{where} has the unknown key {key!r}. {suggest(key, keys)}")
    return value


def check_number(value: Any, where: str, low: float = -math.inf, high: float = math.inf) -> float:
    if not isinstance(value, int | float) or not low <= value <= high:
        span = f" from {low:g} to {high:g}" if high < math.inf else f" of at least {low:g}"
        raise CostsError(f"{where} should be a number{span * (low > -math.inf)}, not {value!r}.")
    return float(value)


def check_name(value: Any, where: str) -> str | None:
    if value is not None and not (isinstance(value, str) and value.strip()):
        raise CostsError(f'{where} should be a name in quotes, such as "day", not {value!r}.')
    return value


def _action(name: str, entry: Any, where: str) -> Action:
    if not name.strip():
        raise CostsError("An action has an empty name. Give it one, as in [actions.approve].")
    if not isinstance(entry, dict) or not entry.keys() & {"cost"}:
        found = [key for key in entry if "cos" in key.lower()] if isinstance(entry, dict) else []
        raise CostsError(
            f"{where} has no cost{f', only {found[0]!r}' if found else ''}. "
            f"Under [{where}], write cost = 20 or cost = {{ good = 0, bad = 5 }}."
        )
    check_table(entry, where, ("cost", *LIMITS, "per", "surcharge", *GUARANTEES))
    cost, limits = entry["cost"], dict[str, Any]()
    for end in "min", "max":
        count, share = f"{end}_count", f"{end}_share"
        if count in entry:
            if check_number(entry[count], f"{where}.{count}", 0) % 1:
                raise CostsError(f"{where}.{count} should be a whole number. A share is {share}.")
            limits[count] = int(entry[count])
        if share in entry:
            limits[share] = check_number(entry[share], f"{where}.{share}", 0, 1)
    for kind in "count", "share":
        if limits.get(f"min_{kind}", 0) > limits.get(f"max_{kind}", math.inf):
            raise CostsError(f"{where}.min_{kind} is above its max_{kind}. Change one of them.")
    if "per" in entry and not limits:
        raise CostsError(f"{where}.per needs a limit or a floor beside it, such as max_count = 9.")
    if cost == {}:
        raise CostsError(f"{where}.cost is empty. Give a cost for each class.")
    return Action(
        name,
        {label: read_formula(value, f"{where}.cost.{label}") for label, value in cost.items()}
        if isinstance(cost, dict)
        else read_formula(cost, f"{where}.cost", (OUTCOME,)),
        surcharge=check_number(entry.get("surcharge", 0), f"{where}.surcharge"),
        per=check_name(entry.get("per"), f"{where}.per"),
        guarantees=tuple(_guarantees(name, entry, where)),
        class_surcharge=_by_class(entry, "class_surcharge", where),
        **limits,
    )


def _guarantees(action: str, entry: dict[str, Any], where: str) -> Iterator[Guarantee]:
    for measure in "recall", "precision":
        for label, least in _by_class(entry, f"min_{measure}", where).items():
            if not 0 < least < 1:
                raise CostsError(f"{where}.min_{measure} takes a share below 1, such as 0.9.")
            yield Guarantee(action, measure, label, least)


def _by_class(entry: dict[str, Any], key: str, where: str) -> dict[str, float]:
    if not isinstance(stated := entry.get(key, {}), dict):
        raise CostsError(f"{where}.{key} should name its class, as in {{ fraud = 0.9 }}.")
    return {label: check_number(value, f"{where}.{key}.{label}") for label, value in stated.items()}


def read_formula(value: Any, where: str, variables: Collection[str] = ()) -> Formula:
    if isinstance(value, dict):
        raise CostsError(
            f"{where} should be a number or a formula, not a table. "
            'A name with a dot in it needs quotes, as in "1.5" = 2.'
        )
    formula = parse(str(value), where, {*variables, OUTCOME})
    if formula.uses(OUTCOME) and OUTCOME not in variables:
        raise CostsError(f"{where} cannot depend on the outcome. For a column, write `outcome`.")
    constant = not formula.columns and not any(map(formula.uses, variables))
    if constant and not np.isfinite(formula({})):
        raise CostsError(f"{where} = {formula.text!r} is not finite. Give a number, however large.")
    return formula


def _named_loss(entry: dict[str, Any]) -> str:
    name = str(entry["loss"])
    if name not in _LOSSES:
        raise CostsError(
            f"quantity.loss {name!r} is unknown. {suggest(name, _LOSSES)} A formula goes in cost."
        )
    setting, text = _LOSSES[name]
    if setting is None:
        return text
    if setting != "tolerance" or not isinstance(entry[setting], str):
        check_number(
            entry[setting], f"quantity.{setting}", 0, 1 if setting == "level" else math.inf
        )
    return text.format(entry[setting])


def _from_matrix(matrix: pd.DataFrame) -> dict[str, Any]:
    rows, columns = set(map(str, matrix.index)), set(map(str, matrix.columns))
    named = [str(axis.name).casefold() in ("action", "actions") for axis in matrix.axes]
    if len(rows) < len(matrix) or len(columns) < matrix.shape[1]:
        raise CostsError("The cost matrix names an action or a class twice. Remove one.")
    if not named[0] and (named[1] or rows < columns):
        matrix = matrix.T
    elif not named[0] and rows == columns and not _symmetric(matrix):
        raise CostsError(
            "The cost matrix has the same labels on both axes, so it could be read either way "
            'round. Say which holds the actions: matrix.rename_axis(index="action"), '
            'or matrix.rename_axis(columns="action").'
        )
    return {"actions": {name: {"cost": costs} for name, costs in matrix.iterrows()}}


def _symmetric(matrix: pd.DataFrame) -> bool:
    cells = matrix.rename(index=str, columns=str).sort_index().sort_index(axis=1).to_numpy()
    return bool(np.all(cells == cells.T))


def _dotted(where: str) -> str:
    return where.strip("/").replace("/", ".") or "The costs"
