"""The default model of a class."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import entr

from prudent.blend.cases import divide_counts
from prudent.blend.choosing import choose_members
from prudent.blend.class_blend import ClassBlend, baseline_probabilities, learn_classes
from prudent.blend.defaults import CLASSES_IN_EVIDENCE
from prudent.blend.members import Member, TrainingSet
from prudent.blend.monotone import obeying
from prudent.blend.summary import CrossFitted
from prudent.distributions import Categorical
from prudent.estimators.base import Stack, index_of
from prudent.models.base import ClassifierModel, Model
from prudent.numerics.arrays import Floats, Ints, Labels, Table
from prudent.outcomes.classes import class_ranks, stated_order
from prudent.prediction import Prediction
from prudent.reductions.ordinal.classes import OrdinalBlend, learn_ordinal
from prudent.runtime.threads import one_blas_thread, within_n_jobs
from prudent.tables.labels import match_labels

_NAMED = 5


class Classifier(ClassifierModel, Stack):
    """Calibrated class probabilities from a pool of models, with no tuning.

    Parameters
    ----------
    members : list, optional
        Names such as "linear", "forest" or "tree", or estimators: prudent's, or any with
        `predict_proba`. By default, those that can pay at the table's size.
    time_limit : float, optional
        Seconds. Members stop early or are left out to meet it; the first is always fitted.
    random_state : int
    n_jobs : int
        Threads, or -1 for all cores. It does not change the result.
    order : list, optional
        The classes from lowest to highest, so that neighbours share strength. An ordered pandas
        Categorical says the same. `classes_` stays sorted.
    monotone : dict, optional
        With two classes: for each column, the class that a higher value can only make likelier.
    encoders : dict, optional
        For each column of text or of pictures' paths, a pretrained encoder: "auto", a name on the
        Hugging Face hub, or a folder. It needs the `pretrained` extra.
    unlabelled : bool
        Whether rows with no target teach too, as far as held-out labelled rows show that they help.

    Attributes
    ----------
    classes_, base_rate_ : the labels, and their shares of the training rows
    summary_ : held-out scores, and each member's weight
    notes_ : sentences on what the fit noticed
    schema_ : the columns and their types
    """

    blend_: ClassBlend | OrdinalBlend

    def __init__(
        self,
        members: Any = None,
        time_limit: float | None = None,
        random_state: int | None = 0,
        n_jobs: int | None = -1,
        *,
        order: Sequence[Any] | None = None,
        monotone: Any = None,
        encoders: Any = None,
        unlabelled: bool = False,
    ) -> None:
        self.members = members
        self.time_limit = time_limit
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.order = order
        self.monotone = monotone
        self.encoders = encoders
        self.unlabelled = unlabelled

    @within_n_jobs
    @one_blas_thread()
    def fit(
        self,
        X: Table,
        y: Any,
        sample_weight: Any = None,
        groups: Any = None,
        time: Any = None,
        *,
        counts: Any = None,
    ) -> Self:
        """Learn from a raw frame or an array, and one label for each row.

        Give `groups` if new rows will come from new groups, or `time` if they will come later.
        Rows are then held out in the same way. With `counts`, each row stands for so many cases.
        """
        data = self._cases(X, y, sample_weight, groups=groups, time=time, counts=counts)
        data = divide_counts(data, self._seed())
        codes = self._learn_classes(data.target, data.weights)
        classes = len(self.classes_)
        ranks = class_ranks(self.classes_, stated_order(y) if self.order is None else self.order)
        common = np.argsort(-self.base_rate_, kind="stable")[:CLASSES_IN_EVIDENCE]
        evidence = (codes[:, None] == common[classes == 2 :]).astype(float)
        training = self._prepare(data, codes, evidence)
        # Two classes need no order, and more cannot be monotone.
        ranks = None if training.monotone else ranks
        learn = partial(self._learn, ranks=ranks)
        self.blend_, found = self._with_unlabelled(learn, training.constrained())
        if training.monotone:
            free = learn(training.unconstrained())[1]
            self._note_cost(training, found, free, "log loss")
        if ranks is not None:
            named = _named(self.classes_[ranks.argsort()])
            self.notes_.append(f"The classes are in order: {named}.")
        elif self._nominal.singletons.any():
            named = _named(self.classes_[self._nominal.singletons])
            self.notes_.append(f"A class with a single row is always given its base rate: {named}.")
        blend = self.blend_
        shares = blend.weights if isinstance(blend, OrdinalBlend) else blend.pool.weights
        self._summarise(data, training, found, "log loss", shares)
        return self

    @property
    def members_(self) -> dict[str, Member]:
        return self.blend_.members

    @property
    def readable_(self) -> Model | None:
        model = super().readable_
        if isinstance(model, ClassifierModel):
            model.classes_ = self.classes_[model.classes_]
        return model

    @within_n_jobs
    def predict_proba(self, X: Table) -> Floats:
        """Probabilities (rows, classes), in the order of `classes_`."""
        coded = self._coded(X)
        return coded.by_blocks(self.blend_.probabilities)

    @within_n_jobs
    def predict_dist(self, X: Table) -> Categorical:
        """One labelled distribution for each row, with its status."""
        coded = self._coded(X)
        return self._labelled(self.predict_proba(coded)).with_status(self._status(coded))

    def prediction(self, X: Table) -> Prediction:
        return Prediction.of(self.predict_dist(X))

    @within_n_jobs
    def uncertainty(self, X: Table) -> pd.DataFrame:
        """Each row's entropy in nats: `total`, the sum of `noise` and `limited_data`.

        `limited_data` is what the members, their folds and their posteriors disagree about. More
        rows like this one would shrink it; only better columns would shrink the noise.
        """
        coded = self._coded(X)
        total = entr(self.predict_proba(coded)).sum(axis=1)
        limited = np.minimum(coded.by_blocks(self.blend_.doubt), total)
        parts = {"noise": total - limited, "limited_data": limited, "total": total}
        return pd.DataFrame(parts, index_of(X))

    def doubt(self, X: Table) -> Floats:
        """The `limited_data` of `uncertainty`, in nats."""
        return self.uncertainty(X)["limited_data"].to_numpy()

    def check_state(self) -> None:
        super().check_state()
        known = np.arange(len(self.classes_))
        nominal = self._nominal
        models = [model for member in nominal.members.values() for model in member.models]
        if len(nominal.singletons) != len(known) or not all(
            isinstance(model, ClassifierModel) and np.isin(model.classes_, known).all()
            for model in models
        ):
            raise ValueError("the members do not match the classes")

    def _learn(
        self, training: TrainingSet, ranks: Ints | None
    ) -> tuple[ClassBlend | OrdinalBlend, CrossFitted]:
        codes, held = training.target, training.folds.held
        blend: ClassBlend | OrdinalBlend
        if ranks is None:
            specs = choose_members(self.members, training.coded, len(codes), len(self.classes_))
            specs = obeying(specs, training.monotone, classes=True)
            blend, cross_fitted, predictions = learn_classes(specs, training)
            tried, nominal = list(specs), blend
        else:
            blend, cross_fitted, predictions, tried = learn_ordinal(
                training, ranks, classifiers=self.members
            )
            nominal = blend.nominal

        def losses(probabilities: Floats) -> Floats:
            return -np.log(np.maximum(probabilities[np.arange(len(held)), codes[held]], 1e-15))

        alone = {
            name: float(np.average(losses(each), weights=training.weights[held]))
            for name, each in predictions.items()
        }
        belief, guess = map(
            self._labelled, (cross_fitted, baseline_probabilities(nominal, training))
        )
        return blend, CrossFitted(
            belief, guess, lambda each: losses(each.probabilities), alone, tried
        )

    def _labelled(self, probabilities: Floats) -> Categorical:
        return Categorical(probabilities, self.classes_, self.base_rate_)

    def _is_reduced(self) -> bool:
        return isinstance(self.blend_, OrdinalBlend)

    def _for_members(self) -> Callable[[Any], tuple[Any, Floats]]:
        return partial(_codes_of, self.classes_, self._nominal.singletons)

    @property
    def _nominal(self) -> ClassBlend:
        return self.blend_.nominal if isinstance(self.blend_, OrdinalBlend) else self.blend_


def _named(labels: Labels) -> str:
    more = f" and {len(labels) - _NAMED} more" * (len(labels) > _NAMED)
    return ", ".join(map(repr, labels[:_NAMED].tolist())) + more


def _codes_of(classes: Labels, singletons: Any, y: Any) -> tuple[Any, Floats]:
    codes = match_labels(y, classes)
    return np.maximum(codes, 0), ((codes >= 0) & ~singletons[codes]).astype(float)
