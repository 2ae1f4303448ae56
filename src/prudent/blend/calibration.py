"""Location-scale calibration: from the members' predictions to quantiles of the warped target."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from typing import Annotated, Any, Literal, Self, TypeAlias

import numpy as np
from scipy.special import softmax

from prudent.blend.folds import Pairs, cross_fit
from prudent.blend.isotonic import IsotonicQuantiles
from prudent.blend.location import Location, Scale
from prudent.blend.shape import error_quantiles
from prudent.blend.target import TargetTransform
from prudent.numerics.arrays import Bools, Floats, Ints, Shape
from prudent.numerics.levels import LEVELS, LOGITS, MEDIAN, SHARES
from prudent.numerics.posterior import positive_noise
from prudent.outcomes import NUMBERS

Rising: TypeAlias = Literal["median", "every level"] | None
"""Which quantiles must never fall as the blended mean rises."""

# The forest never has all the weight, as its tails end at the last target that it saw.
_FOREST_SHARES = (0.0, 0.15, 0.3, 0.45, 0.6, 0.75, 0.87, 0.97)
_SHARPENINGS = (0.0, 0.2, 0.45)
_SCORED_LEVELS, _SCORED_ROWS = slice(MEDIAN - 24, MEDIAN + 25, 3), 4000
# At 1, errors would count wholly in the target's own units, and a few large rows would dominate.
_UNWARPING_POWER = 0.75
_TAIL_START, _TAIL_FACTORS = int(np.searchsorted(LEVELS, 0.9)), np.linspace(1, 0.5, 21)
# A mean may pass the held-out rows' by this many standard errors, or else by these shares: of a
# typical row's, and of the total, which a few large rows make noisy.
_MEAN_ERRORS, _ROW_BIAS, _TOTAL_BIAS = 0.5, 0.01, 0.05


@dataclass(frozen=True)
class MemberPredictions:
    """The members' predictions for some rows.

    Attributes
    ----------
    means : (rows, members)
    scale_features : (rows, any) log standard deviations, and other predictors of an error's size
    forest : (rows, 1 + levels) a quantile forest's mean and quantiles; (rows, 0) without one
    """

    means: Floats
    scale_features: Floats
    forest: Floats

    def __getitem__(self, rows: Any) -> Self:
        return type(self)(self.means[rows], self.scale_features[rows], self.forest[rows])

    def with_scale_feature(self, feature: Floats) -> Self:
        return replace(self, scale_features=np.hstack([self.scale_features, feature]))


@dataclass(frozen=True)
class LocationScale:
    """A heteroscedastic model: each row's location and scale, as (rows, 2)."""

    location: Location
    scale: Scale
    min_scale: float

    @classmethod
    def learn(
        cls, predictions: MemberPredictions, y: Floats, weights: Floats, target: TargetTransform
    ) -> Self:
        location = blend_means(predictions.means, y, weights, target)
        errors = y - location(predictions.means)
        # Rows that are fitted exactly must not drive the scale to zero.
        min_scale = max(1e-9 * target.spread, 1e-3 * float(np.median(np.abs(errors))))
        min_scale = positive_noise(min_scale, target.centre)
        features = _scale_features(location, predictions, min_scale)
        return cls(location, Scale.learn(features, errors, weights, min_scale), min_scale)

    def __call__(self, predictions: MemberPredictions) -> Floats:
        scale = self.scale(_scale_features(self.location, predictions, self.min_scale))
        return np.column_stack([self.location(predictions.means), scale])


@dataclass(frozen=True)
class ErrorShape:
    """Quantile averaging (Vincentisation) of a location-scale family and a quantile forest.

    The forest's quantiles are first moved towards the blended mean by `recentring`, and shrunk
    towards their median by `sharpening`, as averaging over trees overdisperses them.
    """

    errors: Annotated[Floats, Shape(len(LEVELS))]
    forest_share: float
    recentring: float
    sharpening: float

    @classmethod
    def learn(
        cls, loc_scale: Floats, forest: Floats, y: Floats, weights: Floats, target: TargetTransform
    ) -> Self:
        standardised = (y - loc_scale[:, 0]) / loc_scale[:, 1]
        errors = error_quantiles(standardised, weights, logs=_is_log_amount(target))
        if not forest.shape[1]:
            return cls(errors, 0.0, 0.0, 0.0)
        some = slice(None, None, 1 + len(y) // _SCORED_ROWS)
        outcomes, levels = target.values(y[some])[:, None], LEVELS[_SCORED_LEVELS]

        def pinball(shape: ErrorShape) -> float:
            over = outcomes - target.values(shape(loc_scale[some], forest[some], _SCORED_LEVELS))
            losses = np.maximum(levels * over, (levels - 1) * over)
            return float(weights[some] @ losses @ SHARES[_SCORED_LEVELS])

        grid = np.array(list(product(_FOREST_SHARES, (0.0, 1.0), _SHARPENINGS)))
        losses = np.array([pinball(cls(errors, *choice)) for choice in grid])
        # The mean of a Gibbs posterior over the grid varies less than the best point does.
        posterior = softmax(-2 * weights.sum() * (losses / (losses.min() + 1e-300) - 1))
        return cls(errors, *map(float, posterior @ grid))

    def __call__(self, loc_scale: Floats, forest: Floats, levels: slice = slice(None)) -> Floats:
        quantiles = loc_scale[:, :1] + loc_scale[:, 1:] * self.errors[levels]
        if not self.forest_share:
            return quantiles
        # The sharpening fades beyond about two logits, where too few rows fall to support it.
        logits = (LOGITS * (1 - self.sharpening * np.exp(-(LOGITS**2) / 8)))[levels]
        fraction, knot = np.modf(np.interp(logits, LOGITS, np.arange(len(LOGITS))))
        below = 1 + knot.astype(int)
        # Unlike indexing, `take` keeps each row contiguous, which is much faster here.
        lower = forest.take(below, axis=1)
        upper = forest.take(np.minimum(below + 1, len(LOGITS)), axis=1)
        adjusted = lower + self.recentring * (loc_scale[:, :1] - forest[:, :1])
        adjusted += fraction * (upper - lower)
        return quantiles + self.forest_share * (adjusted - quantiles)


@dataclass(frozen=True)
class QuantileCalibration:
    """`upper_tail` multiplies each quantile's distance above the 90% point."""

    location_scale: LocationScale
    shape: ErrorShape
    isotonic: IsotonicQuantiles | None = None
    upper_tail: float = 1.0

    def quantiles(self, predictions: MemberPredictions) -> Floats:
        loc_scale = self.location_scale(predictions)
        quantiles = self.shape(loc_scale, predictions.forest)
        if self.isotonic:
            quantiles = self.isotonic(loc_scale[:, 0], quantiles)
        return _shortened(quantiles, self.upper_tail)

    def among(self, members: Bools) -> Self:
        """The same calibration, for these members alone. The others must have no weight."""
        location = self.location_scale.location
        location = replace(location, weights=location.weights[members])
        return replace(self, location_scale=replace(self.location_scale, location=location))


def calibrate(
    predictions: MemberPredictions,
    y: Floats,
    weights: Floats,
    folds: Pairs,
    target: TargetTransform,
    n_jobs: int | None,
    rising: Rising = None,
) -> tuple[QuantileCalibration, Floats]:
    """The calibration, and each row's quantiles under one that was learnt from other rows."""

    def stage(
        learner: Callable[..., Any], inputs: tuple[Any, ...], *known: Floats
    ) -> tuple[Any, Floats]:
        def learn(rows: Ints) -> Any:
            rows = rows[weights[rows] > 0] if weights[rows].any() else np.flatnonzero(weights)
            return learner(*(each[rows] for each in (*inputs, *known, weights)))

        return cross_fit(learn, lambda fit, rows: fit(*(x[rows] for x in inputs)), folds, n_jobs)

    location_scale, loc_scale = stage(
        partial(LocationScale.learn, target=target), (predictions,), y
    )
    # The shape is learnt from cross-fitted errors, so it allows for an overfitted scale.
    shape, quantiles = stage(
        partial(ErrorShape.learn, target=target), (loc_scale, predictions.forest), y
    )
    isotonic = None
    if rising is not None:
        learner = partial(IsotonicQuantiles.learn, every_level=rising == "every level")
        isotonic, quantiles = stage(learner, (loc_scale[:, 0], quantiles))
    calibration = QuantileCalibration(location_scale, shape, isotonic)
    if not _is_log_amount(target):
        return calibration, quantiles
    # The folds' calibrations are noisier, which raises their means under a log. Their tail would
    # be too short for the one that was learnt from all the rows, so each finds its own.
    tail = _upper_tail(calibration.quantiles(predictions), y, weights, target)
    held_out = _shortened(quantiles, _upper_tail(quantiles, y, weights, target))
    return replace(calibration, upper_tail=tail), held_out


def _is_log_amount(target: TargetTransform) -> bool:
    return target.warp.kind == "log" and not NUMBERS[target.outcome].whole


def _upper_tail(quantiles: Floats, y: Floats, weights: Floats, target: TargetTransform) -> float:
    """The longest tail whose means the rows bear out, as in Duan's smearing estimate.

    Under a log, a tail that is a little too long leaves the quantiles sound and the mean far off.
    """
    rows = np.flatnonzero(weights)
    rows = rows[:: 1 + len(rows) // (5 * _SCORED_ROWS)]
    outcomes, shares = target.values(y[rows]), weights[rows] / weights[rows].sum()

    def too_high(errors: Floats, allowed: float) -> bool:
        bias = shares @ errors
        return bool(bias > max(_MEAN_ERRORS * np.sqrt(shares**2 @ (errors - bias) ** 2), allowed))

    for factor in _TAIL_FACTORS:
        means = target.values(_shortened(quantiles[rows], factor)) @ SHARES
        in_a_row = too_high(1 - outcomes / means, _ROW_BIAS)
        if not (in_a_row or too_high((means - outcomes) / (shares @ means), _TOTAL_BIAS)):
            break
    return float(factor)


def _shortened(quantiles: Floats, factor: float) -> Floats:
    if factor == 1:
        return quantiles
    return quantiles - (1 - factor) * np.maximum(quantiles - quantiles[:, _TAIL_START, None], 0)


def blend_means(means: Floats, y: Floats, weights: Floats, target: TargetTransform) -> Location:
    """Stacked regression, weighted towards the rows whose errors are largest once unwarped."""
    rough = np.median(means, axis=1) if means.size else np.full(len(y), target.centre)
    gain = target.warp.slope(target.warp.back(rough)) ** -_UNWARPING_POWER
    return Location.learn(means, y, weights * gain / (gain @ gain / gain.sum()), target.centre)


def _scale_features(location: Location, predictions: MemberPredictions, min_scale: float) -> Floats:
    disagreement = np.log(location.disagreement(predictions.means) + 100 * min_scale)
    return np.column_stack([location(predictions.means), disagreement, predictions.scale_features])
