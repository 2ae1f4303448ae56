"""The periods in which `max_count` starts afresh, and the traffic expected in each."""

import math
from dataclasses import dataclass
from datetime import timedelta
from numbers import Integral

import numpy as np

from prudent.errors import PrudentError
from prudent.related.durations import SECOND, duration

_DAY = 86_400
_MAX_SECONDS = 3660 * _DAY
_FIRST_MONDAY = 4 * _DAY  # after the Unix epoch
# Traffic may yet run at this multiple of its pace, seen or expected; no slot is kept for more.
_PEAK = 2.0
_ROWS_FOR_A_PACE = 10


@dataclass(frozen=True)
class Schedule:
    """Periods of `seconds` each, counted from a Monday's midnight in UTC, of `expect` rows.

    With `monthly` they are the calendar's months.
    """

    seconds: float
    expect: int
    monthly: bool = False

    @classmethod
    def of(
        cls, period: str | timedelta | None, expect: int | None, per: str | None = None
    ) -> "Schedule | None":
        """`per` is the hour, day, week or month, if the costs name one."""
        if per and period is not None:
            raise PrudentError(f"The costs' limits start afresh each {per}. Leave out --period.")
        if period is None and expect is None:
            return None
        if per:
            period = "30d" if per == "month" else f"1 {per}"
        if period is None or expect is None:
            raise PrudentError(
                "--period and --expect go together, as in --period 1d --expect 500: how often "
                "max_count starts afresh, and how many rows arrive in that time."
            )
        if not isinstance(expect, Integral) or not 1 <= int(expect) < 2**53:
            raise PrudentError(f"--expect is a whole number of rows from 1, not {expect!r}.")
        seconds = duration(period, "--period") / SECOND
        if not 1 <= seconds <= _MAX_SECONDS:
            raise PrudentError(f"--period lasts from a second to ten years, not {period!r}.")
        return cls(seconds, int(expect), per == "month")

    def start(self, now: float) -> float:
        """When the period that holds `now` began, in seconds since the epoch."""
        if self.monthly:
            return _month(now, 0)
        return _FIRST_MONDAY + math.floor((now - _FIRST_MONDAY) / self.seconds) * self.seconds

    def end(self, now: float) -> float:
        return _month(now, 1) if self.monthly else self.start(now) + self.seconds

    def rows_to_come(self, now: float, seen: int, first: float) -> float:
        """How many rows should follow in this period, when `seen` have come since `first`.

        Traffic comes in bursts, so the count leads and the clock only matters when it runs out.
        """
        left = float(max(self.expect - seen, 0))
        if seen < _ROWS_FOR_A_PACE or now <= first:
            return left
        pace = max(seen / (now - first), self.expect / self.seconds)
        return min(left, _PEAK * pace * (self.end(now) - now))


def _month(now: float, later: int) -> float:
    month = np.datetime64(int(now), "s").astype("datetime64[M]") + np.timedelta64(later, "M")
    return float(month.astype("datetime64[s]").astype(np.int64))
