"""The scale on which a censored outcome is cut into periods: a parametric cumulative hazard."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from prudent.blend.defaults import Specs
from prudent.blend.means import mean_of
from prudent.blend.members import Member, TrainingSet, fit_members
from prudent.features.coded import Coded
from prudent.features.expansion import Expansion
from prudent.models.scaling import Scaling
from prudent.numerics.arrays import Floats, random_rows
from prudent.reductions.lifetimes.parametric import Parametric, families
from prudent.reductions.lifetimes.spans import Spans

_ROWS_TO_CHOOSE_ON = 5000
_MIN_PRECISION, _STACKING_PRECISION = 4.0, 0.1
_MAX_CORRECTIONS = 3
_MIN_GAIN = 0.005  # nats a row, out of fold, for a correction to be kept
_SCORE_LIMIT = 4.0  # standard deviations, so that one outlier does not steer the trees


@dataclass(frozen=True)
class CensoredRegression:
    """The features of a row's location: a linear predictor, then boosted corrections to it."""

    expansion: Expansion
    scaling: Scaling
    linear: Parametric
    corrections: list[Member]

    def features(self, coded: Coded) -> Floats:
        linear = self.linear.location(self.scaling(self.expansion.expand(coded)))
        return np.column_stack(
            [linear, *(each.predict(mean_of, coded) for each in self.corrections)]
        )


@dataclass(frozen=True)
class TimeScale:
    """Without a `regression` it is the same for all rows; with one, it is their Cox–Snell residual.

    Past the `last` outcome seen, the hazard is the family's but never less than it was there.
    """

    regression: CensoredRegression | None
    parametric: Parametric
    last: float

    @classmethod
    def marginal(cls, spans: Spans, weights: Floats, whole: bool) -> tuple[Self, Floats]:
        """The scale, and each row's location on it."""
        none, some = np.empty((len(spans), 0)), random_rows(len(spans), _ROWS_TO_CHOOSE_ON, 0)
        fit = Parametric.best(families(whole), none[some], spans[some], weights[some], 0)
        return cls(None, fit, float(spans.upper.max())), fit.location(none)

    @classmethod
    def conditional(
        cls, spans: Spans, training: TrainingSet, whole: bool, booster: Specs
    ) -> tuple[Self, Floats]:
        """The scale, and each row's location on it, which for a held-out row is out of fold."""
        coded, weights, held = training.coded, training.weights, training.folds.held
        expansion = Expansion.learn(coded, weights, "filled")
        matrix = expansion.expand(coded)
        X = (scaling := Scaling.of(matrix, weights))(matrix)
        # A priori, the columns together explain about as much as they leave.
        precision = max(X.shape[1], _MIN_PRECISION)
        some = random_rows(len(X), _ROWS_TO_CHOOSE_ON, training.seed)
        linear = Parametric.best(families(whole), X[some], spans[some], weights[some], precision)
        linear = linear.refitted(X, spans, weights, precision)
        features = linear.location(X)[:, None]
        for train, test in training.folds.pairs:
            fold = linear.refitted(X[train], spans[train], weights[train], precision)
            features[test, 0] = fold.location(X[test])

        def stacked(start: Parametric, features: Floats) -> tuple[Parametric, float]:
            fit = start.refitted(features[held], spans[held], weights[held], _STACKING_PRECISION)
            return fit, fit.evidence(features[held], spans[held], weights[held])

        start = replace(linear, parameters=np.array([linear.parameters[0], 0, 1]))
        final, likelihood = stacked(start, features)
        corrections: list[Member] = []
        while booster and len(corrections) < _MAX_CORRECTIONS:
            step = _scoring_step(final.score(spans, final.location(features)), weights)
            members, outputs = fit_members(booster, replace(training, target=step), mean_of, None)
            if not members:
                break
            (member,), (out_of_fold,) = members.values(), outputs.values()
            more = np.column_stack([features, member.predict(mean_of, coded)])
            more[held, -1:] = out_of_fold
            fit, better = stacked(replace(final, parameters=np.append(final.parameters, 1)), more)
            if better < likelihood + _MIN_GAIN * weights[held].sum():
                break
            final, likelihood, features, corrections = fit, better, more, [*corrections, member]
        if corrections:
            # The family was chosen while misfit still passed for noise.
            names = families(whole, like=linear.family)
            rows = held[random_rows(len(held), _ROWS_TO_CHOOSE_ON, training.seed)]
            start = Parametric.best(
                names, features[rows], spans[rows], weights[rows], _STACKING_PRECISION
            )
            final = max(stacked(start, features), (final, likelihood), key=lambda fit: fit[1])[0]
        regression = CensoredRegression(expansion, scaling, linear, corrections)
        return cls(regression, final, float(spans.upper.max())), final.location(features)

    def location(self, coded: Coded) -> Floats:
        features = self.regression.features(coded) if self.regression else coded.values[:, :0]
        return self.parametric.location(features)

    def __call__(self, x: Floats, location: Floats) -> Floats:
        """The scale at points (rows, points), for locations (rows,)."""
        shared = location[:1] if self.regression is None else location
        edge = self.parametric.cumulative_hazard(self.last * np.array([[0.99, 1]]), shared)
        at_last = np.diff(edge) / (0.01 * self.last)
        floor = (edge[:, 1:] + at_last * (x - self.last)) * (x > self.last)
        return np.maximum(self.parametric.cumulative_hazard(x, location), floor)


def _scoring_step(score: Floats, weights: Floats) -> Floats:
    """Each row's working residual in Fisher scoring."""
    limit = _SCORE_LIMIT * np.sqrt(np.average(score**2, weights=weights))
    score = np.clip(score, -limit, limit)
    return score / (np.average(score**2, weights=weights) or 1)
