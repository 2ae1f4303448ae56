"""The typed reasons from which a row's status is worded. The status itself is only for people."""

from enum import IntFlag, auto
from typing import NamedTuple

from prudent.numerics.arrays import Bools


class Flag(IntFlag):
    """One bit for each kind of reason, so that a row's reasons are one integer."""

    UNSUPPORTED_ACTION = auto()
    OUTSIDE_RANGE = auto()
    UNSEEN_LEVEL = auto()
    NEW_GAP = auto()
    UNFAMILIAR_TEXT = auto()
    UNUSABLE_PICTURE = auto()
    NOVEL_ROW = auto()
    LIKE_UNLABELLED = auto()
    ASSUMED_ENTRY = auto()
    BEYOND_OBSERVED = auto()
    BEYOND_BACKTESTS = auto()
    SHORT_HISTORY = auto()
    STALE_SERIES = auto()
    CENSORED_HISTORY = auto()
    WILD_VALUE = auto()
    LATE_FEED = auto()
    REPEATED_ROWS = auto()
    ADDED_ROWS = auto()
    CLOSURE = auto()
    LEVEL_SHIFT = auto()
    LIKELY_STOCKOUT = auto()
    OVERSTOCKED = auto()
    CUT_BY_BUDGET = auto()


MEANINGS = {
    Flag.UNSUPPORTED_ACTION: (
        "Cases like this one almost never got that action, so its result is a guess."
    ),
    Flag.OUTSIDE_RANGE: "A value is higher or lower than any that the model learnt from.",
    Flag.UNSEEN_LEVEL: "A value is new to the model, which treats it as an average one.",
    Flag.NEW_GAP: "A field is empty that was filled in for the cases that the model learnt from.",
    Flag.UNFAMILIAR_TEXT: "The model knows few or none of the words in a text.",
    Flag.UNUSABLE_PICTURE: "A picture could not be read, so the answer rests on the other fields.",
    Flag.NOVEL_ROW: (
        "Taken together, the values are unusual. About one ordinary case in fifty gets this too."
    ),
    Flag.LIKE_UNLABELLED: "Cases like this one seldom had a known outcome to learn from.",
    Flag.ASSUMED_ENTRY: "How long the case has lasted is not given, so it is taken to be new.",
    Flag.BEYOND_OBSERVED: "The answer depends on outcomes beyond any that were seen.",
    Flag.BEYOND_BACKTESTS: "The forecast is further ahead than any that was tested.",
    Flag.SHORT_HISTORY: "The series has little history to learn from.",
    Flag.STALE_SERIES: "The series has no recent values.",
    Flag.CENSORED_HISTORY: "Recent values were often capped, so the true level is uncertain.",
    Flag.WILD_VALUE: "A value of the series is far from all its others, and is taken as unknown.",
    Flag.LATE_FEED: "The latest rows of the series are missing, and are taken as unknown.",
    Flag.REPEATED_ROWS: "Rows of the series were exported twice, and count once.",
    Flag.ADDED_ROWS: "Several rows were added for a period, where the table otherwise has one.",
    Flag.CLOSURE: "The series fell to zero for a while, as it never otherwise does.",
    Flag.LEVEL_SHIFT: "The level of the series has lately changed more than ever before.",
    Flag.LIKELY_STOCKOUT: "The item will probably run out before an order can arrive.",
    Flag.OVERSTOCKED: "The stock is far more than is needed until the next order can arrive.",
    Flag.CUT_BY_BUDGET: "Without the budget, the order would be larger.",
}


class Reason(NamedTuple):
    """A flag, the rows that have it, and the words that it adds to their status."""

    flag: Flag
    rows: Bools
    words: str


def explained(bits: int) -> list[str]:
    """A plain sentence for each of one row's flags."""
    return [MEANINGS[flag] for flag in Flag(int(bits))]
