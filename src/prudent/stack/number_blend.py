"""Members and their calibration: from coded rows to the distribution of an amount."""

from dataclasses import dataclass, replace
from itertools import compress

import numpy as np

from prudent.distributions import Distribution
from prudent.features.coded import Coded
from prudent.models.trees.boosting import BoostingRegressor
from prudent.numerics.arrays import Floats
from prudent.numerics.levels import MEDIAN, SHARES
from prudent.stack.calibration import MemberPredictions, QuantileCalibration, calibrate, locate
from prudent.stack.defaults import Recipe
from prudent.stack.extrapolation import Extrapolation, widened
from prudent.stack.members import Member, TrainingSet, cross_fit
from prudent.stack.shape import error_quantiles
from prudent.stack.target import TargetTransform

_SCALE_MODEL_FROM = 300


@dataclass(frozen=True)
class NumberBlend:
    """`scale_model` is a booster that foretells the size of the blend's error from all columns."""

    target: TargetTransform
    members: dict[str, Member]
    scale_model: Member | None
    calibration: QuantileCalibration
    extrapolation: Extrapolation

    def __post_init__(self) -> None:
        roles, location_scale = (
            [each.role for each in self.members.values()],
            self.calibration.location_scale,
        )
        clues = 2 + len(roles) - roles.count("mean") + (self.scale_model is not None)
        if (len(roles), clues) != (len(self.weights), len(location_scale.scale.slopes)):
            raise ValueError("the calibration does not match the members")
        if self.calibration.shape.forest_share and "shape" not in roles:
            raise ValueError("the calibration needs a forest")

    @property
    def weights(self) -> Floats:
        return self.calibration.location_scale.location.weights

    def belief(self, coded: Coded) -> Distribution:
        quantiles = self.calibration.quantiles(self._opinions(coded))
        return self.target.belief(widened(quantiles, self.extrapolation(coded)))

    def doubted_share(self, coded: Coded) -> Floats:
        """The share of each row's variance that comes from limited data rather than noise."""
        said = self._opinions(coded)
        doubt = self.calibration.location_scale.location.disagreement(said.means) ** 2
        for weight, member in zip(self.weights, self.members.values(), strict=True):
            if weight:
                doubt += weight * np.var([model.predict(coded) for model in member.models], axis=0)
                doubt += weight * np.mean([model.doubt(coded) for model in member.models], axis=0)
        variance = _variance(self.calibration.quantiles(said))
        # The calibrated variance already holds the doubt, which can near it but never pass it.
        inside, outside = -variance * np.expm1(-doubt / variance), self.extrapolation(coded) ** 2
        return (inside + outside) / (variance + outside)

    def _opinions(self, coded: Coded) -> MemberPredictions:
        said = {
            name: member.predict(self.target.ask, coded) for name, member in self.members.items()
        }
        opinions = _gathered(said, len(coded))
        if self.scale_model is None:
            return opinions
        inputs = _with_mean(coded, self.calibration.location_scale.location(opinions.means))
        return _with_clue(opinions, self.scale_model.predict(self.target.ask, inputs))


def learn_numbers(
    recipes: dict[str, Recipe], training: TrainingSet, target: TargetTransform
) -> tuple[NumberBlend, Floats, dict[str, Floats]]:
    """The blend; its cross-fitted warped quantiles for the held rows; and each member's mean."""
    folds, y = training.folds, training.target
    members, said = cross_fit(recipes, replace(training, target=target(y)), target.ask)
    opinions, weights = _gathered(said, len(folds.held)), training.weights[folds.held]
    # Held rows that are all zeros leave no amount to calibrate on, but the blend must have a scale.
    weights = weights if weights.any() else np.ones(len(weights))
    seen, scale_model = _to_calibrate_on(target, y, training.seed)[folds.held], None
    if np.count_nonzero(weights) >= _SCALE_MODEL_FROM:
        scale_model, opinions = _learn_scale_model(opinions, seen, weights, training, target)
    calibration, quantiles = calibrate(
        opinions, seen, weights, folds.parts, target, training.n_jobs
    )
    alone = {name: answer[:, 0] for name, answer in said.items()}
    shares, roles = (
        calibration.location_scale.location.weights,
        [each.role for each in members.values()],
    )
    heard = (shares > 0) | (np.array(roles) != "mean")
    kept = dict(compress(members.items(), heard))
    free = slice(None) if training.weights.all() else training.weights > 0
    extrapolation = Extrapolation.learn(training.coded[free], target(y[free]))
    blend = NumberBlend(target, kept, scale_model, calibration.among(heard), extrapolation)
    return blend, quantiles, alone


def quantiles_alone(target: TargetTransform, mean: Floats, y: Floats, weights: Floats) -> Floats:
    """One member's mean with its own errors, so that it can be scored like the blend."""
    return (
        mean[:, None] + error_quantiles((target(y) - mean) / target.spread, weights) * target.spread
    )


def _to_calibrate_on(target: TargetTransform, y: Floats, seed: int) -> Floats:
    """The warped target. A single outlier stays clipped; extremes that recur are a real tail."""
    if target.outcome == "count":
        y = y + np.random.default_rng(seed).uniform(-0.5, 0.5, len(y))
    warped = target.warp(y)
    second_least, second_most = np.partition(warped, [1, -2])[[1, -2]]
    return np.clip(
        warped, min(target.clip_limits[0], second_least), max(target.clip_limits[1], second_most)
    )


def _learn_scale_model(
    said: MemberPredictions,
    y: Floats,
    weights: Floats,
    training: TrainingSet,
    target: TargetTransform,
) -> tuple[Member | None, MemberPredictions]:
    mean = locate(said, y, weights, target)(said.means)
    sizes = np.abs(y - mean) / target.spread
    logs = np.log(sizes + 0.3 * np.median(sizes[weights > 0]) + 1e-12)
    inputs = _with_mean(training.coded[training.folds.held], mean)
    booster = BoostingRegressor(leaves=8, leaf_rows=30, rate=0.1, most_rounds=150)
    errors = replace(
        training, coded=inputs, target=logs, weights=weights, folds=training.folds.of_held()
    )
    found, clues = cross_fit({"": Recipe(booster)}, errors, target.ask, None)
    return (found[""], _with_clue(said, clues[""])) if found else (None, said)


def _gathered(said: dict[str, Floats], rows: int) -> MemberPredictions:
    answers, none = list(said.values()), np.empty((rows, 0))
    forests = [np.delete(answer, 1, axis=1) for answer in answers if answer.shape[1] > 2]
    return MemberPredictions(
        np.hstack([none, *(answer[:, :1] for answer in answers)]),
        np.hstack([none, *(answer[:, 1:2] for answer in answers)]),
        forests[0] if forests else none,
    )


def _with_clue(said: MemberPredictions, clue: Floats) -> MemberPredictions:
    return replace(said, clues=np.hstack([said.clues, clue]))


def _with_mean(coded: Coded, mean: Floats) -> Coded:
    values, derived = np.column_stack([coded.values, mean]), np.append(coded.derived, False)
    return Coded(values, (*coded.names, "blended mean"), (*coded.levels, ()), derived)


def _variance(quantiles: Floats) -> Floats:
    offsets = quantiles - quantiles[:, MEDIAN, None]
    return np.maximum(offsets**2 @ SHARES - (offsets @ SHARES) ** 2, 1e-300)
