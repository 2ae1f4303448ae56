"""The reasons for a row's status that code acts on. The status itself is only for people."""

from enum import IntFlag, auto


class Flag(IntFlag):
    """One bit for each reason, so that a row's reasons are one integer."""

    UNSUPPORTED_ACTION = auto()
    """Rows like this one almost never got the action, so its belief is an extrapolation."""
