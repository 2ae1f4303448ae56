"""What a fitted model says of some rows: marginal distributions, and a copula that joins them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol, Self, TypeAlias

import numpy as np
import pandas as pd

from prudent.distributions import Categorical, Discrete, Distribution, as_distribution, concatenate
from prudent.distributions.base import generator_for
from prudent.errors import PrudentError
from prudent.numerics.arrays import Floats, Ints, Labels

Beliefs: TypeAlias = "Distribution | Mapping[Any, Distribution] | Prediction"
"""One belief whatever is done, or one for each action by name."""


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

    @property
    def reference(self) -> Distribution:
        """The only belief, or that under the first action, against which effects are measured."""
        return next(iter(self.marginals.values()))

    def take(self, rows: Ints) -> "Prediction":
        """The marginals of these rows."""
        return Prediction({action: belief[rows] for action, belief in self.marginals.items()})

    def followed_by(self, others: Sequence[Self]) -> Self:
        """The marginals of these rows, and then those of the others."""
        parts = [self, *others]
        joined = {key: concatenate(part.marginals[key] for part in parts) for key in self.marginals}
        return replace(self, marginals=joined, copula=None)

    def with_reference(self, belief: Distribution) -> "Prediction":
        """Another belief about the same rows' outcome, which no action changes."""
        return Prediction.of(belief)

    def as_simple_as(self, belief: Distribution) -> "Prediction":
        """That of a simpler rule which holds this belief, and borrows nothing from the model."""
        return self.with_reference(belief)

    def summaries(self) -> Mapping[str, Distribution]:
        """The beliefs that a table of predictions sums up, by their columns' suffix."""
        return {"" if key is None else f"_{key}": each for key, each in self.marginals.items()}

    def effects(self) -> dict[str, Floats]:
        """Each other action's effect on the mean, or on the chance of each class.

        Of two classes the first is left out, as its effect is the other's negative.
        """
        reference = self.reference
        effects: dict[str, Floats] = {}
        for action, belief in list(self.marginals.items())[1:]:
            if isinstance(belief, Categorical) and isinstance(reference, Categorical):
                changes = belief.probabilities - reference.probabilities
                first = 1 if len(belief.labels) == 2 else 0
                for place in range(first, len(belief.labels)):
                    effects[f"effect_{action}_{belief.labels[place]}"] = changes[:, place]
            else:
                effects[f"effect_{action}"] = belief.mean() - reference.mean()
        return effects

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
        levels = self.copula.levels(n, generator)
        if not isinstance(belief, Categorical):
            return belief.ppf(levels)
        places = Discrete(np.arange(len(belief.labels)), belief.probabilities).ppf(levels)
        return belief.labels[places.astype(np.intp)]


def as_prediction(beliefs: Beliefs) -> Prediction:
    """A distribution, or a mapping from each action to its own, checked."""
    if isinstance(beliefs, Prediction):
        return beliefs
    if not isinstance(beliefs, Mapping):
        return Prediction.of(as_distribution(beliefs))
    marginals = {action: as_distribution(belief) for action, belief in beliefs.items()}
    shapes = {
        (len(belief), tuple(belief.labels.tolist()) if isinstance(belief, Categorical) else None)
        for belief in marginals.values()
    }
    if len(shapes) != 1:
        raise PrudentError(
            "A mapping of beliefs needs one for each action, all for the same rows, and all "
            "of numbers or of the same classes."
        )
    return Prediction(marginals)


def _merged(statuses: tuple[str, ...]) -> str:
    reasons = [reason for status in statuses if status != "ok" for reason in status.split("; ")]
    return "; ".join(dict.fromkeys(reasons)) or "ok"
