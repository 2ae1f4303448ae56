"""A Gaussian factor copula: the errors that a blend's rows share, as factors that move them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from prudent.blend.levels import LevelEffects
from prudent.blend.shared_error import SharedError, with_action
from prudent.distributions import Categorical, Distribution
from prudent.distributions.discrete import Discrete
from prudent.features.coded import UNSEEN, Coded
from prudent.numerics.arrays import Floats, Ints, Labels, Table
from prudent.numerics.levels import LEVELS, SHARES
from prudent.prediction import Prediction
from prudent.tables.frames import as_frame, has_names, match_column
from prudent.tables.words import category_key

_MAX_SHARED = 0.99  # of a row's variance
_LEVEL_LIMITS = (2.0**-53, 1 - 2.0**-53)


class Cluster(NamedTuple):
    """Rows with the same name share one factor, as the pupils of a school do."""

    names: Labels
    loadings: Floats


@dataclass(frozen=True)
class Factors:
    """How far each row's outcome moves with some independent standard normal factors.

    Attributes
    ----------
    common : (rows, any) for the factors that all rows share
    blocks : (rows,) for groups of about `block_rows` rows, where it is not known which those are
    """

    common: Floats
    blocks: Floats
    block_rows: float = 1.0
    clusters: list[Cluster] = field(default_factory=list)


@dataclass(frozen=True)
class Sharing:
    """What some rows share, worked out only when draws or a total are asked for."""

    error: SharedError
    levels: list[LevelEffects]
    group: str | None
    X: Table
    coded: Coded

    def factors(
        self, belief: Distribution, output: int = 0, actions: Ints | None = None
    ) -> Factors:
        """`belief` is of a number, or of whether each row is in the class `output`."""
        error, coded = self.error, self.coded
        inputs = coded if actions is None else with_action(coded, actions)
        common, clusters = [error.loadings(inputs, belief, output)], []
        for each in self.levels:
            is_new = coded.values[:, each.position] == UNSEEN
            share = each.correlation[min(output, len(each.correlation) - 1)]
            loadings = is_new * np.sqrt(share * belief.var()) if is_new.any() else is_new * 0.0
            common.append(np.sqrt(each.mean_error) * loadings[:, None])
            if (names := self._names(each.column)) is not None:
                clusters.append(Cluster(names, loadings))
        # A group's rows err together, whether or not it was seen, as it is no predictor.
        blocks = np.sqrt(error.correlation[output]) * error.scale(belief, output)
        if np.isinf(error.block_rows):
            blocks = 0 * blocks
        elif (names := self._names(self.group)) is not None:
            clusters, blocks = [*clusters, Cluster(names, blocks)], 0 * blocks
        return Factors(np.hstack(common), blocks, error.block_rows, clusters)

    def _names(self, column: str | None) -> Labels | None:
        if column is None or not has_names(self.X):
            return None
        frame = as_frame(self.X)
        if (found := match_column(column, frame.columns)) is None:
            return None
        codes, values = pd.factorize(frame[found], use_na_sentinel=False)
        return np.array([category_key(value) for value in values], dtype=object)[codes]


@dataclass(frozen=True)
class FactorCopula:
    """The copula of one belief. Of several classes, the last one's chance sets the factors."""

    sharing: Sharing
    belief: Distribution
    actions: Ints | None

    def levels(self, draws: int, rng: np.random.Generator) -> Floats:
        belief, output = self.belief, 0
        if isinstance(belief, Categorical):
            output = len(belief.labels) - 1
            belief = indicator(belief, output)
        factors = self.sharing.factors(belief, output, self.actions)
        scores = rng.normal(size=(draws, factors.common.shape[1])) @ factors.common.T
        variance = (factors.common**2).sum(axis=1)
        for names, loadings in factors.clusters:
            codes, distinct = pd.factorize(names)
            scores += rng.normal(size=(draws, len(distinct)))[:, codes] * loadings
            variance += loadings**2
        slope = _slope(belief)
        if isinstance(self.belief, Categorical):
            # As in a probit model, so that nearly certain rows do not all turn together.
            slope = np.sqrt(slope**2 + variance)
        slope = np.maximum(slope, np.sqrt(variance / _MAX_SHARED) + 1e-150)
        own = np.sqrt(1 - variance / slope**2) * rng.normal(size=scores.shape)
        return np.clip(ndtr(scores / slope + own), *_LEVEL_LIMITS)


@dataclass(frozen=True)
class JointPrediction(Prediction):
    """A prediction whose rows share a model's error, which may differ with the action."""

    copula: FactorCopula

    @classmethod
    def joining(cls, marginals: Mapping[Any, Distribution], sharing: Sharing) -> Self:
        action, belief = next(iter(marginals.items()))
        first = None if action is None else np.zeros(len(belief), dtype=np.intp)
        return cls(marginals, FactorCopula(sharing, belief, first))

    def draws(
        self, n: int, rng: np.random.Generator | int | None = None, action: Any = None
    ) -> Labels:
        belief = self.belief(action)
        codes = np.full(len(belief), self.actions.index(action)) if self.actions else None
        return Prediction.of(belief, FactorCopula(self.copula.sharing, belief, codes)).draws(n, rng)


def indicator(belief: Categorical, output: int) -> Distribution:
    """The distribution of 1 for a row in this class, and 0 for any other."""
    chance = belief.probabilities[:, output]
    return Discrete([0, 1], np.column_stack([1 - chance, chance])).with_reasons_of(belief)


def _slope(belief: Distribution) -> Floats:
    """How far each row's mean moves for a unit shift of its normal score: E[Y Z]."""
    if isinstance(belief, Discrete):
        cuts = ndtri(np.clip(belief.probabilities.cumsum(axis=1)[:, :-1], 0, 1))
        return np.exp(-(cuts**2) / 2) / np.sqrt(2 * np.pi) @ np.diff(belief.values)
    return (belief.quantiles(LEVELS) - belief.median()[:, None]) @ (SHARES * ndtri(LEVELS))
