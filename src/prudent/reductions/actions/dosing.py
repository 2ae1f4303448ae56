"""From a log of amounts to a dose-response curve, by double machine learning.

One blend learns the amount that each row usually gets, and another the outcome at that amount.
The curve is learnt from what the two leave unexplained on held-out rows, so whatever drove both
past amounts and outcomes is taken out of it. Its slope differs by row as an action's effect does.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from prudent.blend.members import TrainingSet
from prudent.blend.summary import CrossFitted
from prudent.data import Dataset
from prudent.data.targets import require
from prudent.decisions.problems.price_response import (
    Curves,
    Form,
    Response,
    linked,
)
from prudent.distributions import Distribution, Mixture
from prudent.distributions.discrete import Discrete
from prudent.errors import PrudentError
from prudent.features.coded import Coded
from prudent.numerics.arrays import Floats
from prudent.outcomes import Number
from prudent.phrases import number, percent
from prudent.reductions.actions.blend import held_out_rows
from prudent.reductions.actions.contrasts import Contrast, contrast_members, learn_contrast
from prudent.reductions.actions.dose_curve import fit_curve
from prudent.reductions.actions.moments import with_mean
from prudent.reductions.base import Reduction
from prudent.reductions.hurdle import AmountBlend, Hurdle
from prudent.tables.frames import find_column

_RANGE_LEVELS = 0.01, 0.99
# What the columns leave of the amount must pass the first, or pass both of the others. Less may
# be no more than the error of the model of a fixed rule.
_AMPLE_VARIATION, _LEAST_VARIATION, _LEAST_SHARE = 0.05, 0.02, 0.03
_STRAY_RATIO, _STRAY_SPREADS = 5, 4  # to the usual amount, and to the offsets' 99th percentile
_LEAST_OFFSET = 0.05  # of the offsets' spread, as the pseudo-outcome divides by it
_DEPARTURE_ERROR = 0.25  # of a row's departure from the average slope: the members share some error
_MAX_COLUMNS_FOLLOWED = 10
_ROWS_FOR_A_RANGE = 100  # a level with fewer may just not have shown its range
_ROWS_TO_LEARN = 50  # one level's effect, or one number's
_LEAST_MEAN = 0.01  # of the overall one, as a member with no link may predict 0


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

    def __call__(self, coded: Coded, usual: Floats) -> tuple[Floats, Floats]:
        """The slopes, and their standard errors."""
        first = self.trend[0] + self.trend[1] * usual
        candidates = self.contrast.candidates(coded, first, np.zeros(len(coded)))
        return self.of(self.contrast.shrinkage(candidates), candidates)

    def of(self, slopes: Floats, candidates: Floats) -> tuple[Floats, Floats]:
        """The members' disagreement stands for the error in a row's departure from the average."""
        departures = slopes - self.contrast.shrinkage.average
        disagreement = np.mean((candidates[:, 2:] - departures[:, None]) ** 2, axis=1)
        variance = self.error**2 + disagreement + (_DEPARTURE_ERROR * departures) ** 2
        return slopes + self.shift, np.sqrt(variance)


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
    outcomes: AmountBlend
    level: tuple[float, float, float]
    slopes: Slopes

    def inputs(self, coded: Coded) -> Coded:
        """The rows as the outcome's model takes them, at their usual amounts."""
        return _with_amount(coded, self.amounts.belief(coded).mean())

    def response(self, coded: Coded, given: Floats) -> Response:
        usual = self.amounts.belief(coded)
        base = self.outcomes.belief(_with_amount(coded, usual.mean()))
        return self.of(coded, usual, base, self.slopes(coded, usual.mean()), given)

    def of(
        self,
        coded: Coded,
        usual: Distribution,
        base: Distribution,
        slopes: tuple[Floats, Floats],
        given: Floats,
    ) -> Response:
        form, (intercept, gain, floor) = self.form, self.level
        low, high = np.clip(usual.quantiles(_RANGE_LEVELS).T, *self.seen)
        for name, ends in self.by_level.items():
            codes = coded.values[:, coded.names.index(name)]
            known = np.flatnonzero(codes >= 0)
            least, most = ends[codes[known].astype(np.intp)].T
            low[known], high[known] = np.clip([low[known], high[known]], least, most)
        level = intercept + gain * _linked_mean(form, base, floor)
        curves = Curves(usual.mean(), usual.std(), low, high, level, *slopes)
        moving = _as_chance if form.binary else _with_mean
        found = Response(
            {None: base}, form=form, curves=curves, base=base, with_mean=moving, given=given
        )
        amounts = np.where(np.isnan(given), found.amounts(curves.usual), given)
        return replace(found, marginals={None: found.at(amounts)})


@dataclass(frozen=True)
class Dosing(Reduction[ResponseBlend]):
    """`inner` learns the outcome. The `given` amounts are those of the rows."""

    inner: Hurdle
    form: Form
    given: Floats

    def learn(self, training: TrainingSet, data: Dataset) -> tuple[ResponseBlend, CrossFitted]:
        form, held = self.form, training.folds.held
        positions, rows = linked(form.amount_link, self.given), data.take(held)
        of_amounts = replace(training.with_half_the_time().with_half_the_time(), target=positions)
        amounts, found = Hurdle(self.members, Number()).learn(of_amounts, data)
        usual, nested = found.belief, held_out_rows(training, rows)
        centres = usual.mean()
        offsets = positions[held] - centres
        column = find_column(form.action, rows.inputs.columns)
        _require_no_stray(form, offsets, rows.inputs[column])
        _require_variation(form, offsets, positions[held], nested.weights)

        copies = _copies(training.with_half_the_time(), positions, centres)
        outcomes, found = self.inner.learn(copies, data)
        base, floor = found.belief[len(held) :], _LEAST_MEAN * float(np.mean(np.abs(data.target)))
        curve = partial(
            fit_curve,
            form.link,
            rows.target,
            _linked_mean(form, base, floor),
            offsets,
            _within_levels(nested.coded, offsets),
            nested.weights,
            training.folds.blocks,
        )
        pilot = curve(np.zeros(len(held)))
        trend = pilot.slope - pilot.bend * float(centres.mean()), pilot.bend
        divisors = np.copysign(np.maximum(np.abs(offsets), _LEAST_OFFSET * offsets.std()), offsets)
        weights = pilot.weights * divisors**2
        pseudo = replace(
            nested, target=pilot.slope + pilot.errors / divisors, weights=weights / weights.mean()
        )
        contrast, slopes, candidates = learn_contrast(
            contrast_members(self.members, nested, len(held)),
            pseudo,
            trend[0] + trend[1] * centres,
            np.zeros(len(held)),
            np.ones(len(held)) if rows.counts is None else rows.counts,
        )
        final = curve(slopes * offsets)
        # As far as the slope follows the columns, each adds about the variance of the average.
        followed = min(contrast.shrinkage.weights[2:].sum(), 1)
        columns = min(len(nested.coded.inputs().names), _MAX_COLUMNS_FOLLOWED)
        row_error = final.slope_error * float(np.sqrt(1 + followed * columns))
        blend = ResponseBlend(
            replace(
                form, slope_error=final.slope_error, bend=final.bend, bend_error=final.bend_error
            ),
            amounts,
            (float(positions.min()), float(positions.max())),
            _ranges_by_level(training.coded, positions),
            outcomes,
            (final.intercept, final.gain, floor),
            Slopes(contrast, trend, final.slope, row_error),
        )
        response = blend.of(
            nested.coded, usual, base, blend.slopes.of(slopes, candidates), self.given[held]
        )
        return blend, replace(
            found,
            belief=response.reference,
            guess=found.guess[: len(held)],
            score=lambda belief: belief.crps(rows.target),
            response=response,
        )


def _require_no_stray(form: Form, offsets: Floats, cells: pd.Series) -> None:
    """One slipped decimal point would flatten the curve and widen every row's range."""
    if form.amount_link == "log":
        far = max(np.log(_STRAY_RATIO), _STRAY_SPREADS * np.quantile(np.abs(offsets), 0.99))
        rule = (
            f"this differs from that of like rows by a factor of over {np.exp(far):.0f}, and would "
            "bend the whole curve. Correct it, or leave the row out."
        )
        require(cells, np.abs(offsets) <= far, rule)


def _require_variation(form: Form, offsets: Floats, positions: Floats, weights: Floats) -> None:
    left = float(np.sqrt(np.average(offsets**2, weights=weights)))
    share = left**2 / (np.cov(positions, aweights=weights, ddof=0) or np.inf)
    enough, size = share >= _LEAST_SHARE, number(left)
    if form.amount_link == "log":
        enough = left >= _AMPLE_VARIATION or (enough and left >= _LEAST_VARIATION)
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


def _within_levels(coded: Coded, offsets: Floats) -> Floats:
    """Mundlak's controls, for each category whose levels have few rows: (rows, controls).

    The blends learn such a level only in part, and what they miss of its amounts goes with what
    they miss of its outcomes. With its mean offset held fixed, the slope is learnt within levels.
    That noise also blurs the numbers' effects, so their moves within a level are held fixed too.
    """
    inputs = coded.inputs()
    numbers = pd.DataFrame(inputs.values[:, [not levels for levels in inputs.levels]])
    numbers = numbers.iloc[:, : len(offsets) // _ROWS_TO_LEARN].rank(pct=True)
    controls = [np.empty((len(offsets), 0))]
    for levels, codes in zip(inputs.levels, inputs.values.T, strict=True):
        if len(levels) * _ROWS_TO_LEARN > len(offsets):
            keys = np.where(codes >= 0, codes, np.nan)
            grouped = pd.Series(offsets).groupby(keys)
            means = np.where(grouped.transform("size") > 1, grouped.transform("mean"), 0)
            moves = numbers - numbers.groupby(keys).transform("mean")
            controls += [means - means.mean(), moves.fillna(0).to_numpy()]
    return np.column_stack(controls)


def _with_amount(coded: Coded, positions: Floats) -> Coded:
    return coded.with_column("amount", positions)


def _copies(training: TrainingSet, positions: Floats, usual: Floats) -> TrainingSet:
    """The rows, and then the same at their usual amounts, to be predicted and not learnt from."""
    rows, moved = len(positions), positions.copy()
    moved[training.folds.held] = usual
    return replace(
        training,
        coded=_with_amount(training.coded.above(training.coded), np.r_[positions, moved]),
        target=np.tile(training.target, 2),
        weights=np.r_[training.weights, np.zeros(rows)],
        folds=training.folds.repeated(rows, 2),
    )


def _linked_mean(form: Form, belief: Distribution, floor: float) -> Floats:
    if form.link == "identity":
        return belief.mean()
    return linked(
        form.link, np.clip(belief.mean(), floor, 1 - floor if form.link == "logit" else None)
    )


def _as_chance(belief: Distribution, mean: Floats) -> Distribution:
    return Discrete([0, 1], np.column_stack([1 - mean, mean]))


def _with_mean(belief: Distribution, mean: Floats) -> Distribution:
    """The chance of nothing at all moves as it would for a Poisson count."""
    if not isinstance(belief, Mixture):
        return with_mean(belief, belief.mean(), mean)
    *atoms, amount = belief.components
    chances, values = belief.weights.copy(), np.array([atom.mean() for atom in atoms]).T
    if len(atoms) == 1 and not values.any():
        nothing = chances[:, 0] ** (mean / np.maximum(belief.mean(), 1e-300))
        chances = np.column_stack([nothing, 1 - nothing])
    wanted = (mean - np.vecdot(chances[:, :-1], values)) / np.maximum(chances[:, -1], 1e-12)
    return Mixture(chances, [*atoms, with_mean(amount, amount.mean(), wanted)])
