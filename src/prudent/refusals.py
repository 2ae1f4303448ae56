"""The combinations that prudent refuses, each with its statistical reason.

This table words the errors, tells the conformance suite what to expect, and is printed in the
manual. Any combination that is not in it must work.
"""

from dataclasses import dataclass
from typing import Literal, TypedDict, Unpack

from prudent.errors import CostsError, PrudentError

Feature = Literal[
    "action",
    "amount",
    "bounded",
    "budget",
    "censored",
    "conformal",
    "exposure",
    "floor",
    "forecaster",
    "monotone",
    "serve",
    "tests",
    "unlabelled",
]


class InUse(TypedDict, total=False):
    """Which features are in use. A time survived counts as `censored`."""

    action: bool
    amount: bool
    bounded: bool
    budget: bool
    censored: bool
    conformal: bool
    exposure: bool
    floor: bool
    forecaster: bool
    monotone: bool
    serve: bool
    tests: bool
    unlabelled: bool


WORDS: dict[Feature, str] = {
    "action": "actions that change the outcome",
    "amount": "an action that is a number",
    "bounded": "classes, grades or a proportion",
    "budget": "[budget]",
    "censored": "censored rows",
    "conformal": "conformal sets",
    "exposure": "exposure",
    "floor": "min_count or min_share",
    "forecaster": "a forecaster",
    "monotone": "monotone",
    "serve": "serve",
    "tests": "[tests]",
    "unlabelled": "unlabelled",
}


@dataclass(frozen=True)
class Refusal:
    """`feature` cannot be used with any of the `others`, for one `reason`."""

    feature: Feature
    others: tuple[Feature, ...]
    reason: str
    instead: str
    error: type[PrudentError] = PrudentError

    def message(self, other: Feature) -> str:
        pair = f"{WORDS[self.feature]} cannot be combined with {WORDS[other]}"
        return f"{pair[0].upper()}{pair[1:]}. {self.reason} {self.instead}"


REFUSALS = (
    Refusal(
        "unlabelled",
        ("censored", "exposure", "action"),
        "Self-training guesses a row's whole outcome, and such rows show only a part of theirs.",
        "Leave one of them out.",
    ),
    Refusal(
        "censored",
        ("exposure",),
        "Exposure scales the mean, and censoring hides the mean.",
        "Model the rate, the outcome over its exposure, as the censored target.",
    ),
    Refusal(
        "bounded",
        ("censored", "exposure"),
        "They need a time, a count or an amount, with no upper limit.",
        "Name such a column as the target, and leave the outcome to be detected.",
    ),
    Refusal(
        "monotone",
        ("action",),
        "The doubly robust correction of each action's outcome is free to break the constraint.",
        "Leave one of them out.",
    ),
    Refusal(
        "amount",
        ("censored", "exposure"),
        "Its curve is learnt from each row's whole outcome, on one scale for all rows.",
        "Leave out the rows that were cut short, or divide the target by its exposure.",
    ),
    Refusal(
        "tests",
        ("amount",),
        "Each reading gives the row another range of amounts that the log supports, so no one "
        "choice can be priced across them.",
        "Leave [tests] out.",
        CostsError,
    ),
    Refusal(
        "serve",
        ("budget", "floor"),
        "Requests come one at a time, and the rows that would share a budget or fill a floor may "
        "never come.",
        "Serve costs with a surcharge in its place; `prudent decide` on a large batch says how "
        "much.",
        CostsError,
    ),
    Refusal(
        "conformal",
        ("censored", "action", "forecaster"),
        "The guarantee needs exchangeable rows whose outcomes were all seen in full.",
        "Use the predictive intervals, whose coverage the verdict checks.",
    ),
)


def refuse(**in_use: Unpack[InUse]) -> None:
    """Raise if the features in use include a refused pair: `refuse(censored=a, exposure=b)`."""
    for refusal in REFUSALS:
        for other in refusal.others:
            if in_use.get(refusal.feature) and in_use.get(other):
                raise refusal.error(refusal.message(other))
