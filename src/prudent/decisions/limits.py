"""Checks that limits and floors can all hold, and says in words what they cost."""

from collections.abc import Iterator

from prudent.decisions.costs import Costs
from prudent.decisions.sections import Action
from prudent.errors import CostsError
from prudent.numerics.arrays import Ints
from prudent.phrases import counted, listed

_ONE_CALL = "Limits hold within one call or file, not across calls."
_SURCHARGE = "To decide a few rows at a time, use a surcharge; a large batch says how much."


def check_feasible(costs: Costs, rows: int) -> None:
    limits, floors = costs.limits(rows), costs.floors(rows)
    rounding = " A min_share rounds up." * any(action.min_share for action in costs.named)
    for name, least in floors.items():
        if least > limits.get(name, least):
            raise CostsError(
                f"Of {counted(rows, 'row')}, {name!r} must take at least {least:,} but may take at "
                f"most {limits[name]:,}. Lower its floor or raise its limit.{rounding}"
            )
    if sum(floors.values()) > rows:
        needs = listed([f"{least:,} for {name!r}" for name, least in floors.items()])
        raise CostsError(
            f"The floors need {counted(sum(floors.values()), 'row')} ({needs}), but the table has "
            f"{rows:,}. Lower one, or decide more rows together.{rounding}"
        )
    if len(limits) == len(costs.actions) and sum(limits.values()) < rows:
        raise CostsError(
            f"The limits leave room for {sum(limits.values()):,} of the {rows:,} rows. "
            "Raise one, or add an action with no limit."
        )


def limit_notes(costs: Costs, rows: int, slot_values: dict[str, float]) -> list[str]:
    return [
        note
        for action in costs.named
        if action.name in slot_values
        for note in _notes(action, rows, slot_values[action.name])
    ]


def small_call_warnings(costs: Costs, chosen: Ints) -> Iterator[str]:
    """What someone who decides a few rows at a time may not expect of limits and floors."""
    if costs.per:
        return  # A small group is no surprise, and the notes say that limits hold within a call.
    for position, action in enumerate(costs.named, len(costs.classes)):
        # The words leave out the number of rows, so that a loop of calls is warned only once.
        if len(chosen) <= (action.max_count or 0) and position in chosen:
            yield (
                f"{action.name!r} has max_count = {action.max_count:,}, and this call has no more "
                f"rows than that. {_ONE_CALL} {_SURCHARGE}"
            )
        if 0 < action.min_share * len(chosen) < 1:
            yield (
                f"min_share rounds up, so a row gets {action.name!r} in every call, however "
                f"small. {_ONE_CALL} {_SURCHARGE}"
            )


def _notes(action: Action, rows: int, value: float) -> Iterator[str]:
    name, slots, least = action.name, action.slots(rows), action.least(rows)
    steer = (
        f"To decide rows one at a time, replace the {'floor' if value < 0 else 'limit'} with "
        f"surcharge = {value + action.surcharge:.4g}; that steers but enforces no limit."
    )
    if slots == 0 and action.max_share and action.max_count != 0:
        yield (
            f"No row can get {name!r}: {100 * action.max_share:g}% of {rows:,} rounds down to "
            f"none. {_SURCHARGE}"
        )
    elif value > 0:
        yield (
            f"{name!r} is full, at {slots:,} of {rows:,} rows. One more slot is worth "
            f"{value:.4g}. {steer}"
        )
    elif value < 0:
        yield (
            f"{name!r} is held up to its floor, at {least:,} of {rows:,} rows. One more would cost "
            f"{-value:.4g}. {steer}"
        )
    elif slots is None:
        yield f"{name!r} must take {least:,} of {rows:,} rows, which costs nothing."
    elif slots >= rows and action.max_count is not None:
        yield f"{name!r} may take all {counted(rows, 'row')} here. {_ONE_CALL} {_SURCHARGE}"
    else:
        yield f"{name!r} may take {slots:,} of {rows:,} rows; more would save nothing. {_ONE_CALL}"
