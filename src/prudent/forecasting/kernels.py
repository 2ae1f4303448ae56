"""Compiled loops over series: additive Holt–Winters smoothing, and quantiles of counts.

The smoother is ETS(A, Ad, A) in error-correction form (Hyndman and others, 2008), except that its
gains start at 1/n and its first seasons come from a classical decomposition of the values so far.
So it has no initial state to estimate, and no forecast depends on a later value.
"""

import math

import numpy as np

from prudent.numerics.arrays import Floats, Ints
from prudent.numerics.compiled import compiled

_DECOMPOSED_SEASONS = 5
_TREND_PRIOR = 8  # In periods: the first changes of level are mostly noise.
_CLIP = 3.0  # In mean absolute errors: a robust filter takes no more of one error.
_LONG_MEMORY, _SHORT_MEMORY, _PHASE_GAIN = 28, 6, 0.3
_CENSORED_LEVEL_GAIN, _CENSORED_SLOW_GAIN = 0.06, 0.04
# In mean absolute errors. A run counts those beyond one a period, so it takes at least four.
_LARGE, _SHIFT_RUN, _MAX_SURPRISE = 2.0, 12.5, 5.0
_SHIFT_GAIN, _MIN_BEFORE_SHIFT = 0.7, 10
_MAX_TERMS = 100_000


@compiled()
def _decompose(y: Floats, start: int, stop: int, seasonal: Floats) -> tuple[float, float]:
    """Set the seasonal terms from whole seasons. Gives the last one's mean, and the slope."""
    m = len(seasonal)
    seasons = (stop - start) // m
    means, counts = np.zeros(seasons), np.zeros(m)
    for k in range(seasons):
        seen = 0
        for t in range(start + k * m, start + (k + 1) * m):
            if not math.isnan(y[t]):
                seen += 1
                means[k] += (y[t] - means[k]) / seen
        if not seen:
            means[k] = means[k - 1]
    seasonal[:] = 0
    for t in range(start, stop):
        if not math.isnan(y[t]):
            place = (t - start - (m - 1) / 2) / m
            k = max(min(int(place), seasons - 2), 0)
            line = means[k] + (place - k) * (means[min(k + 1, seasons - 1)] - means[k])
            counts[t % m] += 1
            seasonal[t % m] += (y[t] - line - seasonal[t % m]) / counts[t % m]
    return means[-1], (means[-1] - means[0]) / (m * max(seasons - 1, 1))


@compiled()
def _damped(phi: float, steps: int) -> float:
    return steps * 1.0 if phi == 1 else phi * (1 - phi**steps) / (1 - phi)


@compiled()
def smooth(
    y: Floats,
    m: int,
    p: Floats,
    robust: bool,
    shifts: bool,
    lead: int,
    origins: Ints,
    steps: Ints,
    out: Floats,
) -> float:
    """Filter one series; give the log loss of its forecasts 1 and `lead` steps ahead.

    `p` is alpha, beta, phi, gamma and the share of the seasonal term that is used. Each row of
    `out` gets a forecast; the mean absolute error in the long run, of late and at the target's
    point of the season; the last error; and the forecast's seasonal term. With `shifts`, a run of
    large errors of one sign is a level shift, from which the level starts again.
    """
    alpha, beta, phi, gamma, share = p[0], p[1], p[2], p[3], p[4]
    seasonal, phase_errors = np.zeros(m), np.full(m, np.nan)
    level, trend, long, short, last, near, far = np.nan, 0.0, 0.0, 0.0, 0.0, 1e-300, 1e-300
    start, n, row, j, reach, memory = -1, 0, 0, -1, _damped(phi, lead), max(2 * m, _LONG_MEMORY)
    run, since = 0.0, 0
    for t in range(len(y) + 1):
        j = j + 1 if j + 1 < m else 0
        if m > 1 and start >= 0 and t - start <= _DECOMPOSED_SEASONS * m and (t - start) % m == 0:
            level, slope = _decompose(y, start, t, seasonal)
            trend = slope * phi**m * n / (n + _TREND_PRIOR)
            level -= trend * (m + 1) / 2
            for u in range(t - m, t):
                level += trend
                if not math.isnan(y[u]):
                    level += alpha * (y[u] - share * seasonal[u % m] - level)
        while row < len(origins) and origins[row] == t:
            phase = (t + steps[row] - 1) % m
            out[row, 0] = level + _damped(phi, steps[row]) * trend + share * seasonal[phase]
            out[row, 1], out[row, 2], out[row, 3], out[row, 4] = (
                long,
                short,
                phase_errors[phase],
                last,
            )
            out[row, 5] = share * (seasonal[phase] - seasonal.mean())
            row += 1
        if t == len(y):
            break
        if n > m and t + lead <= len(y) and not math.isnan(y[t + lead - 1]):
            error = y[t + lead - 1] - level - reach * trend - share * seasonal[(j + lead - 1) % m]
            far += abs(error) if robust else error**2
        trend *= phi
        level += trend
        if math.isnan(y[t]):
            continue
        n, since = n + 1, since + 1
        if n == 1:
            level, start = y[t], t
            continue
        error = y[t] - level - share * seasonal[j]
        size = abs(error)
        large = shifts and n > max(m, _MIN_BEFORE_SHIFT) and size > _LARGE * long
        if not large or error * last < 0:
            run = 0.0
        if large:
            run += size / max(long, size / _MAX_SURPRISE) - 1
        shifted, last = run >= _SHIFT_RUN, error
        if n > m:
            near += size if robust else size**2
            known = 0.0 if math.isnan(phase_errors[j]) else phase_errors[j]
            gain = 1.0 if math.isnan(phase_errors[j]) else _PHASE_GAIN
            phase_errors[j] = known + gain * (size - known)
        if robust and not shifted and n > m and size > _CLIP * max(long, short):
            error *= _CLIP * max(long, short) / size
        long += (size - long) / min(n - 1, memory)
        short += (size - short) / min(n - 1, _SHORT_MEMORY)
        if shifted:
            level += _SHIFT_GAIN * error
            error, since = (1 - _SHIFT_GAIN) * error, 2
        change = max(alpha, 1 / since) * error
        level += change
        trend += max(beta, 1 / (n + _TREND_PRIOR)) * change
        if m > 1 and t - start >= m:
            seasonal[j] += max(gamma, m / (n + m)) * (error - change - (1 - share) * seasonal[j])
    return (math.log(near) + math.log(far)) * (1.0 if robust else 0.5)


@compiled()
def search(
    ys: Floats, m: int, robust: bool, lead: int, moves: Floats, best: Floats, pull: float
) -> None:
    """Coordinate search from `best`, in place. A move sets the parameters that are not NaN in it.

    The series `ys` share the parameters. Each one in use costs as in Akaike's criterion, and each
    that differs from the start costs `pull` more.
    """
    none, out, least = np.zeros(0, np.int64), np.zeros((0, 6)), np.inf
    n, trial, start = max(np.sum(ys == ys), 1), best.copy(), best.copy()
    for move in moves:
        for place in range(len(best)):
            trial[place] = best[place] if math.isnan(move[place]) else move[place]
        used = (trial[1] > 0) + 2 * (trial[2] > 0) + (trial[3] > 0) + (trial[4] > 0)
        loss = (2 * used + pull * np.sum(trial != start)) / n
        for y in ys:
            loss += smooth(y, m, trial, robust, True, lead, none, none, out) / len(ys)
        if loss < least:
            least = loss
            for place in range(len(best)):
                best[place] = trial[place]


@compiled()
def fill_censored(values: Floats, bounds: Floats, m: int) -> Floats:
    """Each censored value's expectation given its bound and the past, by a Tobit smoother."""
    filled = values.copy()
    for series in range(len(values)):
        seasonal, level, variance, n = np.zeros(m), 0.0, 0.0, 0
        for t in range(values.shape[1]):
            if math.isnan(values[series, t]):
                continue
            n += 1
            mean = level + seasonal[t % m]
            error = values[series, t] - mean
            square = error**2 * (n > 1)
            if not math.isnan(bounds[series, t]) and variance > 0:
                z = (bounds[series, t] - mean) / math.sqrt(variance)
                tail = math.erfc(z / math.sqrt(2)) / 2
                mills = math.exp(-z * z / 2) / math.sqrt(2 * math.pi) / tail if z < 20 else z
                error, square = mills * math.sqrt(variance), variance * (1 + z * mills)
                filled[series, t] = mean + error
            level += max(_CENSORED_LEVEL_GAIN, 1 / n) * error
            variance += max(_CENSORED_SLOW_GAIN, 2 / max(n, 2)) * (square - variance)
            if m > 1 and n > 1:
                seasonal[t % m] += max(_CENSORED_SLOW_GAIN, m / (n + m)) * error
    return filled


@compiled()
def count_quantiles(means: Floats, shapes: Floats, levels: Floats, curved: bool) -> Floats:
    """Quantiles (rows, levels) of negative binomial counts, each spread over ±½.

    It is spread evenly or, if `curved`, as an exponential is. An even spread has a kink at each
    half, which a table of quantiles cuts, so that a mean of 0.2 comes out 4% high.
    """
    out = np.empty((len(means), len(levels)))
    for row in range(len(means)):
        odds = means[row] / (means[row] + shapes[row])
        count, below, mass = 0, 0.0, (1 - odds) ** shapes[row]
        for place in range(len(levels)):
            while below + mass < levels[place] and count < _MAX_TERMS:
                below += mass
                mass *= odds * (count + shapes[row]) / (count + 1)
                count += 1
            part, whole = levels[place] - below, mass
            if curved:
                part = -math.log1p(-part / (1 - below))
                whole = -math.log1p(-min(whole / (1 - below), 1 - 1e-12))
            out[row, place] = count - 0.5 + min(part / max(whole, 1e-300), 1.0)
    return out
