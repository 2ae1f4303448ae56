"""The base class of conjugate models: a prior, and sufficient statistics that add up."""

import copy
import inspect
from typing import Any, Self

import numpy as np

from prudent.errors import PrudentError
from prudent.numerics.settings import check_share


class Conjugate:
    """A conjugate prior: observations turn it into a posterior of the same family.

    Before any fit it describes the prior. `fit` starts afresh, `partial_fit` adds rows, and
    ``a + b`` merges two models with one prior that were fitted to different rows.
    """

    summary_: Any

    def fit(self, y: Any, **options: Any) -> Self:
        """Condition the prior on these rows alone. The options are those of `partial_fit`."""
        fitted: Any = type(self)(**self._prior())
        self.summary_ = fitted.partial_fit(y, **options).summary_
        return self

    def __add__(self, other: Self) -> Self:
        if type(other) is not type(self) or other._prior() != self._prior():
            raise PrudentError(f"Only models with one prior merge, not {self!r} and {other!r}.")
        merged = copy.copy(self)
        merged.summary_ = self.summary_ + other.summary_
        return merged

    def log_evidence(self) -> float:
        """The log marginal likelihood: the parameters are integrated over the prior."""
        raise NotImplementedError

    def bayes_factor(self, against: Any) -> float:
        """The Bayes factor: this model's marginal likelihood over another's.

        `against` is a model of this class with another prior, or one exact value of the parameter.
        The same rows count for both, whatever that model has been fitted to.
        """
        if isinstance(against, Conjugate):
            if type(against) is not type(self):
                raise PrudentError(f"Compare {self!r} with its own class, or with a value.")
            other = against._with_rows_of(self).log_evidence()
        else:
            other = self._log_likelihood(against)
        with np.errstate(over="ignore"):
            return float(np.exp(self.log_evidence() - other))

    def __repr__(self) -> str:
        prior = ", ".join(f"{name}={value!r}" for name, value in self._prior().items())
        return f"{type(self).__name__}({prior})"

    def _prior(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in inspect.signature(type(self)).parameters}

    def _with_rows_of(self, other: Self) -> Self:
        """This prior, with the other model's rows."""
        model = copy.copy(self)
        model.summary_ = other.summary_
        return model

    def _log_likelihood(self, value: Any) -> float:
        raise NotImplementedError


def interval_levels(confidence: float) -> list[float]:
    """The levels at the ends of a central interval."""
    check_share("confidence", confidence)
    return [(1 - confidence) / 2, (1 + confidence) / 2]
