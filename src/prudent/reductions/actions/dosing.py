"""From a log of amounts to a dose-response curve, by double machine learning.

One blend learns the amount that each row usually gets, and another the outcome at that amount.
The curve is learnt from what the two leave unexplained on held-out rows, so whatever drove both
past amounts and outcomes is taken out of it. Its slope differs by row as an action's effect does.
What the blends miss of an item or a period is in both residuals, so those get fixed effects.
"""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from prudent.blend.members import TrainingSet
from prudent.blend.summary import CrossFitted
from prudent.data import Dataset
from prudent.data.dataset import take
from prudent.data.targets import require
from prudent.decisions.problems.price_effects import fixed_effects, is_repeated, within
from prudent.decisions.problems.price_response import (
    Curves,
    Form,
    Refit,
    Response,
    linked,
    unlinked,
)
from prudent.distributions import Distribution
from prudent.distributions.discrete import Discrete
from prudent.distributions.lifetime import Lifetime
from prudent.errors import PrudentError
from prudent.features.coded import Coded
from prudent.numerics.arrays import Bools, Floats, Ints
from prudent.outcomes import Number
from prudent.phrases import number, percent
from prudent.reductions.actions.blend import copies, held_out_rows, of_actions, scorer
from prudent.reductions.actions.contrasts import Contrast, contrast_members, learn_contrast
from prudent.reductions.actions.dose_curve import Outcomes
from prudent.reductions.actions.misfit import misfit
from prudent.reductions.actions.moments import at_mean
from prudent.reductions.base import Reduction
from prudent.reductions.hurdle import AmountBlend, Hurdle
from prudent.reductions.numbers import NumberModel
from prudent.reductions.rates import RateBlend
from prudent.tables.frames import find_column

_RANGE_LEVELS = 0.01, 0.99
# What the columns leave of the amount must pass the first, or pass both of the others. Less may
# be no more than the error of the model of a fixed rule.
_AMPLE_VARIATION, _MIN_VARIATION, _MIN_SHARE = 0.05, 0.02, 0.03
_STRAY_RATIO, _STRAY_SPREADS = 5, 4  # to the usual amount, and to the offsets' 99th percentile
_MIN_OFFSET = 0.05  # of the offsets' spread, as the pseudo-outcome divides by it
_DEPARTURE_ERROR = 0.25  # of a row's departure from the average slope: the members share some error
_MAX_COLUMNS_FOLLOWED = 10
_ROWS_FOR_A_RANGE = 100  # a level with fewer may just not have shown its range
_ROWS_TO_LEARN = 50  # one level's effect, or one number's
_ROWS_FOR_A_SLOPE = 10
_MIN_MEAN = 0.01  # of the overall one, as a member with no link may predict 0


@dataclass(frozen=True)
class Slopes:
    """Each row's slope at its usual amount.

    Attributes
    ----------
    trend : the slope's intercept and its rise with the usual amount, if all rows share one curve
    shift, error : a correction to every slope, and the standard error that any row's has
    """

    contrast: Contrast
    trend: tuple[float, float]
    shift: float
    error: float

    def __call__(self, coded: Coded, usual: Floats) -> Floats:
        """The slopes and their standard errors, shaped (2, rows)."""
        first = self.trend[0] + self.trend[1] * usual
        candidates = self.contrast.candidates(coded, first, np.zeros(len(coded)))
        return self.of(self.contrast.shrinkage(candidates), candidates)

    def of(self, slopes: Floats, candidates: Floats) -> Floats:
        """The members' disagreement stands for the error in a row's departure from the average."""
        departures = slopes - self.contrast.shrinkage.average
        disagreement = np.mean((candidates[:, 2:] - departures[:, None]) ** 2, axis=1)
        variance = self.error**2 + disagreement + (_DEPARTURE_ERROR * departures) ** 2
        return np.array([slopes + self.shift, np.sqrt(variance)])


@dataclass(frozen=True)
class ResponseBlend:
    """All that is learnt from a log of amounts.

    Attributes
    ----------
    amounts, seen : the model of the linked amount, and the least and most of the log
    by_level : for each category, the same for each of its levels, shaped (levels, 2)
    outcomes : the model of the outcome, with the linked amount as one more column
    level : the intercept and slope that recalibrate its linked mean, and the floor of that mean
    """

    form: Form
    amounts: AmountBlend
    seen: tuple[float, float]
    by_level: dict[str, Floats]
    outcomes: NumberModel
    level: tuple[float, float, float]
    slopes: Slopes

    def inputs(self, coded: Coded) -> Coded:
        """The rows as the outcome's model takes them, at their usual amounts."""
        return _with_amount(coded, self.amounts.belief(coded).mean())

    def response(self, coded: Coded, amounts: Floats, given: Floats | None) -> Response:
        """`given` is each row's exposure or time survived, if the model needs one."""
        usual = self.amounts.belief(coded)
        base = self.outcomes.belief(_with_amount(coded, usual.mean()), given)
        exposure = given if isinstance(self.outcomes, RateBlend) else None
        return self.of(coded, usual, base, self.slopes(coded, usual.mean()), amounts, exposure)

    def of(
        self,
        coded: Coded,
        usual: Distribution,
        base: Distribution,
        slopes: Floats,
        given: Floats,
        exposure: Floats | None,
    ) -> Response:
        form, (intercept, gain, floor) = self.form, self.level
        low, high = np.clip(usual.quantiles(_RANGE_LEVELS).T, *self.seen)
        for name, ends in self.by_level.items():
            codes = coded.values[:, coded.names.index(name)]
            known = np.flatnonzero(codes >= 0)
            least, most = ends[codes[known].astype(np.intp)].T
            low[known], high[known] = np.clip([low[known], high[known]], least, most)
        origin, scale, level = _parts(form, base, exposure, floor)
        level = scale + intercept + gain * level
        found = Response(
            {None: base},
            form=form,
            curves=Curves(
                usual.mean(), usual.std(), low, high, level, slopes[0], slopes[1], origin
            ),
            base=base,
            with_mean=_as_chance if form.binary else at_mean,
            given=given,
            categories=_categories(coded),
        )
        amounts = np.where(np.isnan(given), found.amounts(usual.mean()), given)
        return replace(found, marginals={None: found.at(amounts)})


@dataclass(frozen=True)
class Dosing(Reduction[ResponseBlend]):
    """`inner` learns the outcome. The `given` amounts are those of the rows."""

    inner: Reduction[NumberModel]
    form: Form
    whole: bool
    given: Floats

    def learn(self, training: TrainingSet, data: Dataset) -> tuple[ResponseBlend, CrossFitted]:
        form, held = self.form, training.folds.held
        positions, rows = linked(form.amount_link, self.given), data.take(held)
        amounts, found = Hurdle(self.members, Number()).learn(of_actions(training, positions), data)
        usual, nested = found.belief, held_out_rows(training, replace(rows, exposure=None))
        nested, centres = replace(nested, target=positions[held]), usual.mean()
        offsets = positions[held] - centres
        _require_no_stray(form, offsets, rows.inputs[find_column(form.action, rows.inputs.columns)])
        _require_variation(form, offsets, nested)

        at_usual, first = positions.copy(), np.zeros(len(data), dtype=np.intp)
        at_usual[held] = centres
        inputs = [_with_amount(training.coded, each) for each in (positions, at_usual)]
        outcomes, found = self.inner.learn(*copies(training, data, inputs, first))
        base = found.belief[len(held) :]
        units = len(data) if data.exposure is None else data.exposure.sum()
        floor = _MIN_MEAN * float(np.abs(data.target).sum() / units)
        origin, scale, level = _parts(form, base, rows.exposure, floor)
        seen = Outcomes(
            form.link,
            rows.target - origin,
            unlinked(form.link, scale + level),
            nested.weights,
            rows.censored,
            self.whole,
            training.folds.blocks,
        )
        form, by_row, slopes, refit = self._slopes(nested, rows, seen, centres, scale, level)
        # The mean outcome is recalibrated, with each row at its own amount.
        design = np.column_stack([np.ones(len(held)), level - level.mean()])
        known = scale + level + form.rise(slopes[0], offsets)
        forecast = seen.regress(design, [], known, balanced=True)
        intercept, gain = forecast.coefficients.tolist()
        refit = refit._replace(shifts=refit.shifts - forecast.fitted)
        blend = ResponseBlend(
            form,
            amounts,
            (float(positions.min()), float(positions.max())),
            _ranges_by_level(training.coded, positions),
            outcomes,
            (intercept - gain * float(level.mean()), 1 + gain, floor),
            by_row,
        )

        def of_log(base: Distribution, guess: Distribution, at: Ints) -> CrossFitted:
            given, exposure = self.given[held[at]], take(rows.exposure, at)
            response = blend.of(nested.coded[at], usual[at], base, slopes[:, at], given, exposure)
            response = replace(response, refit=refit.take(at))
            return replace(found, belief=response.reference, guess=guess, response=response)

        def given_entry(places: Ints, entry: Floats) -> CrossFitted:
            assert found.given_entry
            later = found.given_entry(len(held) + places, entry)
            return of_log(later.belief, later.guess, places)

        whole = of_log(base, found.guess[: len(held)], np.arange(len(held)))
        return blend, replace(whole, score=scorer(whole.belief, rows), given_entry=given_entry)

    def _slopes(
        self,
        training: TrainingSet,
        rows: Dataset,
        seen: Outcomes,
        usual: Floats,
        scale: Floats,
        level: Floats,
    ) -> tuple[Form, Slopes, Floats, Refit]:
        """The shared curve, the model of each row's slope, its held-out predictions, and the fit.

        `training` has the held-out rows, with their linked amounts as the target. The fit's shifts
        are from 0.
        """
        coded, offsets, weights = training.coded.inputs(), training.target - usual, seen.weights
        factors = fixed_effects(offsets, weights, _categories(coded), rows.time, rows.groups)
        # The blends' own noise flattens the slope, so they are used only if they leave less of the
        # amounts than fixed effects do. With few rows a level they are never used: a prediction
        # that knows the level tells of its other rows, and so of this row's place among them.
        sparse = _sparse_categories(coded, _ROWS_TO_LEARN)
        plain = replace(training, coded=coded.select(np.flatnonzero(~sparse)))
        starts = [(plain, scale)] if factors else []
        if not sparse.any():
            starts.append((replace(training, target=offsets), scale + level))
        offsets, controls, known = min(
            (_partialled_out(each, factors, seen, known) for each, known in starts),
            key=lambda found: weights @ found[0] ** 2,
        )
        _require_variation(self.form, offsets, training)

        pilot, bend, _ = seen.curve(offsets, controls, factors, known)
        slope, error = float(pilot.coefficients[0]), pilot.standard_error
        trend = slope - bend * float(usual.mean()), bend
        divisors = np.copysign(np.maximum(np.abs(offsets), _MIN_OFFSET * offsets.std()), offsets)
        weights = pilot.weights * divisors**2
        # Within a small level, the other rows' errors mirror a row's own, and pass for a slope.
        coded = training.coded
        small = np.flatnonzero(_sparse_categories(coded, _ROWS_FOR_A_SLOPE))
        values = np.where(np.isin(coded.sources(), small), 0, coded.values)
        training = replace(training, coded=replace(coded, values=values))
        contrast, slopes, candidates = learn_contrast(
            contrast_members(self.members, training, len(rows)),
            replace(
                training, target=slope + pilot.errors / divisors, weights=weights / weights.mean()
            ),
            trend[0] + trend[1] * usual,
            np.zeros(len(rows)),
            np.ones(len(rows)) if rows.counts is None else rows.counts,
        )
        # A fold's average slope has its own rows' noise reversed, so they would always fault it.
        for _, test in training.folds.blending:
            average = np.average(slopes[test], weights=weights[test] + 1e-300)
            slopes[test] += contrast.shrinkage.average - average
        final, bend, bend_error = seen.curve(offsets, controls, factors, known + slopes * offsets)
        # As far as the slope follows the columns, each adds about the variance of the average.
        followed = min(contrast.shrinkage.weights[2:].sum(), 1)
        columns = min(len(training.coded.inputs().names), _MAX_COLUMNS_FOLLOWED)
        row_error = error * float(np.sqrt(1 + followed * columns))
        by_row = Slopes(contrast, trend, float(final.coefficients[0]), row_error)
        form = replace(self.form, slope_error=error, bend=bend, bend_error=bend_error)
        refit = Refit(offsets, final.fitted, final.leverage)
        return form, by_row, by_row.of(slopes, candidates), refit


def _require_no_stray(form: Form, offsets: Floats, cells: pd.Series) -> None:
    """One slipped decimal point would flatten the curve and widen every row's range."""
    if form.amount_link == "log":
        far = max(np.log(_STRAY_RATIO), _STRAY_SPREADS * np.quantile(np.abs(offsets), 0.99))
        rule = (
            f"this differs from that of like rows by a factor of over {np.exp(far):.0f}, and would "
            "bend the whole curve. Correct it, or leave the row out."
        )
        require(cells, np.abs(offsets) <= far, rule)


def _require_variation(form: Form, offsets: Floats, training: TrainingSet) -> None:
    positions, weights = training.target, training.weights
    left = float(np.sqrt(np.average(offsets**2, weights=weights)))
    share = left**2 / (np.cov(positions, aweights=weights, ddof=0) or np.inf)
    enough, size = share >= _MIN_SHARE, number(left)
    if form.amount_link == "log":
        enough = left >= _AMPLE_VARIATION or (enough and left >= _MIN_VARIATION)
        size = percent(left)
    if not enough:
        raise too_little_variation(form.action, f"varied by only about {size} among like rows")


def too_little_variation(action: str, finding: str) -> PrudentError:
    return PrudentError(
        f"Column {action!r} {finding}, so its effect cannot be learnt from this log. Run an "
        "experiment: move it at random, by up to 10% or so, for some weeks, and fit again. If "
        "another column only restates it, such as a margin or a revenue, leave that out (--ignore)."
    )


def _ranges_by_level(coded: Coded, positions: Floats) -> dict[str, Floats]:
    ranges = {}
    for name, levels, codes in zip(coded.names, coded.levels, coded.values.T, strict=True):
        if levels:
            seen = pd.Series(positions).groupby(codes).agg(["min", "max", "size"])
            seen = seen[seen["size"] >= _ROWS_FOR_A_RANGE].reindex(np.arange(len(levels)))
            seen = seen.fillna({"min": positions.min(), "max": positions.max()})
            ranges[name] = seen[["min", "max"]].to_numpy(float)
    return ranges


def _sparse_categories(coded: Coded, rows: int) -> Bools:
    """The categories whose levels have under so many rows each, though enough for fixed effects."""
    sizes = [len(levels) for levels in coded.levels]
    return np.array(
        [
            size * rows > len(codes) and is_repeated(codes)
            for size, codes in zip(sizes, coded.values.T, strict=True)
        ],
        dtype=bool,
    )


def _partialled_out(
    training: TrainingSet, factors: list[Ints], seen: Outcomes, known: Floats
) -> tuple[Floats, Floats, Floats]:
    """What the factors and the controls leave of the target, then those controls, and `known`.

    The controls are the numbers, and flexible fits to what they leave of target and outcome.
    """
    coded, rows = training.coded.inputs(), len(known)
    numbers = pd.DataFrame(coded.values[:, [not levels for levels in coded.levels]])
    numbers = numbers.iloc[:, : rows // _ROWS_TO_LEARN].rank(pct=True).fillna(0.5)
    controls = np.column_stack([np.ones(rows), numbers])
    if coded.names:
        errors = seen.regress(controls, factors, known).errors
        left = [_unexplained(training.target, controls, factors, seen.weights), errors]
        controls = np.column_stack([controls, misfit(training, np.transpose(left))])
    return _unexplained(training.target, controls, factors, seen.weights), controls, known


def _unexplained(values: Floats, controls: Floats, factors: list[Ints], weights: Floats) -> Floats:
    values, *columns = (within(each, factors, weights) for each in (values, *controls.T))
    design, roots = np.column_stack(columns), np.sqrt(weights)
    return values - design @ np.linalg.lstsq(roots[:, None] * design, roots * values, 1e-8)[0]


def _categories(coded: Coded) -> Floats:
    return coded.values[:, np.array(list(map(bool, coded.levels)), dtype=bool) & ~coded.derived]


def _with_amount(coded: Coded, positions: Floats) -> Coded:
    return coded.with_column("amount", positions)


def _parts(
    form: Form, belief: Distribution, exposure: Floats | None, floor: float
) -> tuple[Floats, Floats, Floats]:
    """Each row's time survived, the log of its exposure, and the linked rate of what is to come."""
    zeros = np.zeros(len(belief))
    origin = zeros + (belief.shift if isinstance(belief, Lifetime) else 0)
    scale = zeros if exposure is None else linked("log", exposure)
    mean = (belief.mean() - origin) / np.exp(scale)
    if form.link != "identity":
        mean = np.clip(mean, floor, 1 - floor if form.link == "logit" else None)
    return origin, scale, linked(form.link, mean)


def _as_chance(belief: Distribution, mean: Floats) -> Distribution:
    return Discrete([0, 1], np.column_stack([1 - mean, mean]))
