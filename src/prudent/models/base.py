"""What every model shares: raw tables in, matched by name, and distributions out."""

import math
from collections.abc import Iterator, Mapping
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_array

from prudent.data.dataset import Dataset, take
from prudent.data.targets import as_classes, as_weights, numeric_target
from prudent.distributions import Categorical, Distribution
from prudent.errors import PrudentError, TableError, warn
from prudent.features.coded import Coded
from prudent.features.encoder import Encoder
from prudent.features.expansion import Expansion, Layout
from prudent.features.target_encoding import Supervision
from prudent.models.notes import CONSTANT_TARGET, small_weights
from prudent.notebook import Displayed, Listing
from prudent.numerics.arrays import Floats, Ints, Labels, Shape, Table, Unsaved
from prudent.numerics.settings import check_settings
from prudent.phrases import first_few
from prudent.pretrained.encoder import Pretrained
from prudent.tables import Schema
from prudent.tables.frames import as_frame, has_names

MAX_EXAMPLES = 2000
MAX_PAIRED_COLUMNS = 5000
"""A square matrix of this side takes 200 MB, and minutes to decompose."""
_REFUSED_PAIRED_COLUMNS = 50_000  # Each matrix would take 20 GB, and a fit holds several.


class Model(Displayed, BaseEstimator):
    """An estimator that takes frames (text, dates, gaps) or arrays.

    Attributes
    ----------
    schema_ : the columns and their types, if fitted on a frame
    notes_ : sentences on what the fit noticed
    examples_ : some of the training frame's rows, from which a policy values tests; not saved
    """

    layout: ClassVar[Layout] = "filled"
    member_name: ClassVar[str | None] = None
    randomised: ClassVar[bool] = False
    relative_weights: ClassVar[bool] = False
    """Whether scaling all the weights down changes nothing."""
    pairs_columns: ClassVar[bool] = False
    """Whether it forms a matrix with an entry for each pair of columns."""
    gives_levels: ClassVar[bool] = False
    """Whether it answers with rows, so that its file must name every level."""

    encoder_: Encoder | None
    expansion_: Expansion
    n_features_in_: int
    notes_: list[str]
    examples_: Annotated[pd.DataFrame | None, Unsaved]

    @property
    def schema_(self) -> Schema | None:
        return self.encoder_.schema if self.encoder_ else None

    @property
    def feature_names_in_(self) -> Labels:
        if self.encoder_ is None:
            raise AttributeError("The model was fitted on an array, whose columns have no names.")
        return np.array(self.encoder_.schema.names, dtype=object)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def keeps_rows(self) -> bool:
        """Whether training rows, though rescaled, could be read back from what it learnt."""
        return False

    def check_state(self) -> None:
        """Raise a `ValueError` if the parts, as read from a model file, do not belong together."""
        if self.encoder_ and len(self.encoder_.layout.names) != len(self.expansion_.levels):
            raise ValueError("the encoder and the expansion must describe the same columns")

    def _learn_inputs(self, X: Table, sample_weight: Any = None) -> tuple[Floats, Floats]:
        """Learn the columns; return the matrix and weights of the rows that have any weight."""
        check_settings(self)
        table = as_table(X)
        weights = as_weights(sample_weight, len(table))
        self.notes_ = []
        if not weights.all():
            table, weights = take(table, np.flatnonzero(weights)), weights[weights > 0]
        self._check_scale(X, weights)
        return self._learn_columns(table, weights), weights

    def _learn_columns(self, table: pd.DataFrame | Coded, weights: Floats) -> Floats:
        self.encoder_ = self.examples_ = None
        if isinstance(table, Coded):
            coded, self.n_features_in_ = table, len(table.names)
        else:
            if not table.shape[1]:
                raise TableError("There are no input columns to learn from. Give at least one.")
            coded = self._learn_frame(table, Schema.learn(table))
        self.expansion_ = Expansion.learn(coded, weights, self.layout)
        if self.pairs_columns:
            self._check_width(len(self.expansion_.names))
        return self.expansion_.expand(coded, trained_on=True)

    def _check_width(self, width: int) -> None:
        name = type(self).__name__
        size = f"The table has {width:,} columns, counting each level of a category"
        way_out = "The usual members of Regressor and Classifier suit wide tables."
        if width > _REFUSED_PAIRED_COLUMNS:
            limit = f"the limit for {name} is {_REFUSED_PAIRED_COLUMNS:,}"
            raise TableError(f"{size}, and {limit}. {way_out}")
        if width > MAX_PAIRED_COLUMNS:
            warn(f"{size}, so {name} will be slow and may run out of memory. {way_out}")

    def _learn_frame(
        self,
        frame: pd.DataFrame,
        schema: Schema,
        supervision: Supervision | None = None,
        pretrained: Mapping[str, Pretrained] | None = None,
    ) -> Coded:
        self.encoder_, coded = Encoder.learn(frame, schema, supervision, pretrained)
        if not self.gives_levels:
            self.encoder_ = self.encoder_.concealing(coded)
        self.n_features_in_ = len(schema.names)
        step = math.ceil(len(frame) / MAX_EXAMPLES)
        self.examples_ = frame.iloc[::step][list(schema.names)].copy()
        return coded

    def _usable_rows(
        self, X: Table, y: Any, sample_weight: Any, *, several: bool = False
    ) -> tuple[pd.DataFrame | Coded, Labels, Floats, Ints]:
        """The table, target, weights and positions of the rows with a target and a weight."""
        data = self._dataset(X, y, sample_weight, several=several)
        self._check_scale(X, data.weights)
        return data.inputs, data.target, data.weights, data.rows

    def _check_scale(self, X: Table, weights: Floats) -> None:
        # A blend gives its members coded rows, and weights that it has scaled itself.
        scaled = self.relative_weights or isinstance(X, Coded)
        if not scaled and (note := small_weights(weights)):
            self.notes_.append(note)
            warn(note)

    def _dataset(self, X: Table, y: Any, sample_weight: Any, **roles: Any) -> Dataset:
        """The rows to learn from. This starts the notes afresh."""
        check_settings(self)
        table = as_table(X)
        data = Dataset.of(table, y, sample_weight, **roles)
        if not len(data):
            as_weights(sample_weight, len(table))  # raises if every weight is 0
            if data.unlabelled < len(table):
                raise PrudentError("Every row that has a target has a weight or a count of 0.")
            raise PrudentError("No row has a target: every value is missing (NaN).")
        left_out = f"Rows with no target, left out: {data.unlabelled:,}."
        self.notes_ = [left_out] if data.unlabelled else []
        return data

    def _coded(self, X: Table) -> Coded:
        if not self._is_fitted():
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")
        if isinstance(X, Coded):
            return X
        if self.encoder_ is not None:
            if not has_names(X):
                raise TableError(
                    "The model was fitted on named columns, so it needs a frame with the columns "
                    f"{', '.join(self.encoder_.schema.names)}."
                )
            return self.encoder_.encode(X)
        values = _as_matrix(X)
        if values.shape[1] != self.n_features_in_:
            raise TableError(
                f"X has {values.shape[1]} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input."
            )
        return Coded.of_numbers(values)

    def _inputs(self, X: Table) -> Floats:
        """The matrix for new rows, in this model's layout."""
        coded = self._coded(X)
        return self.expansion_.expand(coded)

    def doubt(self, X: Table) -> Floats:
        """Epistemic uncertainty: what limited data leaves unknown at each row.

        For numbers it is the variance of the mean. For classes it is the mutual information, in
        nats, between the label and the parameters. A model with no posterior gives 0.
        """
        return self._doubt(self._inputs(X))

    def _doubt(self, X: Floats) -> Floats:
        return np.zeros(len(X))

    def _as_rows(self, values: Floats) -> Table:
        """Rows in the "codes" layout, in the form that the model was fitted on."""
        return self.encoder_.decode(values) if self.encoder_ else values

    def _is_fitted(self) -> bool:
        return "expansion_" in vars(self)

    def _repr_mimebundle_(self, **options: object) -> dict[str, str]:
        """A notebook shows what the model learnt, where scikit-learn would show its settings."""
        return {"text/plain": repr(self), "text/html": self._repr_html_()}

    def _display(self) -> Iterator[str | Listing]:
        if not self._is_fitted():
            yield f"{self!r}, not fitted yet."
            return
        yield self._heading()
        yield from self._findings()
        columns = (
            {"name": column.name, "type": column.kind, "values": first_few(column.levels, 6)}
            for column in (self.schema_.columns if self.schema_ else ())
        )
        yield Listing.of("Columns", columns)

    def _heading(self) -> str:
        return f"{self!r}, fitted."

    def _findings(self) -> Iterator[str | Listing]:
        """What the fit found. A subclass adds its own."""
        yield from self.notes_


class RegressorModel(RegressorMixin, Model):
    """A model of a number. A subclass writes `_fit` and `_belief`.

    `gives` is what a blend takes from it: the mean alone, the spread too, or all the quantiles.
    """

    several_targets: ClassVar[bool] = False
    gives: ClassVar[Literal["mean", "spread", "quantiles"]] = "mean"

    def fit(self, X: Table, y: Any, sample_weight: Any = None) -> Self:
        """Learn from inputs (rows, columns) and targets (rows,). A weight means repetition."""
        table, target, weights, _ = self._usable_rows(
            X, y, sample_weight, several=self.several_targets
        )
        numbers = numeric_target(target)
        if not np.ptp(numbers):
            self.notes_.append(CONSTANT_TARGET)
        self._fit(self._learn_columns(table, weights), numbers, weights)
        return self

    def predict(self, X: Table) -> Floats:
        """The mean of each row's distribution."""
        return self._mean(self._inputs(X))

    def predict_dist(self, X: Table) -> Distribution:
        """One predictive distribution for each row."""
        coded = self._coded(X)
        return self.member_belief(coded).with_reasons(self.expansion_.reasons(coded))

    def member_belief(self, coded: Coded) -> Distribution:
        """As `predict_dist` without the status, which a blend works out once for all members."""
        return self._belief(self._inputs(coded))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = self.several_targets
        return tags

    def _fit(self, X: Floats, y: Floats, weights: Floats) -> None:
        raise NotImplementedError

    def _belief(self, X: Floats) -> Distribution:
        raise NotImplementedError

    def _mean(self, X: Floats) -> Floats:
        return self._belief(X).mean()


class ClassifierModel(ClassifierMixin, Model):
    """A model of a class. A subclass writes `_fit`, given class codes, and `_probabilities`."""

    classes_: Annotated[Labels, Shape("classes")]
    base_rate_: Annotated[Floats, Shape("classes")]

    def fit(self, X: Table, y: Any, sample_weight: Any = None) -> Self:
        """Learn from inputs (rows, columns) and labels (rows,). A weight means repetition."""
        table, target, weights, _ = self._usable_rows(X, y, sample_weight)
        codes = self._learn_classes(target, weights)
        self._fit(self._learn_columns(table, weights), codes, weights)
        return self

    def predict_proba(self, X: Table) -> Floats:
        """Probabilities (rows, classes), in the order of `classes_`."""
        return self._probabilities(self._inputs(X))

    def predict(self, X: Table) -> Labels:
        """The most probable label of each row."""
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]

    def predict_dist(self, X: Table) -> Categorical:
        """One labelled distribution for each row."""
        coded = self._coded(X)
        belief = Categorical(self.predict_proba(coded), self.classes_, self.base_rate_)
        return belief.with_reasons(self.expansion_.reasons(coded))

    def _findings(self) -> Iterator[str | Listing]:
        yield from super()._findings()
        names = [str(label) for label in self.classes_]
        yield Listing(
            "Classes in training", {"class": names, "share": self.base_rate_}, bars="share"
        )

    def _learn_classes(self, target: Labels, weights: Floats) -> Ints:
        self.classes_, codes = as_classes(target)
        self.base_rate_ = np.bincount(codes, weights) / weights.sum()
        return codes

    def _fit(self, X: Floats, y: Ints, weights: Floats) -> None:
        raise NotImplementedError

    def _probabilities(self, X: Floats) -> Floats:
        raise NotImplementedError


def as_table(X: Table) -> pd.DataFrame | Coded:
    """Training inputs as a pandas frame or, if they have no column names, as coded numbers."""
    if isinstance(X, Coded):
        return X
    if not has_names(X):
        return Coded.of_numbers(_as_matrix(X))
    frame = as_frame(X)
    if not len(frame):
        raise TableError("The table has no rows to learn from.")
    return frame


def _as_matrix(X: Table) -> Floats:
    if type(X) is np.ndarray and X.dtype == np.float64 and X.ndim == 2 and X.size:
        return X
    try:
        return check_array(X, dtype=np.float64, ensure_all_finite=False)
    except ValueError as error:
        raise TableError(
            f"X must be a frame or a matrix of numbers; read_table reads a file. {error}"
        ) from None
