"""The effect of one action against another: an R-learner, stacked and shrunk to the average.

A model of the outcome with the action as a column (an S-learner) shrinks small effects away. The
R-learner of Nie and Wager (2021) regresses what that leaves of the outcome on what the propensity
leaves of the action. Held-out rows weigh the two, and the average effect has the rest.
"""

from dataclasses import dataclass, replace
from functools import cache
from typing import Annotated, Self

import numpy as np
from scipy.special import softmax

from prudent.blend.choosing import choose_members, counterparts
from prudent.blend.defaults import MemberSpec, Specs
from prudent.blend.folds import cross_fit
from prudent.blend.means import fit_means, mean_of, member_means
from prudent.blend.members import Member, TrainingSet
from prudent.blend.size import Size
from prudent.features.coded import Coded
from prudent.models.trees.boosting import BoostingRegressor
from prudent.numerics.arrays import Floats, Shape

_SMOOTH = ("linear", "splines", "gp", "ridge", "sparse")
_MIN_ROWS_FOR_TREES = 200
# The prior on the stacking weights: a chance that every row has the same effect; else a total
# that may pass 1, as each candidate is already shrunk, shared out by a sparse Dirichlet law.
_CONSTANT_CHANCE, _MAX_TOTAL, _CONCENTRATION = 0.5, 1.3, 0.3
_PROPORTIONAL_CHANCE = 0.75  # that the same effect is one ratio, where the outcome has a scale
_MIN_SCALE = 0.2  # of the average one
_DRAWS = 8192
# Where two actions were never given to like rows, the S-learner's own average effect stands.
_PRIOR_WEIGHT = 0.5


@dataclass(frozen=True)
class Shrinkage:
    """The `average` effect, plus a weighted sum of the candidates' departures from their own."""

    average: float
    weights: Annotated[Floats, Shape("candidates")]

    @classmethod
    def learn(
        cls,
        centred: Floats,
        pseudo: Floats,
        weights: Floats,
        cases: Floats,
        first: float,
        scale: float,
    ) -> Self:
        """The posterior mean of the weights, by importance sampling from their prior.

        `first` is the S-learner's average effect. The second candidate is the outcome's scale,
        whose average is `scale`: it stands for an effect in proportion to that.
        """
        average = first + weights @ (pseudo - first) / (weights.sum() + _PRIOR_WEIGHT)
        units = np.ones(centred.shape[1])
        units[1] = average / scale if scale > 0 else 0
        design, errors = centred * units, pseudo - average
        if scale > 0:
            # The noise grows with the scale. Unweighted, a few huge outcomes would set the weights.
            weights = weights / np.maximum(1 + centred[:, 1] / scale, _MIN_SCALE) ** 2
        gram = design.T @ (weights[:, None] * design)
        # The noise where the candidates differ most, as in a sandwich estimator.
        leverage = weights * (design**2).sum(axis=1)
        fitted = design @ np.linalg.lstsq(gram, design.T @ (weights * errors))[0]
        noise = leverage @ (weights * (errors - fitted) ** 2 / cases) / (leverage.sum() or 1)
        draws = _prior_draws(len(units))
        gains = draws @ (design.T @ (weights * errors)) - np.vecdot(draws @ gram, draws) / 2
        return cls(float(average), units * (softmax(gains / (noise or 1e-300)) @ draws))

    def __call__(self, centred: Floats) -> Floats:
        return self.average + centred @ self.weights


@dataclass(frozen=True)
class Contrast:
    """One action's effect on one mean. `centres` are the candidates' own average effects."""

    members: dict[str, Member]
    centres: Annotated[Floats, Shape("candidates")]
    shrinkage: Shrinkage

    def __post_init__(self) -> None:
        if not len(self.members) + 2 == len(self.centres) == len(self.shrinkage.weights):
            raise ValueError("each candidate effect needs a centre and a weight")

    def __call__(self, coded: Coded, first: Floats, scale: Floats) -> Floats:
        """`first` is the S-learner's effect, and `scale` the outcome's; both (rows,)."""
        return self.shrinkage(self.candidates(coded, first, scale))

    def candidates(self, coded: Coded, first: Floats, scale: Floats) -> Floats:
        """Each one's departure from its own average effect, shaped (rows, candidates)."""
        means = member_means(self.members, mean_of, coded)
        return np.column_stack([first, scale, means]) - self.centres


def learn_contrast(
    specs: Specs, training: TrainingSet, first: Floats, scale: Floats, cases: Floats
) -> tuple[Contrast, Floats, Floats]:
    """The contrast, and each row's cross-fitted effect and centred candidates.

    The target is the R-learner's pseudo-outcome. The weights include the action's squared residual,
    and the `cases` that each row stands for.
    """
    pseudo, weights = training.target, training.weights
    unit = (weights / cases)[weights > 0].mean() if weights.any() else 1.0
    members, means = fit_means(specs, replace(training, weights=weights / unit), mean_of)
    candidates = np.column_stack([first, scale, means])
    # Forward in time the first fold has no model, so the centres are those of the final members.
    final = np.column_stack([first, scale, member_means(members, mean_of, training.coded)])
    centres = np.average(final, axis=0, weights=weights + 1e-12)
    # A fold's level comes from the other folds, so it would only show their noise, reversed.
    centred = candidates.copy()
    for _, test in training.folds.pairs:
        centred[test] -= np.average(candidates[test], axis=0, weights=weights[test] + 1e-12)
    shrinkage, effects = cross_fit(
        lambda rows: Shrinkage.learn(
            centred[rows], pseudo[rows], weights[rows], cases[rows], *centres[:2]
        ),
        lambda shrinkage, rows: shrinkage(centred[rows]),
        training.folds.blending,
        training.n_jobs,
    )
    return Contrast(members, centres, shrinkage), effects, centred


def contrast_members(members: object, training: TrainingSet, rows: int) -> Specs:
    """Those of the blend's members that can learn from so noisy a target."""
    named, coded = counterparts(members), training.coded
    specs = choose_members(named, coded, rows, None, training.effort)
    specs = {name: spec for name, spec in specs.items() if name in _SMOOTH}
    if rows >= _MIN_ROWS_FOR_TREES and (named is None or set(named) - set(_SMOOTH)):
        booster = BoostingRegressor(4, max(40, rows // 100), rate=0.05, most_rounds=400)
        specs["boosting"] = MemberSpec(booster)
    return specs or choose_members(
        "ridge" if Size.of(coded).is_wide else "linear", coded, rows, None
    )


@cache
def _prior_draws(candidates: int) -> Floats:
    rng = np.random.default_rng(0)
    totals = rng.uniform(0, _MAX_TOTAL, _DRAWS) * (rng.random(_DRAWS) > _CONSTANT_CHANCE)
    draws = totals[:, None] * rng.dirichlet(np.full(candidates, _CONCENTRATION), _DRAWS)
    draws[totals == 0, 1] = rng.random(np.count_nonzero(totals == 0)) < _PROPORTIONAL_CHANCE
    return draws
