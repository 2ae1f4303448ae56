"""The default model of a number."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Annotated, Any, Self

import numpy as np
import pandas as pd
from scipy.special import ndtri

from prudent.data.targets import numeric_target
from prudent.distributions import Distribution, Mixture, PointMass, QuantileTable, concatenate
from prudent.features.coded import Coded
from prudent.models.base import RegressorModel
from prudent.models.notes import CONSTANT_TARGET
from prudent.numerics.arrays import Floats, Shape, Table, row_blocks
from prudent.numerics.levels import LEVELS
from prudent.outcomes import number_outcome
from prudent.stack.base import Stack, index_of
from prudent.stack.class_blend import ClassBlend, learn_classes
from prudent.stack.defaults import Specs, choose_members, hurdle_members
from prudent.stack.members import Member, TrainingSet
from prudent.stack.number_blend import NumberBlend, learn_numbers, member_quantiles
from prudent.stack.summary import HeldOut
from prudent.stack.target import TargetTransform
from prudent.stack.warp import Warp


class Regressor(RegressorModel, Stack):
    """A calibrated distribution for a number, from a blend of models, with no tuning.

    Parameters
    ----------
    outcome : {"auto", "real", "positive", "count", "proportion", "zero-inflated"}
        Which values are possible. By default it is detected; `outcome_` says as what.
    members : list, optional
        Names such as "linear", "gp" or "forest", or estimators: prudent's or scikit-learn's. By
        default, those that can pay at the table's size.
    time_limit : float, optional
        Seconds. Members stop early or are left out to meet it; the first is always fitted.
    random_state : int
    n_jobs : int
        Threads, or -1 for all cores. It does not change the result.

    Attributes
    ----------
    outcome_ : the kind of number
    summary_ : held-out scores, and each member's weight
    notes_ : sentences on what the fit noticed
    schema_ : the columns and their types
    atoms_ : values with a probability of their own, such as the zero of an amount
    """

    outcome_: str
    atoms_: Annotated[Floats, Shape("atoms")]
    hurdle_: ClassBlend | None
    """Which of the atoms a row is on or, as the last class, none."""
    blend_: NumberBlend | None
    """The amount off the atoms. None if the target never varied."""

    def __init__(
        self,
        outcome: str = "auto",
        members: Any = None,
        time_limit: float | None = None,
        random_state: int | None = 0,
        n_jobs: int | None = -1,
    ) -> None:
        self.outcome = outcome
        self.members = members
        self.time_limit = time_limit
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(
        self, X: Table, y: Any, sample_weight: Any = None, groups: Any = None, time: Any = None
    ) -> Self:
        """Learn from a raw frame or an array, and one number for each row.

        Give `groups` if new rows will come from new groups, or `time` if they will come later.
        Rows are then held out in the same way.
        """
        data = self._dataset(X, y, sample_weight, groups=groups, time=time)
        numbers = numeric_target(data.target)
        outcome = number_outcome(self.outcome, numbers)
        self.outcome_ = outcome.name
        # Normal scores of the ranks, so that no extreme outcome rules a level's or a word's effect.
        evidence = ndtri((pd.DataFrame(numbers).rank().to_numpy() - 0.5) / len(numbers))
        training = self._prepare(data, numbers, evidence)
        held, guess = training.folds.held, _guess(training)
        self.atoms_, self.hurdle_, self.blend_ = outcome.atoms(numbers), None, None
        if np.ptp(numbers):
            specs, belief, alone = self._learn(training)
        else:
            self.notes_.append(CONSTANT_TARGET)
            self.atoms_, specs, belief, alone = numbers[:1].copy(), {}, guess, {}
        rows = replace(data, inputs=None, target=numbers).take(held)
        held_out = HeldOut.of(rows, belief, guess, training.folds.blocks)
        shares = self.blend_.weights if self.blend_ else np.zeros(0)
        self._summarise(
            held_out,
            training,
            specs,
            "CRPS",
            lambda each: each.crps(numbers[held]),
            shares,
            alone,
        )
        return self

    @property
    def members_(self) -> dict[str, Member]:
        return self.blend_.members if self.blend_ else {}

    def predict(self, X: Table) -> Floats:
        """The mean of each row's distribution."""
        return self._coded(X).by_blocks(lambda rows: self._distribution(rows).mean())

    def predict_dist(self, X: Table) -> Distribution:
        """One predictive distribution for each row, with its status."""
        coded = self._coded(X)
        blocks = row_blocks(len(coded), len(LEVELS), cells=2**21)
        belief = concatenate(self._distribution(coded[rows]) for rows in blocks)
        return belief.with_status(self._status(coded))

    def uncertainty(self, X: Table) -> pd.DataFrame:
        """Each row's standard deviation: `total`, whose square is `noise`² + `limited_data`².

        `limited_data` is what the members, their folds and their posteriors disagree about, and
        grows outside the training range. More rows like this one would shrink it; only better
        columns would shrink the noise.
        """
        coded = self._coded(X)
        total = coded.by_blocks(lambda rows: self._distribution(rows).std())
        share = coded.by_blocks(self.blend_.epistemic_share) if self.blend_ else 0.0
        parts = {"noise": total * np.sqrt(1 - share), "limited_data": total * np.sqrt(share)}
        return pd.DataFrame(parts | {"total": total}, index_of(X))

    def check_state(self) -> None:
        super().check_state()
        atoms = len(self.hurdle_.singletons) - 1 if self.hurdle_ else int(self.blend_ is None)
        if len(self.atoms_) != atoms:
            raise ValueError("each atom needs a probability")

    def _learn(self, training: TrainingSet) -> tuple[Specs, Distribution, dict[str, float]]:
        """Fit the blends. Returns what was tried, the held-out belief and each member's score."""
        y, held = training.target, training.folds.held
        free, chances = ~np.isin(y, self.atoms_), None
        specs = choose_members(self.members, training.coded, int(free.sum()), None)
        if len(self.atoms_):
            places = np.where(free, len(self.atoms_), np.searchsorted(self.atoms_, y))
            hurdle_specs = hurdle_members(
                self.members, training.coded, len(y), len(self.atoms_) + 1
            )
            self.hurdle_, chances, _ = learn_classes(
                hurdle_specs, replace(training.with_half_the_time(), target=places)
            )
        # A single member works in the target's own units, so that its rules or weights can be read.
        if len(specs) == 1:
            warp = Warp.of("none", self.outcome_, y[free])
        else:
            warp = Warp.choose(self.outcome_, training.coded[free], y[free])
        target = TargetTransform.of(self.outcome_, warp, y[free], training.weights[free])
        if (outliers := y[free & (target(y) != warp(y))]).size:
            self._warn(
                f"Outlying targets, clipped while fitting: {len(outliers):,}, such as "
                f"{outliers[0]:g}. Check that they are not errors."
            )
        amounts = replace(training, weights=training.weights * free)
        self.blend_, quantiles, means = learn_numbers(specs, amounts, target)
        alone = {}
        for name, mean in means.items():
            own = target.belief(member_quantiles(target, mean, y[held], amounts.weights[held]))
            scores = self._with_atoms(own, chances).crps(y[held])
            alone[name] = float(np.average(scores, weights=training.weights[held]))
        return specs, self._with_atoms(target.belief(quantiles), chances), alone

    def _distribution(self, coded: Coded) -> Distribution:
        if self.blend_ is None:
            return PointMass(np.full(len(coded), self.atoms_[0]))
        chances = self.hurdle_.probabilities(coded) if self.hurdle_ else None
        return self._with_atoms(self.blend_.belief(coded), chances)

    def _with_atoms(self, amount: Distribution, chances: Floats | None) -> Distribution:
        return (
            amount if chances is None else Mixture(chances, [*map(PointMass, self.atoms_), amount])
        )

    def _gains(self, uncertainty: pd.DataFrame) -> pd.Series:
        return np.log(uncertainty["total"] / uncertainty["noise"]).fillna(0)

    def _for_members(self) -> Callable[[Any], tuple[Any, Floats]]:
        return partial(_amounts_of, self.blend_.target if self.blend_ else np.positive, self.atoms_)


def _guess(training: TrainingSet) -> Distribution:
    """For each held row, the outcomes of the rows that its fold trained on."""
    values = np.empty((len(training.folds.held), len(LEVELS)))
    for train, test in training.folds.pairs:
        values[np.searchsorted(training.folds.held, test)] = np.quantile(
            training.target[train], LEVELS, weights=training.weights[train], method="inverted_cdf"
        )
    return QuantileTable(LEVELS, values)


def _amounts_of(target: Callable[[Floats], Floats], atoms: Floats, y: Any) -> tuple[Any, Floats]:
    numbers = numeric_target(np.asarray(y))
    return target(numbers), (~np.isin(numbers, atoms)).astype(float)
