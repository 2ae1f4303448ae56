"""The default model of a class."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, Self, cast

import numpy as np
import pandas as pd

from prudent.blend.cases import divide_counts
from prudent.blend.class_blend import ClassBlend
from prudent.blend.defaults import CLASSES_IN_EVIDENCE
from prudent.data import Roles
from prudent.distributions import Categorical
from prudent.estimators.reduced import ReducedModel
from prudent.models.base import ClassifierModel, Model
from prudent.numerics.arrays import Floats, Labels, Table
from prudent.outcomes.classes import Classes, class_ranks, stated_order
from prudent.prediction import Prediction
from prudent.reductions.labels import Classification, LabelBlend
from prudent.reductions.ordinal.classes import OrdinalBlend
from prudent.runtime.threads import one_blas_thread, within_n_jobs
from prudent.tables.labels import match_labels


class Classifier(ClassifierModel, ReducedModel):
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
    effort : {"quick", "default", "thorough"}
        How much time to spend for accuracy.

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
        effort: str = "default",
    ) -> None:
        self.members = members
        self.time_limit = time_limit
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.effort = effort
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
        others: pd.DataFrame | None = None,
    ) -> Self:
        """Learn from a raw frame or an array, and one label for each row.

        The other arguments are as for `Regressor.fit`. Each may name a column of X, as may `y`.
        """
        given = {"sample_weight": sample_weight, "groups": groups, "time": time, "counts": counts}
        data, y = self._read(X, y, Roles(None), given | {"others": others})
        data = divide_counts(data, self._seed())
        codes = self._learn_classes(data.target, data.weights)
        ranks = class_ranks(self.classes_, stated_order(y) if self.order is None else self.order)
        common = np.argsort(-self.base_rate_, kind="stable")[:CLASSES_IN_EVIDENCE]
        if len(self.classes_) == 2:
            common = common[1:]
        training = self._prepare(data, codes, (codes[:, None] == common).astype(float))
        reduction = Classification(self.members, self.classes_, self.base_rate_, ranks)
        model, found = self._reduce(reduction, training, data, "log loss")
        self.blend_ = model.blend
        self.notes_ += model.notes()
        self._conclude(data, training, found, "log loss")
        return self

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

    def predict_dist(self, X: Table) -> Categorical:
        """One labelled distribution for each row, with its status."""
        return cast(Categorical, self.prediction(X).belief())

    @within_n_jobs
    def prediction(self, X: Table) -> Prediction:
        coded = self._coded(X)
        belief = self._outcome_model.labelled(self.predict_proba(coded))
        return self._joined({None: self._flagged(belief, coded)}, X, coded)

    def check_state(self) -> None:
        super().check_state()
        known = np.arange(len(self.classes_))
        models = [
            model
            for member in self._outcome_model.nominal.members.values()
            for model in member.models
        ]
        if not all(
            isinstance(model, ClassifierModel) and np.isin(model.classes_, known).all()
            for model in models
        ):
            raise ValueError("the members do not match the classes")

    @property
    def _outcome(self) -> Classes:
        return Classes(self.classes_)

    @property
    def _outcome_model(self) -> LabelBlend:
        return LabelBlend(self.blend_, self.classes_, self.base_rate_)

    def _is_reduced(self) -> bool:
        return isinstance(self.blend_, OrdinalBlend)

    def _for_members(self) -> Callable[[Any], tuple[Any, Floats]]:
        return partial(_codes_of, self.classes_, self._outcome_model.nominal.singletons)


def _codes_of(classes: Labels, singletons: Any, y: Any) -> tuple[Any, Floats]:
    codes = match_labels(y, classes)
    return np.maximum(codes, 0), ((codes >= 0) & ~singletons[codes]).astype(float)
