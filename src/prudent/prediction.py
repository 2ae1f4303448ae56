"""What a fitted model says of some rows: marginal distributions, and a copula that joins them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Protocol, Self

import numpy as np
import pandas as pd

from prudent.distributions import Distribution
from prudent.distributions.base import generator_for
from prudent.errors import PrudentError
from prudent.numerics.arrays import Floats, Labels


class Copula(Protocol):
    """How the rows' outcomes depend on each other."""

    def levels(self, draws: int, rng: np.random.Generator) -> Floats:
        """Joint draws of each row's quantile level, strictly inside (0, 1): (draws, rows)."""


@dataclass(frozen=True)
class Prediction:
    """The predictive distribution of some rows' outcomes.

    Attributes
    ----------
    marginals : each row's distribution under each action. Where no action changes the outcome
        there is one entry, whose key is None.
    copula : None if the rows are independent
    """

    marginals: Mapping[Any, Distribution]
    copula: Copula | None = None

    @classmethod
    def of(cls, belief: Distribution, copula: Copula | None = None) -> Self:
        """For an outcome that no action changes."""
        return cls({None: belief}, copula)

    def __len__(self) -> int:
        return len(next(iter(self.marginals.values())))

    @property
    def actions(self) -> list[Any]:
        """The actions that change the outcome; empty if none does."""
        return [action for action in self.marginals if action is not None]

    def belief(self, action: Any = None) -> Distribution:
        """Each row's distribution, under this action if actions change the outcome."""
        if not self.actions:
            return self.marginals[None]
        if action not in self.marginals:
            raise PrudentError(
                f"The outcome depends on the action. Name one of {self.actions}, not {action!r}."
            )
        return self.marginals[action]

    @property
    def status(self) -> Labels:
        """For each row "ok", or its reasons for a look under all the actions, each once."""
        if not self.actions:
            return self.belief().status
        rows = pd.MultiIndex.from_arrays([belief.status for belief in self.marginals.values()])
        codes, combinations = rows.factorize()
        return np.array([_merged(each) for each in combinations], dtype=object)[codes]

    def draws(
        self, n: int, rng: np.random.Generator | int | None = None, action: Any = None
    ) -> Labels:
        """Joint draws of all the rows' outcomes, shape (n, rows)."""
        belief, generator = self.belief(action), generator_for(n, rng)
        if self.copula is None:
            return belief.sample(n, generator)
        return belief.ppf(self.copula.levels(n, generator))


def _merged(statuses: tuple[str, ...]) -> str:
    reasons = [reason for status in statuses if status != "ok" for reason in status.split("; ")]
    return "; ".join(dict.fromkeys(reasons)) or "ok"
