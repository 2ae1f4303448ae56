"""Chooses a related table's windows and summaries. It never sees the target."""

from collections.abc import Iterator, Sequence
from itertools import compress

import numpy as np
import pandas as pd

from prudent.numerics.arrays import Floats
from prudent.related.durations import DAY, HOUR, MINUTE
from prudent.related.history import History
from prudent.related.links import Link, Linked
from prudent.related.reading import Values
from prudent.related.summaries import Summary

_WINDOWS = (MINUTE, 10 * MINUTE, HOUR, 3 * HOUR, *(days * DAY for days in (1, 7, 30, 90, 365)))
_MAX_WINDOWS, _MAX_LEVELS = 4, 6
# A share's name holds its level, and a model file holds no level of fewer rows in clear.
_MIN_LEVEL_ROWS, _MIN_LEVEL_SHARE = 10, 0.02
_REGULAR = 1.15  # months differ in length by this much
_SAMPLE_CASES, _SAME_ORDER = 5000, 0.999


def choose_summaries(linked: Linked, keys: pd.Categorical, times: Floats) -> tuple[Summary, ...]:
    """The summaries that suit the table, less those that tell these cases nothing new."""
    link = linked.link
    if link.is_joined:
        return tuple(_of_a_parent(link))
    candidates = list(_of_children(link, linked.history, float(np.nanmedian(times))))
    cases = np.random.default_rng(0).permutation(len(times))[:_SAMPLE_CASES]
    columns = linked.summarise(candidates, keys[cases], times[cases])
    return tuple(compress(candidates, _informative(columns)))


def _of_a_parent(link: Link) -> Iterator[Summary]:
    if link.time:
        yield Summary("recency")
    for column in link.values:
        yield Summary("age" if column.kind == "date" else "value", column.name)


def _of_children(link: Link, history: History, usual_time: float) -> Iterator[Summary]:
    gaps = np.diff(history.known)[np.diff(history.owners) == 0]
    low, high = np.quantile(gaps, [0.1, 0.9]) if len(gaps) else (0, 0)
    # Readings come on a timetable, so their number says little and their total no more than
    # their mean.
    readings = 0 < high <= _REGULAR * low
    # The table reaches this far back for a usual case.
    covered = [w for w in _WINDOWS if w <= usual_time - link.start] or [_WINDOWS[0]]
    shortest = high if readings else _usual_gap(history) / 3
    # Where a key's rows are far apart, the longest windows are the best there are.
    windows = [window for window in covered if window > shortest][:_MAX_WINDOWS] or covered[-2:]
    middle = windows[(len(windows) - 1) // 2]
    if link.route != "parent_of_child":
        yield Summary("recency", window=covered[-1])
        yield from (Summary("count", window=w) for w in ([middle] if readings else windows))
        if not readings:
            yield from (Summary("rate", window=middle), Summary("trend", window=middle))
            longer = [window for window in _WINDOWS if window > windows[-1]][:1]
            yield from (Summary("pace", window=window) for window in windows + longer)
    for column in link.values:
        name, values = column.name, history.values[column.name]
        if column.kind == "date":
            yield Summary("age", name)
            continue
        yield Summary("latest", name)
        spans = windows[:3] if readings else [middle, np.inf]
        if isinstance(values, pd.Categorical):
            yield from (Summary("share", name, w, level) for level in _usual(values) for w in spans)
            continue
        yield from (Summary("mean", name, window) for window in spans)
        if column.kind == "number":
            yield Summary("change", name, windows[0] if readings else windows[-1])
        if not readings:
            yield from (Summary("total", name, window) for window in sorted({middle, windows[-1]}))


def _usual_gap(history: History) -> float:
    """The mean time between the rows of a typical key, which the busiest keys do not sway."""
    several = np.flatnonzero(np.diff(history.starts) > 1)
    first, last = history.starts[several], history.starts[several + 1] - 1
    gaps = (history.known[last] - history.known[first]) / (last - first)
    return float(np.median(gaps[gaps > 0])) if gaps.any() else np.inf


def _usual(values: pd.Categorical) -> list[str]:
    counts = pd.Series(values).value_counts(sort=False).sort_values(ascending=False, kind="stable")
    least = max(_MIN_LEVEL_ROWS, _MIN_LEVEL_SHARE * len(values))
    return list(counts[counts >= least].index[:_MAX_LEVELS])


def _informative(columns: Sequence[Values]) -> list[bool]:
    """Whether each column varies, and orders the cases otherwise than every earlier one."""
    kept: list[Floats] = []
    verdicts = []
    for values in columns:
        numbers = values if isinstance(values, np.ndarray) else values.codes
        ranks = pd.Series(numbers).rank(na_option="top").to_numpy()
        ranks = ranks - ranks.mean()
        length = np.linalg.norm(ranks)
        new = length > 0 and all(abs(ranks @ other) < _SAME_ORDER * length for other in kept)
        verdicts.append(bool(new))
        if new:
            kept.append(ranks / length)
    return verdicts
