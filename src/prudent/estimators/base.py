"""What `Regressor` and `Classifier` share: the steps before the members and after the blend."""

import copy
import time as clock
from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from functools import partial
from numbers import Integral, Real
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, TypeVar

import numpy as np
import pandas as pd

from prudent.blend.cases import counted_folds
from prudent.blend.copies import Copies
from prudent.blend.effort import checked_effort
from prudent.blend.encoders import checked_encoders, encoding_notes, fault_warnings, with_encoders
from prudent.blend.folds import Folds
from prudent.blend.levels import MAX_CLASSES, LevelEffects
from prudent.blend.members import Member, TrainingSet
from prudent.blend.monotone import checked_ways
from prudent.blend.self_training import MAX_UNLABELLED, Unlabelled
from prudent.blend.shared_error import SharedError
from prudent.blend.size import Size
from prudent.blend.summary import CrossFitted, HeldOut, Summary
from prudent.blend.units import find_units
from prudent.blend.unsampled import NEAR_COPIES, LongTable, without_held_out
from prudent.data import Dataset, Roles
from prudent.data.dataset import take
from prudent.diagnostics.background import Background
from prudent.diagnostics.fingerprints import Fingerprints
from prudent.diagnostics.hints import count_hints
from prudent.diagnostics.reference import Reference
from prudent.diagnostics.screening import identifiers, leaking_columns
from prudent.diagnostics.selection import LIKE_UNLABELLED, MAX_ROWS, Selection
from prudent.diagnostics.status import comparable, novelty_threshold, period_columns, with_margins
from prudent.diagnostics.unlabelled import checked_unlabelled, judge, overdue
from prudent.diagnostics.wording import Vocabulary
from prudent.distributions import Distribution
from prudent.distributions.flags import Flag, Reason
from prudent.errors import PrudentError, warn
from prudent.estimators.predictor import FitRecord, Predictor
from prudent.estimators.provenance import Provenance
from prudent.features.coded import Coded
from prudent.features.expansion import Expansion, Layout
from prudent.features.target_encoding import Supervision
from prudent.models.base import Model
from prudent.models.in_passes import FitsInPasses
from prudent.models.passes import Mapped, Passes, TrainingBatch
from prudent.models.unsupervised.novelty import NOVEL, Novelty
from prudent.models.wide.pairs import PairModel
from prudent.models.wide.scores import ScoreModel
from prudent.models.wide.screened import Screened
from prudent.notebook import Listing, format_cell
from prudent.numerics.arrays import Floats, Labels, Table, Unsaved, random_rows
from prudent.outcomes import NUMBERS, Classes, Outcome
from prudent.pretrained.encoder import Pretrained
from prudent.runtime.threads import within_n_jobs
from prudent.tables import Schema
from prudent.tables.origin import source_column
from prudent.tables.pictures import content_keys
from prudent.validation.estimates import mean_estimate
from prudent.validation.splits import time_ranks

T = TypeVar("T")
D = TypeVar("D", bound=Distribution)

_NOVELTY_ROWS, _MAX_CLOCKS = 5000, 3
# The rest of a time limit is for the tasks in flight and the calibration.
_MEMBERS_SHARE = 0.7


class Stack(Model, Predictor):
    """A subclass fits a blend, and writes `members_`, `uncertainty` and `_for_members`."""

    layout: ClassVar[Layout] = "codes"
    randomised: ClassVar[bool] = True
    relative_weights: ClassVar[bool] = True

    members: Any
    time_limit: float | None
    random_state: int | None
    n_jobs: int | None
    monotone: Any
    encoders: Any
    unlabelled: bool = False
    effort: str = "default"

    roles_: Roles
    summary_: Summary
    novelty_: Novelty
    novel_below_: float = NOVEL
    """The p-value at or below which a row is flagged as novel."""
    background_: Background | None = None
    reference_: Reference | None = None
    shared_error_: SharedError | None = None
    provenance_: Provenance | None = None
    fingerprints_: Fingerprints | None = None
    levels_: list[LevelEffects] | None = None
    vocabularies_: dict[str, Vocabulary] | None = None
    selection_: Selection | None = None
    """What tells the rows that had no target from the others, if they differed plainly."""
    held_out_: Annotated[HeldOut | None, Unsaved]
    _long_table: Annotated[LongTable | None, Unsaved] = None
    """Set by `fit_in_passes` while this is fitted to a sample of that table."""

    if TYPE_CHECKING:
        outcome_: str

    def record(self) -> FitRecord:
        schema = self.schema_
        return FitRecord(
            self.roles_,
            self._outcome,
            schema,
            columns=list(schema.names) if schema else None,
            notes=self.notes_,
            summary=self.summary_,
            held_out=self.held_out_,
            examples=self.examples_,
            background=self.background_,
            reference=self.reference_,
            shared_error=self.shared_error_,
            fingerprints=self.fingerprints_,
            levels=self.levels_ or [],
            provenance=self.provenance_,
        )

    @property
    def target_name_(self) -> str | None:
        return self.roles_.target

    @property
    def _outcome(self) -> Outcome:
        return Classes(self.classes_) if self.outcome_ == "class" else NUMBERS[self.outcome_]

    @property
    def members_(self) -> dict[str, Member]:
        """The members that the blend draws on, by name, each with its `models`."""
        raise NotImplementedError

    @property
    def readable_(self) -> Model | None:
        """The only member's model, if it is a single one: a tree with its rules, for instance."""
        models = [model for member in self.members_.values() for model in member.models]
        alone = len(models) == 1 and not isinstance(models[0], ScoreModel | PairModel | Screened)
        return copy.copy(models[0]) if alone and not self._is_reduced() else None

    def compare_unlabelled(self, labelled: Table, unlabelled: Table) -> None:
        """Warn if the rows without a target differ plainly, and from then on flag rows like them.

        `fit` does this with the rows whose target is missing.
        """
        unlabelled = overdue(labelled, unlabelled, self.roles_.time)
        samples = [take(X, random_rows(len(X), MAX_ROWS, 0)) for X in (labelled, unlabelled)]
        ours, theirs = map(self._coded, samples)
        self.selection_ = Selection.learn(ours, theirs, self._seed(), self.expansion_.routine)
        if self.unlabelled:
            return
        if self.selection_:
            self._warn(self.selection_.warning)
        self.notes_.append(
            "--unlabelled (unlabelled=True in Python) learns from rows with no target too, "
            "if they are like the others."
        )

    @within_n_jobs
    def absorb(self, passes: Passes, *, unit_weight: float = 1.0) -> list[str]:
        """Refit on all the rows of `passes` each member that can learn in passes; name those.

        This follows a fit to a sample of the same rows, on which the blend still rests.
        `unit_weight` is the weight of an average case.
        """
        if self._is_reduced():
            return []
        able = {
            name: member.models[0]
            for name, member in self.members_.items()
            if isinstance(member.models[0], FitsInPasses) and self.summary_.weights[name]
        }
        # The fitted members would only burden each batch's trip to a worker.
        translate = self._for_members()
        for model in able.values():
            model.fit_passes(
                Mapped(passes, partial(_encoded, self.encoder_, translate, unit_weight))
            )
        return list(able)

    def _heading(self) -> str:
        target = self.roles_.target
        return f"{self!r}, fitted to predict {target}." if target else super()._heading()

    def _findings(self) -> Iterator[str | Listing]:
        summary = self.summary_
        yield (
            f"It was fitted on {summary.rows:,} rows. Its held-out {summary.metric} is "
            f"{format_cell(summary.score)}, against {format_cell(summary.guess_score)} for "
            "guessing."
        )
        members = (
            {"member": name, "weight": weight, summary.metric: summary.member_scores.get(name)}
            for name, weight in sorted(summary.weights.items(), key=lambda pair: -pair[1])
        )
        yield Listing.of("Members", members, bars="weight")
        yield from super()._findings()

    def _is_reduced(self) -> bool:
        """Whether the members learnt from other rows or targets than those that were given."""
        raise NotImplementedError

    def _for_members(self) -> Callable[[Any], tuple[Any, Floats]]:
        """A picklable function from outcomes to the members' target and which rows count."""
        raise NotImplementedError

    def _cases(self, X: Table, y: Any, sample_weight: Any, **roles: Any) -> Dataset:
        """The rows to learn from, with a warning if they look counted and nobody said so."""
        data = self._dataset(X, y, sample_weight, **roles)
        self.roles_, self.provenance_ = self._roles(data, X, sample_weight, roles), None
        if self.unlabelled:
            self.notes_ = []  # Such rows are not left out after all.
        if data.counts is None and isinstance(data.inputs, pd.DataFrame):
            weights = sample_weight if isinstance(sample_weight, pd.Series) else None
            for hint in count_hints(data.inputs, pd.Series(data.target), weights):
                self._warn(hint)
        return data

    def _roles(self, data: Dataset, X: Table, weights: Any, given: dict[str, Any]) -> Roles:
        """The columns from which `fit`'s arguments came."""
        return Roles(
            data.name,
            weight=source_column(weights, X),
            group=source_column(given.get("groups"), X),
            time=source_column(given.get("time"), X),
            count=source_column(given.get("counts"), X),
            propensity=source_column(given.get("propensity"), X),
        )

    def _prepare(
        self, data: Dataset, target: Any, evidence: Floats, hidden: Collection[str] = ()
    ) -> TrainingSet:
        """Screen the columns, split the rows and encode.

        `evidence` is for target encoding, and the `hidden` columns are no evidence.
        """
        deadline, seed, effort = self._deadline(), self._seed(), checked_effort(self.effort)
        # Weights say how much rows count against each other; how much is known, the folds say.
        weights = data.weights / data.weights.mean()
        weights *= 1 if data.counts is None else data.counts.mean()
        labels = self.classes_ if _is_classes(target) else None
        self.encoder_ = self.examples_ = unsampled = None
        if isinstance(coded := data.inputs, Coded):
            checked_encoders(self.encoders, [])
            self._check_size(coded)
            folds = self._split(
                data, dict(zip(coded.names, coded.values.T, strict=True)), target, seed
            )
            self.n_features_in_ = len(coded.names)
        else:
            schema, pretrained = self._typed(data, target, hidden)
            schema, columns = self._screened(data, schema, target)
            folds = self._split(data, columns, target, seed)
            del columns
            supervision = Supervision(evidence, weights, folds.encoding)
            if (long := self._long_table) and not long.obstacle:
                folds = folds.one_set()
                supervision = without_held_out(supervision, folds)
            coded = self._learn_frame(data.inputs, schema, supervision, pretrained)
            self._check_size(coded)
            if long and not long.obstacle and self.encoder_:
                unsampled = long.unsampled(data, self.encoder_, folds, weights, labels)
            for warning in fault_warnings(coded, data.inputs):
                self._warn(warning)
        ways = checked_ways(self.monotone, coded, self.encoder_ and self.encoder_.schema, labels)
        self._warn_of_leaks(coded[_once(data)], target[_once(data)])
        training = TrainingSet(coded, target, weights, folds, seed, self.n_jobs, deadline, ways)
        self._learn_ordinary_rows(data, training)
        unlabelled = self._unlabelled_rows(data, training)
        self.levels_ = _level_effects(data, training, evidence)
        return replace(training, unlabelled=unlabelled, unsampled=unsampled, effort=effort)

    def _check_size(self, coded: Coded) -> None:
        # Members that were named have limits of their own.
        if self.members is None:
            Size.of(coded).check()

    def _typed(
        self, data: Dataset, target: Any, hidden: Collection[str]
    ) -> tuple[Schema, dict[str, Pretrained]]:
        """The types of the columns that are not hidden, and any pretrained encoders of them."""
        visible = data.inputs.drop(columns=list(hidden)) if hidden else data.inputs
        schema, pretrained = with_encoders(self.encoders, visible.iloc[_once(data)])
        kinds = len(self.classes_) if _is_classes(target) else 1
        self.notes_ += encoding_notes(schema, pretrained, len(target) / kinds)
        return schema, pretrained

    def _split(self, data: Dataset, columns: dict[str, Labels], target: Any, seed: int) -> Folds:
        """The folds, which keep the copies of one case together."""
        groups, time = data.groups, data.time
        copies = Copies()
        if groups is None and time is None:
            copies = Copies.find(list(columns.values()), target, seed)
        if groups is None and (units := find_units(columns, target)):
            copies = units if units.cases < copies.cases else copies
        self.notes_ += [copies.note] if copies.note else []
        if copies.note and self._long_table:
            self._long_table.obstacle = NEAR_COPIES
        if data.folds is not None and copies.groups is None:
            return counted_folds(data.folds)
        strata: Any = target if _is_classes(target) else data.censored
        return Folds.make(len(target), strata, groups, time, copies.groups, seed, copies.name)

    def _warn_of_leaks(self, coded: Coded, target: Any) -> None:
        for name in leaking_columns(coded, target, classes=_is_classes(target)):
            self._warn(
                f"Column {name!r} alone almost determines the target. If it is not known when "
                "deciding, leave it out, or every score here is too good."
            )

    def _learn_ordinary_rows(self, data: Dataset, training: TrainingSet) -> None:
        """What a new row is compared with: ranges and densities for its status, and a sample."""
        coded, target, seed = training.coded, training.target, training.seed
        expansion = Expansion.learn(coded, training.weights, self.layout)
        clocks = self._clocks(data, coded)
        self.expansion_ = with_margins(expansion, coded, training.folds, clocks)
        rows = random_rows(len(target), _NOVELTY_ROWS, seed)
        sample = comparable(self.expansion_, coded[rows])
        labels = target[rows] if _is_classes(target) else None
        self.novelty_ = Novelty(random_state=seed).fit(sample, labels)
        self.novel_below_ = NOVEL
        if clocks:
            self.novel_below_ = novelty_threshold(sample, labels, clocks[0][rows], seed)
        self.vocabularies_ = {name: Vocabulary.learn(each) for name, each in coded.texts.items()}
        self.background_ = Background.learn(
            data.inputs, self.schema_, target, training.weights, seed
        )

    def _clocks(self, data: Dataset, coded: Coded) -> list[Floats]:
        """What orders the rows in time: the time that was given, or else dates, or else periods."""
        if data.time is not None:
            return [time_ranks(data.time).astype(float)]
        columns = self.encoder_.schema.columns if self.encoder_ else ()
        dates = [column.name for column in columns if column.kind == "date"]
        clocks = [coded.values[:, coded.names.index(name)] for name in dates]
        return (clocks or period_columns(coded, data.groups))[:_MAX_CLOCKS]

    def _unlabelled_rows(self, data: Dataset, training: TrainingSet) -> Unlabelled | None:
        """Compare any rows that have no target with the others; give them if they are to teach."""
        self.selection_, seed = None, training.seed
        if (others := data.unlabelled_inputs) is None:
            if self.unlabelled:
                self.notes_.append("Every row has a target, so none is unlabelled.")
            return None
        self.compare_unlabelled(data.inputs, others)
        if not self.unlabelled:
            return None
        others = self._coded(take(others, random_rows(len(others), MAX_UNLABELLED, seed)))
        return checked_unlabelled(training.coded, others, self.selection_, seed)

    def _with_unlabelled(
        self, learn: Callable[[TrainingSet], tuple[T, CrossFitted]], training: TrainingSet
    ) -> tuple[T, CrossFitted]:
        """What `learn` gives with any unlabelled rows if they help, and else without them."""
        if training.unlabelled is None:
            return learn(training)
        plain = learn(replace(training.with_half_the_time(), unlabelled=None))
        taught, folds = learn(training), training.folds
        rows, weights = len(training.unlabelled.coded), training.weights[folds.held]
        used, note = judge(taught[1], plain[1], rows, weights, folds.blocks)
        self.notes_.append(note)
        return taught if used else plain

    def _screened(
        self, data: Dataset, schema: Schema, target: Any
    ) -> tuple[Schema, dict[str, Labels]]:
        """The schema without identifiers, and its columns."""
        arrays, rows = schema.arrays(data.inputs), _once(data)
        # One picture under two names is still one case.
        arrays |= {c.name: content_keys(arrays[c.name]) for c in schema.columns if c.picture}
        some = {name: values[rows] for name, values in arrays.items()}
        aside = identifiers(schema, some, take(data.time, rows), target[rows], self.monotone)
        self.notes_ += [
            f"Set aside column {name!r}: it has a different value in each row, like an identifier."
            for name in aside
        ]
        kept = [name for name in schema.names if name not in aside]
        return schema.select(kept) if aside else schema, {name: arrays[name] for name in kept}

    def _deadline(self) -> float:
        if self.time_limit is None:
            return np.inf
        if not (isinstance(self.time_limit, Real) and float(self.time_limit) > 0):
            raise PrudentError(
                f"time_limit is a number of seconds above 0, not {self.time_limit!r}."
            )
        return clock.time() + _MEMBERS_SHARE * float(self.time_limit)

    def _seed(self) -> int:
        if self.random_state is None:
            return int(np.random.default_rng().integers(2**31))
        if not (isinstance(self.random_state, Integral) and int(self.random_state) >= 0):
            raise PrudentError(f"The seed is a whole number from 0, not {self.random_state!r}.")
        return int(self.random_state)

    def _warn(self, message: str) -> None:
        self.notes_.append(message)
        warn(message)

    def _summarise(
        self, data: Dataset, training: TrainingSet, found: CrossFitted, metric: str, weights: Floats
    ) -> None:
        held, blocks = training.folds.held, training.folds.blocks
        own, guess = found.score(found.belief), found.score(found.guess)
        counted = training.weights[held]
        shares = dict(zip(self.members_, (weights / (weights.sum() or 1)).tolist(), strict=True))
        rows = replace(data, inputs=None).take(held)
        held_out = HeldOut.of(rows, found.belief, found.guess, blocks)
        self.held_out_ = replace(held_out, full_blend=found.full_blend)
        self.summary_ = Summary(
            rows=round(training.weights.sum()),
            metric=metric,
            score=float(np.average(own, weights=counted)),
            guess_score=float(np.average(guess, weights=counted)),
            standard_error=mean_estimate(guess - own, counted, blocks).standard_error,
            split=training.folds.description,
            weights={name: shares.get(name, 0.0) for name in found.member_scores},
            member_scores=found.member_scores,
        )
        share_held = len(held) / len(data)
        self.shared_error_ = SharedError.learn(training.coded[held], self.held_out_, share_held)
        self.reference_ = Reference.of_fit(self.schema_, data, self.held_out_)
        schema = self.encoder_.schema if self.encoder_ else None
        self.fingerprints_ = Fingerprints.learn(schema, data.take(_once(data)))
        keeping = [name for name, each in self.members_.items() if each.models[0].keeps_rows()]
        if keeping:
            self.notes_.append(
                f"A saved model holds training rows, as numbers, for these members: "
                f"{', '.join(keeping)}. To keep none, name the others with --model (members= in "
                "Python)."
            )
        late = [name for name in found.tried if name not in found.member_scores]
        if late and clock.time() > training.deadline:
            self.notes_.append(f"The time limit left out: {', '.join(late)}.")

    def _flagged(self, belief: D, coded: Coded) -> D:
        """The belief about these rows, with their flags and status."""
        return belief.with_reasons(self._reasons(coded))

    def _reasons(self, coded: Coded) -> Iterator[Reason]:
        yield from self.expansion_.reasons(coded)
        for name, vocabulary in (self.vocabularies_ or {}).items():
            yield from vocabulary.reasons(name, coded.texts[name])
        for name, faults in coded.faults.items():
            for fault in sorted(set(faults) - {""}):
                yield Reason(Flag.UNUSABLE_PICTURE, faults == fault, f"{fault} in {name}")
        novel = self.novelty_.p_value(comparable(self.expansion_, coded)) <= self.novel_below_
        yield Reason(Flag.NOVEL_ROW, novel, "novel row")
        if self.selection_:
            alike = self.selection_.resembles_unlabelled(coded)
            yield Reason(Flag.LIKE_UNLABELLED, alike, LIKE_UNLABELLED)


def index_of(X: Table) -> pd.Index | None:
    return X.index if isinstance(X, pd.DataFrame) else None


def _level_effects(data: Dataset, training: TrainingSet, evidence: Floats) -> list[LevelEffects]:
    """Of the target itself, or its rate. If rows are censored, of their residuals in `evidence`."""
    target, weights, events = training.target, training.weights, _is_classes(training.target)
    if data.exposure is not None:
        target, weights = target / data.exposure, weights * data.exposure / data.exposure.mean()
    if not events:
        outputs = target[:, None] if data.censored is None else evidence[:, :1]
    elif 2 <= (classes := target.max() + 1) <= MAX_CLASSES:
        outputs = (target[:, None] == np.arange(int(classes == 2), classes)).astype(float)
    else:
        return []
    found = LevelEffects.learn_all(training.coded, outputs, weights, events=events)
    return [replace(each, residuals=data.censored is not None) for each in found]


def _is_classes(target: Labels) -> bool:
    return target.dtype.kind == "i"


def _once(data: Dataset) -> Any:
    """One part of each counted row. The others would hide that a column differs in every row."""
    return slice(None) if data.counts is None else np.unique(data.rows, True)[1]


def _encoded(
    encoder: Any, translate: Callable[..., Any], unit: float, X: Table, y: Any, weights: Any
) -> TrainingBatch:
    coded = encoder.encode(X) if encoder else Coded.of_numbers(np.asarray(X, dtype=float))
    target, counted = translate(y)
    return coded, target, counted * (1.0 if weights is None else np.asarray(weights) / unit)
