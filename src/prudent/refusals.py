"""The combinations that prudent refuses, each with its statistical reason.

This table words the errors, tells the conformance suite what to expect, and is printed in the
manual. Any combination that is not in it must work.
"""

from dataclasses import dataclass

from prudent.errors import CostsError, PrudentError

WORDS = {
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
    "targets": "several targets",
    "tests": "[tests]",
    "unlabelled": "unlabelled",
}


@dataclass(frozen=True)
class Refusal:
    """`feature` cannot be used with any of the `others`, for one `reason`."""

    feature: str
    others: tuple[str, ...]
    reason: str
    instead: str
    error: type[PrudentError] = PrudentError

    def message(self, other: str) -> str:
        pair = f"{WORDS[self.feature]} cannot be combined with {WORDS[other]}"
        return f"{pair[0].upper()}{pair[1:]}. {self.reason} {self.instead}"


REFUSALS = (
    Refusal(
        "unlabelled",
        ("censored",),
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
        "targets",
        ("censored", "action", "tests"),
        "Their dependence is learnt from rows that show every target in full, whatever was done "
        "or measured.",
        "Fit each target alone.",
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
        ("forecaster",),
        "The guarantee needs exchangeable rows, and one period's errors carry into the next.",
        "Use the predictive intervals, whose coverage the verdict checks.",
    ),
)


def refuse(**in_use: bool) -> None:
    """Raise if the features in use include a refused pair: `refuse(censored=a, exposure=b)`.

    They are named as in `WORDS`. A time survived counts as `censored`.
    """
    assert set(in_use) <= set(WORDS)
    for refusal in REFUSALS:
        for other in refusal.others:
            if in_use.get(refusal.feature) and in_use.get(other):
                raise refusal.error(refusal.message(other))
