"""The days that may be special: holidays, the days round them, and dates that recur."""

from functools import lru_cache

import numpy as np
import pandas as pd

from prudent.errors import PrudentError
from prudent.forecasting.periods import DAY, WEEK, Calendar, as_dates
from prudent.numerics.arrays import Ints

_ANY_HOLIDAY = "any holiday"
_DAYS_ROUND = 3


def check_holidays(code: object, calendar: Calendar) -> None:
    if not isinstance(code, str):
        raise PrudentError(f"holidays must be one code, such as 'US-IL', not {code!r}.")
    _holidays(code, 2000, 2000)
    if calendar.unit == "number":
        raise PrudentError("Holidays need dates, and the time column holds plain numbers.")


def slots(calendar: Calendar, periods: Ints) -> tuple[Ints, Ints]:
    """A slot is a day, or a period if that is longer. Gives their first days, and each period's."""
    return np.unique((calendar.starts(periods) // DAY).astype(np.int64), return_inverse=True)


def special_days(calendar: Calendar, periods: Ints, code: str | None) -> pd.DataFrame:
    """A row for each `slot` and `name` that it bears, with whether that is a `holiday`'s."""
    firsts = slots(calendar, periods)[0]
    parts = [pd.DataFrame({"slot": firsts[:0], "name": "", "holiday": False})]
    if calendar.seconds < WEEK:
        parts += [
            pd.DataFrame({"slot": np.arange(len(firsts)), "name": names, "holiday": False})
            for names in _recurring(as_dates(firsts * float(DAY)))
        ]
    if code:
        years = as_dates(firsts[[0, -1]] * float(DAY)).year
        days, names = _holidays(code, int(years[0]) - 1, int(years[1]) + 1)
        ends = calendar.ends(periods[-1:])[0] / DAY
        offsets = range(-_DAYS_ROUND, _DAYS_ROUND + 1) if calendar.seconds < WEEK else (-7, 0, 7)
        for offset in offsets:
            slot = np.searchsorted(firsts, days + offset, "right") - 1
            inside = (slot >= 0) & (days + offset < ends)
            if calendar.seconds < WEEK:
                inside &= firsts[slot] == days + offset
                # A holiday is not also the eve of the next.
                inside &= ~np.isin(days + offset, days) | (offset == 0)
            suffix = f" {offset:+}" if offset else ""
            for each in (names, pd.Index([_ANY_HOLIDAY] * len(names), dtype=str)):
                own = {"slot": slot[inside], "name": (each + suffix)[inside], "holiday": True}
                parts.append(pd.DataFrame(own))
    return pd.concat(parts).dropna().drop_duplicates()


def _recurring(dates: pd.DatetimeIndex) -> list[pd.Index]:
    """Each date's name under each rule by which dates recur; missing where a rule gives none."""
    day, month = dates.day.astype(str), dates.month_name()
    weekday, left = dates.day_name(), dates.days_in_month - dates.day
    last_working = (dates.day_of_week < 5) & ((left == 0) | (dates.day_of_week == 4) & (left < 3))
    # The day after Thanksgiving follows the fourth Thursday, but is not always the fourth Friday.
    eves = dates - pd.Timedelta(days=1)

    def nth_weekday(each: pd.DatetimeIndex) -> pd.Index:
        return (
            each.day_name() + " " + ((each.day + 6) // 7).astype(str) + " of " + each.month_name()
        )

    return [
        day + " " + month,
        "day " + day + " of the month",
        ("the month's end -" + left.astype(str)).where(left < _DAYS_ROUND),
        pd.Index(["the month's last weekday"] * len(dates)).where(last_working),
        nth_weekday(dates),
        nth_weekday(eves) + " +1",
        ("the last " + weekday + " of " + month).where(left < 7),
    ]


@lru_cache(maxsize=8)
def _holidays(code: str, first: int, last: int) -> tuple[Ints, pd.Index]:
    """The days since 1970 and the names of the holidays of these years."""
    import holidays

    country, _, region = code.partition("-")
    try:
        place = holidays.country_holidays(country.upper(), region or None)
    except NotImplementedError:
        regions = holidays.list_supported_countries().get(country.upper())
        advice = f"The regions of {country} are {', '.join(regions)}." if regions else ""
        raise PrudentError(
            f"There are no holidays for {code!r}. Give a country's ISO code, with a region's if "
            f"you like, such as 'DE' or 'US-IL'. {advice}".rstrip()
        ) from None
    # The names are saved, so they must not follow the machine's language.
    found = holidays.country_holidays(
        country.upper(), region or None, range(first, last + 1), language=place.default_language
    )
    pairs = [(day, name) for day in sorted(found) for name in found.get_list(day)]
    days = np.array([day for day, _ in pairs], dtype="M8[D]").astype(np.int64)
    return days, pd.Index([name for _, name in pairs], dtype=str)
