"""Stacked regressors and their calibration: from coded rows to the distribution of an amount."""

from dataclasses import dataclass, replace

import numpy as np

from prudent.blend.calibration import (
    MemberPredictions,
    QuantileCalibration,
    Rising,
    blend_means,
    calibrate,
)
from prudent.blend.defaults import MemberSpec, Specs
from prudent.blend.extrapolation import Extrapolation, widened
from prudent.blend.levels import new_level_spreads
from prudent.blend.long_boosting import with_long_boosting
from prudent.blend.members import Member, TrainingSet, fit_members
from prudent.blend.shape import error_quantiles
from prudent.blend.target import TargetTransform
from prudent.distributions import Distribution
from prudent.features.coded import Coded
from prudent.models.trees.boosting import BoostingRegressor
from prudent.models.wide.pairs import PairRegressor
from prudent.numerics.arrays import Floats
from prudent.numerics.levels import MEDIAN, SHARES
from prudent.outcomes import NUMBERS

_MIN_ROWS_FOR_SCALE_MODEL = 300
# Where a member misses a count this seldom, against guessing, the smooth tails of a full jitter
# would give its neighbours mass that they never have.
_DETERMINED, _NARROW_JITTER = 0.02, 0.2
_SHIFTS, _SHIFT_ROWS = -np.arange(10) * 0.025, 5000  # In counts.
_LOG_OFFSET = 0.3  # Times the median error: it keeps the log of a tiny error from being an outlier.


@dataclass(frozen=True)
class NumberBlend:
    """`scale_model` is a booster that predicts the size of the blend's error from all columns.

    `shift` is added to the quantiles of a count before they are rounded.
    """

    target: TargetTransform
    members: dict[str, Member]
    scale_model: Member | None
    calibration: QuantileCalibration
    extrapolation: Extrapolation
    shift: float = 0.0

    def __post_init__(self) -> None:
        roles = [member.role for member in self.members.values()]
        features = 2 + len(roles) - roles.count("mean") + (self.scale_model is not None)
        slopes = self.calibration.location_scale.scale.slopes
        if len(roles) != len(self.weights) or features != len(slopes):
            raise ValueError("the calibration does not match the members")
        if self.calibration.shape.forest_share and "shape" not in roles:
            raise ValueError("the calibration needs a forest")

    @property
    def weights(self) -> Floats:
        return self.calibration.location_scale.location.weights

    def belief(self, coded: Coded) -> Distribution:
        predictions = self._predictions(coded)
        unseen = np.maximum(self._unseen(predictions), self.extrapolation.for_new_levels(coded))
        quantiles = widened(self.calibration.quantiles(predictions), unseen)
        quantiles = widened(quantiles, self.extrapolation.for_gaps(coded, self._location))
        return self.target.belief(self.extrapolation.widen(quantiles, coded) + self.shift)

    def epistemic_share(self, coded: Coded) -> Floats:
        """The share of each row's variance that comes from limited data rather than noise."""
        predictions = self._predictions(coded)
        doubt = self.calibration.location_scale.location.disagreement(predictions.means) ** 2
        for weight, member in zip(self.weights, self.members.values(), strict=True):
            if weight:
                doubt += weight * np.var([model.predict(coded) for model in member.models], axis=0)
                doubt += weight * np.mean([model.doubt(coded) for model in member.models], axis=0)
        quantiles = self.calibration.quantiles(predictions)
        offsets = quantiles - quantiles[:, MEDIAN, None]
        variance = np.maximum(offsets**2 @ SHARES - (offsets @ SHARES) ** 2, 1e-300)
        # The calibrated variance already holds the doubt, which can near it but never pass it.
        inside, outside = -variance * np.expm1(-doubt / variance), self.extrapolation(coded) ** 2
        outside += self.extrapolation.for_gaps(coded, self._location) ** 2
        outside += self._unseen(predictions) ** 2
        return (inside + outside) / (variance + outside)

    def _unseen(self, predictions: MemberPredictions) -> Floats:
        """The doubt about a new identity, as far as it passes any that the held-out rows had."""
        spreading = [member for member in self.members.values() if member.role != "mean"]
        limits = self.calibration.location_scale.scale.high[2:]
        for member, logs, limit in zip(
            spreading, predictions.scale_features.T, limits, strict=False
        ):
            if isinstance(member.models[0], PairRegressor):
                return np.sqrt(np.maximum(np.exp(2 * logs) - np.exp(2 * limit), 0))
        return np.zeros(len(predictions.means))

    def _location(self, coded: Coded) -> Floats:
        members = [replace(member, role="mean") for member in self.members.values()]
        outputs = [member.predict(self.target.predict, coded) for member in members]
        return self.calibration.location_scale.location(_gathered(outputs, len(coded)).means)

    def _predictions(self, coded: Coded) -> MemberPredictions:
        outputs = [member.predict(self.target.predict, coded) for member in self.members.values()]
        predictions = _gathered(outputs, len(coded))
        if self.scale_model is None:
            return predictions
        inputs = _with_mean(coded, self.calibration.location_scale.location(predictions.means))
        return predictions.with_scale_feature(self.scale_model.predict(self.target.predict, inputs))


def learn_numbers(
    specs: Specs, training: TrainingSet, target: TargetTransform, *, mixed: bool = False
) -> tuple[NumberBlend, Floats, dict[str, Floats]]:
    """The blend; its cross-fitted warped quantiles for the held-out rows; each member's mean.

    An amount that is `mixed` with an atom must be monotone at every level, since any of them may
    be the mixture's median.
    """
    folds, y, ways = training.folds, training.target, training.monotone
    rising: Rising = None if not ways else "every level" if mixed else "median"
    candidates = with_long_boosting(specs, training.mapped(target), target.predict)
    outputs = candidates.outputs
    weights = training.weights[folds.held]
    # Held-out rows that are all zeros leave no amount to calibrate on, but a blend needs a scale.
    weights = weights if weights.any() else np.ones(len(weights))
    means = _gathered(list(outputs.values()), len(folds.held)).means
    jitter = _jitter(target, means, y[folds.held], weights)
    warped, scale_model = _calibration_target(target, y, jitter, training.seed)[folds.held], None
    location = blend_means(means, warped, weights, target)
    # A member's spread does not repay its time to predict, unless its mean is needed anyway.
    idle = {
        name
        for name, weight in zip(outputs, location.weights, strict=True)
        if not weight and candidates.role(name) == "spread" and len(outputs) > 1
    }
    used = [output[:, :1] if name in idle else output for name, output in outputs.items()]
    predictions = _gathered(used, len(folds.held))
    if np.count_nonzero(weights) >= _MIN_ROWS_FOR_SCALE_MODEL:
        mean = location(means)
        sizes = np.abs(warped - mean) / target.spread
        logs = np.log(sizes + _LOG_OFFSET * np.median(sizes[weights > 0]) + 1e-12)
        inputs = _with_mean(training.coded[folds.held], mean)
        errors = replace(training, coded=inputs, target=logs, weights=weights, folds=folds.nested())
        errors = replace(errors, unlabelled=None, unsampled=None)
        booster = BoostingRegressor(leaves=8, leaf_rows=30, rate=0.1, most_rounds=150)
        fitted, feature = fit_members({"": MemberSpec(booster)}, errors, target.predict, None)
        if scale_model := fitted.get(""):
            predictions = predictions.with_scale_feature(feature[""])
    calibration, quantiles = calibrate(
        predictions, warped, weights, folds.blending, target, training.n_jobs, rising
    )
    kept = calibration.location_scale.location.weights > 0
    kept |= np.array([output.shape[1] > 1 for output in used], dtype=bool)
    members = candidates.refitted(kept)
    members |= {name: replace(members[name], role="mean") for name in idle & members.keys()}
    counted = slice(None) if training.weights.all() else training.weights > 0
    signs = (
        np.array([ways.get(name, 0) for name in training.coded.names]) if ways and mixed else None
    )
    extrapolation = Extrapolation.learn(training.coded[counted], target(y[counted]), signs)
    if signs is None:
        spreads = new_level_spreads(training.coded, target(y), training.weights, folds.pairs)
        extrapolation = replace(extrapolation, new_level=spreads)
    if not folds.forward:
        quantiles = _as_if_new(quantiles, extrapolation, training)
    calibration = calibration.among(kept)
    shift = _rounding_shift(target, quantiles, y[folds.held], weights) if jitter else 0.0
    blend = NumberBlend(target, members, scale_model, calibration, extrapolation, shift)
    return blend, quantiles + shift, {name: output[:, 0] for name, output in outputs.items()}


def _as_if_new(quantiles: Floats, extrapolation: Extrapolation, training: TrainingSet) -> Floats:
    """Held-out quantiles, widened as a new row's are outside the range of its fold's rows."""
    for train, test in training.folds.pairs:
        rows = np.searchsorted(training.folds.held, test)
        seen = extrapolation.within(training.coded[train[training.weights[train] > 0]])
        quantiles[rows] = seen.widen(quantiles[rows], training.coded[test])
    return quantiles


def member_quantiles(target: TargetTransform, mean: Floats, y: Floats, weights: Floats) -> Floats:
    """One member's mean with its own errors, so that it can be scored like the blend."""
    errors = error_quantiles((target(y) - mean) / target.spread, weights)
    return mean[:, None] + errors * target.spread


def _jitter(target: TargetTransform, means: Floats, y: Floats, weights: Floats) -> float:
    """How far counts are spread about themselves, to be calibrated as a continuous outcome."""
    if not NUMBERS[target.outcome].whole:
        return 0.0
    misses = weights @ (target.values(means) != y[:, None])
    guessing = weights @ (y != np.quantile(y, 0.5, method="lower"))
    return _NARROW_JITTER if misses.min(initial=np.inf) < _DETERMINED * guessing else 0.5


def _rounding_shift(
    target: TargetTransform, quantiles: Floats, y: Floats, weights: Floats
) -> float:
    """The shift, of a fraction of one count, at which the held-out means agree with the outcomes.

    One shape of error serves every row. Where most counts are 0, a row with a wider scale has part
    of that 0's jitter rounded up to 1, and none can be rounded down to make up for it.
    """
    rows = np.flatnonzero(weights)
    rows = rows[:: 1 + len(rows) // _SHIFT_ROWS]
    quantiles, y, shares = quantiles[rows], y[rows], weights[rows] / weights[rows].sum()
    shifts = _SHIFTS * target.warp.slope(np.array([shares @ y]))
    errors = np.array([target.values(quantiles + shift) @ SHARES - y for shift in shifts])
    biases = np.abs(errors @ shares)
    # The smallest shift that leaves no more than half a standard error, or else the best.
    enough = max(np.sqrt(shares**2 @ errors[0] ** 2) / 2, biases.min())
    return float(shifts[np.argmax(biases <= enough)])


def _calibration_target(target: TargetTransform, y: Floats, jitter: float, seed: int) -> Floats:
    """The warped target, counts jittered. One outlier stays clipped; several are a real tail."""
    if jitter:
        y = y + np.random.default_rng(seed).uniform(-jitter, jitter, len(y))
    warped, (low, high) = target.warp(y), target.clip_limits
    second_least, second_most = np.partition(warped, [1, -2])[[1, -2]]
    return np.clip(warped, min(low, second_least), max(high, second_most))


def _gathered(outputs: list[Floats], rows: int) -> MemberPredictions:
    """Each output has a mean, then perhaps a log standard deviation, then perhaps quantiles."""
    none = np.empty((rows, 0))
    forests = [np.delete(output, 1, axis=1) for output in outputs if output.shape[1] > 2]
    return MemberPredictions(
        np.hstack([none, *(output[:, :1] for output in outputs)]),
        np.hstack([none, *(output[:, 1:2] for output in outputs)]),
        forests[0] if forests else none,
    )


def _with_mean(coded: Coded, mean: Floats) -> Coded:
    values, derived = np.column_stack([coded.values, mean]), np.append(coded.derived, False)
    return Coded(values, (*coded.names, "blended mean"), (*coded.levels, ()), derived)
