"""What the three estimators share: roles, the steps round a reduction, and uncertainty."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from prudent.blend.cases import divide_counts
from prudent.blend.joint import JointPrediction, Sharing
from prudent.blend.levels import new_level_information, new_level_share
from prudent.blend.members import Member, TrainingSet
from prudent.blend.monotone import cost_note
from prudent.blend.shared_error import SharedError
from prudent.blend.summary import CrossFitted
from prudent.data import Dataset, Roles
from prudent.data.targets import is_duration, numeric_target
from prudent.decisions.joint.prediction import Joint
from prudent.diagnostics.active_learning import varied_order
from prudent.diagnostics.hints import accrual_hints, censoring_hints, ordered_hints
from prudent.distributions import Categorical, Distribution
from prudent.distributions.flags import Flag
from prudent.distributions.lifetime import Lifetime
from prudent.estimators.base import Stack, index_of
from prudent.estimators.predictor import FitRecord, Hindcast
from prudent.features.coded import Coded
from prudent.numerics.arrays import Floats, Table
from prudent.outcomes import NUMBERS, Classes, Number
from prudent.prediction import Prediction
from prudent.reductions import observed, rows
from prudent.reductions.base import OutcomeModel, Reduction
from prudent.reductions.lifetimes import leaks
from prudent.reductions.lifetimes.causes import CauseBlend, lumped_endings
from prudent.reductions.lifetimes.landmarks import at_landmarks
from prudent.reductions.lifetimes.mixture import LifetimeBlend
from prudent.reductions.targets import Target, joined, learn_targets
from prudent.refusals import refuse
from prudent.runtime.threads import within_n_jobs
from prudent.tables import Column, Schema
from prudent.tables.frames import as_frame, match_column
from prudent.tables.origin import source_column

Learnt = TypeVar("Learnt")


class ReducedModel(Stack):
    """A subclass chooses a reduction in `fit`, and gives what it learnt as `_outcome_model`."""

    final_ages_: bool = False
    """Whether `survived` was recorded at each training row's end, and not at its entry."""

    others_: list[Target] | None = None
    """The targets after the first."""

    def record(self) -> FitRecord:
        others = {each.name: each.outcome for each in self.others_ or ()}
        if self._causes:
            others = {self._cause_name: Classes(self._causes.shares.labels)}
        return replace(
            super().record(),
            last_observed=self.last_observed_,
            final_ages=self.final_ages_,
            others=others,
            other_errors={each.name: each.shared_error for each in self.others_ or ()},
        )

    @property
    def members_(self) -> dict[str, Member]:
        return self._outcome_model.members

    @property
    def schema_(self) -> Schema | None:
        schema = super().schema_
        if schema is None or self.roles_.given is None:
            return schema
        return Schema((*schema.columns, Column(self.roles_.given[1], "number")))

    @property
    def last_observed_(self) -> float | None:
        return self._lifetimes.last_seen if self._lifetimes else None

    @within_n_jobs
    def uncertainty(self, X: Table) -> pd.DataFrame:
        """Each row's `total` uncertainty, with the parts from `noise` and from `limited_data`.

        For a number they are standard deviations, whose squares add up. For classes they are
        entropies in nats, which add up. With actions, each is an average over the actions.

        `limited_data` is what the members, their folds and their posteriors disagree about, and
        grows outside the training range. More rows like this one would shrink it; only better
        columns would shrink the noise.
        """
        parts = self._uncertainty(X, self._coded(X))
        return np.sqrt(parts) if self._outcome.labels is None else parts

    @within_n_jobs
    def doubt(self, X: Table) -> Floats:
        """What comes from limited data: a variance for a number, and nats for classes."""
        return self._uncertainty(X, self._coded(X))["limited_data"].to_numpy()

    @within_n_jobs
    def rank_for_labelling(self, X: Table) -> pd.Series:
        """The rows, by index, from the one whose label would teach most, with that gain in nats.

        A row's gain allows for the labels of the rows above it, so the first few are varied.
        """
        parts = self._uncertainty(X, coded := self._coded(X))
        gains = parts["limited_data"]
        if self._outcome.labels is None:
            gains = np.log(parts["total"] / parts["noise"]).fillna(0) / 2
        order, left = varied_order(coded, gains.to_numpy())
        return pd.Series(left, gains.index[order], name="information")

    def as_observed(self, data: Dataset) -> Dataset:
        return rows.fresh_rows(self.roles_, self._outcome, data)

    def hindcast(self, data: Dataset) -> Hindcast:
        prediction, rows = self.prediction(data.inputs), data.inputs
        if not isinstance(prediction, Joint):
            return Hindcast(prediction)
        if data.censored is not None and (name := match_column(self._cause_name, rows.columns)):
            rows = rows[[name]].astype(object).mask(data.censored[:, None])
        return Hindcast(prediction.with_seen(data.target, rows))

    def like_reference(self, frame: pd.DataFrame) -> pd.DataFrame:
        """The new rows that `reference_` stands for: those with an exposure, or still running."""
        formula = self.roles_.censored if self.final_ages_ else None
        return observed.live_rows(frame, self.roles_.exposure, formula)

    @property
    def _outcome_model(self) -> OutcomeModel:
        raise NotImplementedError

    @property
    def _causes(self) -> CauseBlend | None:
        model = self._outcome_model
        return model if isinstance(model, CauseBlend) and not self.roles_.action else None

    @property
    def _cause_name(self) -> str:
        return self.roles_.cause or "cause"

    @property
    def _lifetimes(self) -> LifetimeBlend | None:
        model = self._outcome_model
        model = model.lifetimes if isinstance(model, CauseBlend) else model
        return model if isinstance(model, LifetimeBlend) else None

    def _read(self, X: Table, y: Any, named: Roles, given: dict[str, Any]) -> tuple[Dataset, Any]:
        """The rows to learn from, and `y` as it was given or named. This sets `roles_`.

        `named` has the roles that the constructor names, and `given` the other arguments of `fit`.
        """
        formula = given.get("censored") if isinstance(given.get("censored"), str) else None
        table = X
        X, y, given = named.take_named(X, y, given)
        data = self._cases(X, y, **given)
        self.roles_ = replace(
            self.roles_,
            survived=named.survived,
            exposure=named.exposure,
            action=named.action,
            censored=formula,
            cause=None if data.causes is None else source_column(given["causes"], X),
            others=() if data.others is None else tuple(data.others.columns),
        )
        refuse(
            targets=data.others is not None,
            censored=data.censored is not None or bool(named.survived),
        )
        if formula and data.causes is None:
            self.notes_ += lumped_endings(as_frame(table), formula)
        if is_duration(y):
            self.notes_.append("The target is a duration, and is counted in days.")
        return data, y

    def _number_rows(self, data: Dataset, asked: str) -> tuple[Dataset, Number, list[str]]:
        """For a number: the rows to learn from, its kind, and the columns that do not predict."""
        data, roles = replace(data, target=numeric_target(data.target)), self.roles_
        outcome, lasts = rows.checked_outcome(asked, roles, data), rows.is_lifetime(roles, data)
        refuse(unlabelled=self.unlabelled, censored=lasts)
        hidden = [roles.given[1]] if roles.given else []
        if not (lasts or hidden) and asked == "auto" and not outcome.whole:
            self.notes_ += ordered_hints(data.target)
        data, notes = rows.training_rows(roles, outcome, data, self._seed())
        self.notes_ += notes
        if isinstance(data.inputs, pd.DataFrame):
            visible = replace(data, inputs=data.inputs.drop(columns=hidden))
            if data.censored is not None and data.censored.any():
                hidden += self._censoring_leaks(visible, outcome)
            elif not (lasts or hidden):
                for hint in censoring_hints(visible.inputs, data.target, data.name or "y"):
                    self._warn(hint)
        return divide_counts(data, self._seed()), outcome, hidden

    def _censoring_leaks(self, data: Dataset, outcome: Number) -> list[str]:
        """The columns to set aside, with a note or a warning on each that tells of censoring."""
        roles, flags = self.roles_, leaks.censoring_flags(data)
        capped = rows.is_capped(roles, outcome)
        if capped and flags and leaks.limits_are_out_of_reach(data):
            for name in flags:
                self._warn(
                    f"Column {name!r} alone tells which rows are censored. It is kept, as the "
                    "other rows stop well short of their limits. If it is not known when "
                    "deciding, leave it out."
                )
            flags = []
        aside = list(dict.fromkeys([*flags, *leaks.one_sided_columns(data)]))
        self.notes_ += [
            f"Set aside column {name!r}: it gives away which rows are censored." for name in aside
        ]
        if not capped and data.censored is not None:
            for hint in accrual_hints(data.inputs.drop(columns=aside), data.target, data.censored):
                self._warn(hint)
        return aside

    def _reduce(
        self, reduction: Reduction[Learnt], training: TrainingSet, data: Dataset, metric: str
    ) -> tuple[Learnt, CrossFitted]:
        """What the reduction learns, with a note on what any constraints cost."""
        learn = partial(reduction.learn, data=data)
        training = training if data.others is None else training.with_half_the_time()
        model, found = self._with_unlabelled(learn, training.constrained())
        if training.monotone:
            free, folds = learn(training.unconstrained())[1], training.folds
            held = training.weights[folds.held], folds.blocks
            self.notes_.append(cost_note(training.monotone, found, free, metric, *held))
        return model, found

    def _conclude(
        self,
        data: Dataset,
        training: TrainingSet,
        found: CrossFitted,
        metric: str,
        actions: Sequence[object] = (),
    ) -> None:
        """Record the held-out rows and what they show."""
        survived = self.roles_.survived
        self.final_ages_ = survived is not None and data.entry is None
        self._summarise(data, training, found, metric, self._outcome_model.weights)
        if actions and self.held_out_:
            log = self.held_out_.with_log(list(actions), found, training.folds, slice(None))
            coded = training.coded[training.folds.held]
            self.held_out_ = log
            self.shared_error_ = SharedError.learn(coded, log, len(coded) / len(data))
        if survived is not None and self.final_ages_:
            self.held_out_, self.reference_ = at_landmarks(
                survived, self.schema_, list(actions), data, training, found
            )
        self.others_, held = None, training.folds.held
        assert self.held_out_
        if data.others is not None:
            self.others_, joint, notes = learn_targets(self.members, training, data, found.belief)
            self.held_out_ = replace(self.held_out_, response=joint)
            self.notes_ += notes
        elif self._causes:
            known = self._cause_name, data.take(held), training.coded[held]
            self.held_out_ = replace(
                self.held_out_, response=self._causes.held_out(self.held_out_, *known)
            )

    def _note_lifetimes(self, data: Dataset, outcome: str, asked: str) -> None:
        if self._lifetimes:
            self.notes_ += rows.lifetime_notes(
                self.roles_, NUMBERS[outcome], self._lifetimes, data, detected=asked == "auto"
            )

    def _given(self, X: Table) -> Floats | None:
        return observed.given_values(X, *self.roles_.given) if self.roles_.given else None

    def _with_status(
        self, belief: Distribution, coded: Coded, given: Floats | None
    ) -> Distribution:
        belief = self._flagged(belief, coded)
        if isinstance(belief, Lifetime) and rows.is_capped(self.roles_, self._outcome):
            words = "likely to pass any outcome seen for rows like it"
            belief = belief.with_flag(Flag.BEYOND_OBSERVED, belief.tail_probability() > 0.5, words)
        if given is None:
            return belief
        words = f"{self.roles_.survived} is missing, so taken as 0"
        return belief.with_flag(Flag.ASSUMED_ENTRY, np.isnan(given), words)

    def _joined(self, marginals: dict[Any, Distribution], X: Table, coded: Coded) -> Prediction:
        """The marginals, with the errors that their rows share, and any other targets."""
        prediction = Prediction(marginals)
        if self.shared_error_ is not None:
            sharing = Sharing(self.shared_error_, self.levels_ or [], self.roles_.group, X, coded)
            prediction = JointPrediction.joining(marginals, sharing)
        if self._causes:
            return self._causes.joined(prediction, self._cause_name, coded)
        if self.others_:
            return joined(prediction, self.roles_.target or "y", self.others_, coded)
        return prediction

    def _model_inputs(self, coded: Coded) -> list[Coded]:
        """The rows as the outcome's model takes them: once, or once for each action."""
        return [coded]

    def _uncertainty(self, X: Table, coded: Coded) -> pd.DataFrame:
        """As `uncertainty`, with variances for a number."""

        def parts(block: Coded, given: Floats | None) -> Floats:
            belief = self._outcome_model.belief(block, given)
            share = self._outcome_model.epistemic_share(block, given)
            if isinstance(belief, Categorical):
                total = belief.entropy()
                new = new_level_information(self.levels_ or [], block, belief.probabilities)
                limited = np.minimum(total * share + new, total)
            else:
                total = belief.var()
                limited = total * (
                    1 - (1 - share) * (1 - new_level_share(self.levels_ or [], block))
                )
            return np.column_stack([total - limited, limited, total])

        each = [inputs.by_blocks(parts, self._given(X)) for inputs in self._model_inputs(coded)]
        return pd.DataFrame(np.mean(each, axis=0), index_of(X), ["noise", "limited_data", "total"])
