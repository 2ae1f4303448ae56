"""Conjugate priors for the shares of classes."""

from typing import Annotated, Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import betaincinv, betaln, gammaln, xlog1py, xlogy

from prudent.distributions import Categorical
from prudent.distributions.checks import finite, positive, require, shares
from prudent.errors import PrudentError
from prudent.numerics.arrays import Floats, Shape
from prudent.probability.conjugate import Conjugate, interval_levels
from prudent.probability.observations import as_series, by_label, counts, per_row, positions, single


class BetaBinomial(Conjugate):
    """A beta prior on the chance of success.

    Parameters
    ----------
    alpha, beta
        The prior's pseudo-counts of successes and failures. The default is uniform.
    """

    summary_: Annotated[Floats, Shape(3)]
    """Successes, failures, and the sum of the log binomial coefficients."""

    def __init__(self, alpha: float = 1.0, beta: float = 1.0) -> None:
        self.alpha = single(positive(alpha, "alpha"), "alpha")
        self.beta = single(positive(beta, "beta"), "beta")
        self.summary_ = np.zeros(3)

    def partial_fit(
        self, y: ArrayLike, *, trials: ArrayLike = 1, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Add rows that each have `y` successes in `trials`: by default, 0 or 1 in one."""
        successes = counts(y, "Successes")
        failures = counts(per_row(trials, len(successes), "trials"), "trials") - successes
        require(failures >= 0, successes, "Successes cannot exceed trials (by default 1)")
        ways = _log_choose(successes, failures)
        weights = per_row(sample_weight, len(successes), "sample_weight")
        self.summary_ = self.summary_ + np.stack([successes, failures, ways]) @ weights
        return self

    @property
    def posterior(self) -> "BetaBinomial":
        """The posterior, as the prior of a new model."""
        return BetaBinomial(self.alpha + self.summary_[0], self.beta + self.summary_[1])

    def estimate(self) -> float:
        """The posterior mean of the chance."""
        post = self.posterior
        return post.alpha / (post.alpha + post.beta)

    def interval(self, confidence: float = 0.9) -> tuple[float, float]:
        """The central credible interval of the chance."""
        post = self.posterior
        low, high = betaincinv(post.alpha, post.beta, interval_levels(confidence)).tolist()
        return low, high

    def predict_dist(self, trials: int = 1) -> Categorical:
        """The posterior predictive (beta-binomial) of the successes in this many more trials."""
        successes = np.arange(int(single(counts(trials, "trials"), "trials")) + 1)
        post, failures = self.posterior, successes[::-1]
        after = betaln(post.alpha + successes, post.beta + failures) - betaln(post.alpha, post.beta)
        return Categorical(np.exp(_log_choose(successes, failures) + after), successes)

    def log_evidence(self) -> float:
        post = self.posterior
        return float(
            betaln(post.alpha, post.beta) - betaln(self.alpha, self.beta) + self.summary_[2]
        )

    def _log_likelihood(self, value: float) -> float:
        value = single(finite(value, "A chance"), "A chance")
        if not 0 <= value <= 1:
            raise PrudentError(f"A chance lies between 0 and 1, but got {value:g}.")
        successes, failures, ways = self.summary_
        return float(xlogy(successes, value) + xlog1py(failures, -value) + ways)


class Dirichlet(Conjugate):
    """A Dirichlet prior on the shares of several classes.

    Parameters
    ----------
    labels : list
        Every class, seen yet or not.
    concentration : float, or list with one for each label, or mapping from label
        The prior's pseudo-count for each class. The default is uniform.
    """

    summary_: Annotated[Floats, Shape("classes")]
    """The rows in each class."""

    def __init__(
        self, labels: list[str | int | float | bool], concentration: float | list[float] = 1.0
    ) -> None:
        self.labels = as_series(labels, "labels").infer_objects().tolist()
        if len(set(self.labels)) < max(len(self.labels), 2):
            raise PrudentError(f"labels must list two or more classes once each, not {labels}.")
        named = hasattr(concentration, "keys")
        amounts = by_label(concentration, self.labels, "concentration") if named else concentration
        amounts = per_row(positive(amounts, "concentration"), len(self.labels), "concentration")
        self.concentration: list[float] = amounts.tolist()
        self.summary_ = np.zeros(len(self.labels))

    def partial_fit(self, y: Any, *, sample_weight: ArrayLike | None = None) -> Self:
        """Add rows, each the label of a class."""
        codes = positions(y, self.labels, "this model")
        weights = per_row(sample_weight, len(codes), "sample_weight")
        self.summary_ = self.summary_ + np.bincount(codes, weights, len(self.labels))
        return self

    @property
    def posterior(self) -> "Dirichlet":
        """The posterior, as the prior of a new model."""
        return Dirichlet(self.labels, self._totals().tolist())

    def estimate(self) -> pd.Series:
        """The posterior mean of each share, by label."""
        return pd.Series(self._totals() / self._totals().sum(), self.labels)

    def interval(self, confidence: float = 0.9) -> pd.DataFrame:
        """Each share's central credible interval: `lower` and `upper`, by label."""
        own = self._totals()[:, None]
        ends = betaincinv(own, own.sum() - own, interval_levels(confidence))
        return pd.DataFrame(ends, self.labels, ["lower", "upper"])

    def predict_dist(self) -> Categorical:
        """The distribution of the next row's class."""
        return Categorical(self.estimate().to_numpy(), self.labels)

    def log_evidence(self) -> float:
        return _log_beta(self._totals()) - _log_beta(np.array(self.concentration))

    def _totals(self) -> Floats:
        return self.concentration + self.summary_

    def _with_rows_of(self, other: Self) -> Self:
        model = super()._with_rows_of(other)
        rows = dict(zip(other.labels, other.summary_, strict=True))
        model.summary_ = by_label(rows, self.labels, "the other model")
        return model

    def _log_likelihood(self, value: Any) -> float:
        chances = shares(by_label(value, self.labels, "The shares"), "The shares")
        return float(xlogy(self.summary_, chances).sum())


def _log_choose(successes: Any, failures: Any) -> Floats:
    return gammaln(successes + failures + 1) - gammaln(successes + 1) - gammaln(failures + 1)


def _log_beta(amounts: Floats) -> float:
    return float(gammaln(amounts).sum() - gammaln(amounts.sum()))
