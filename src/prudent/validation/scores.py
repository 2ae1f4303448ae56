"""Proper scoring rules, one value for each row. All are losses: lower is better."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from prudent.distributions import Categorical, Distribution, as_distribution
from prudent.errors import PrudentError, suggest
from prudent.numerics.arrays import Bools, Floats, Ints, Labels
from prudent.numerics.settings import check_share
from prudent.tables.column import as_numbers
from prudent.tables.labels import match_labels


def log_score(belief: Distribution, y: ArrayLike) -> Floats:
    """The log score: minus the log of each outcome's mass or density, in nats; shape (rows,).

    Its mean is the log loss. Classes are matched by label.
    """
    belief = as_distribution(belief)
    if not isinstance(belief, Categorical):
        outcome = _numbers(belief, y, "log score")
        return -belief.log_prob(outcome)
    probabilities, codes = _classes(belief, y)
    with np.errstate(divide="ignore"):
        return -np.log(probabilities[np.arange(len(codes)), codes])


def brier(belief: Distribution, y: ArrayLike) -> Floats:
    """The Brier score: the squared error of the class probabilities; shape (rows,).

    For two classes it is that of either one, from 0 to 1. For more it is summed over the classes,
    from 0 to 2. scikit-learn scales it the same way.
    """
    belief = as_distribution(belief)
    if not isinstance(belief, Categorical):
        raise PrudentError("The Brier score is for classes. For numbers, use crps.")
    probabilities, codes = _classes(belief, y)
    errors = np.array(probabilities)
    errors[np.arange(len(codes)), codes] -= 1
    return np.einsum("ij,ij->i", errors, errors) / (2 if errors.shape[1] == 2 else 1)


def crps(belief: Distribution, y: ArrayLike) -> Floats:
    """The continuous ranked probability score, in the outcome's units; shape (rows,).

    For a forecast of one value it is the absolute error.
    """
    belief = as_distribution(belief)
    outcome = _numbers(belief, y, "CRPS")
    return belief.crps(outcome)


def pinball(belief: Distribution, y: ArrayLike, level: float = 0.5) -> Floats:
    """The pinball loss of the quantile at `level`; shape (rows,)."""
    check_share("level", level)
    belief = as_distribution(belief)
    error = _numbers(belief, y, "pinball loss") - belief.ppf(level)
    return np.maximum(level * error, (level - 1) * error)


def pit(belief: Distribution, y: ArrayLike, seed: int | np.random.Generator | None = 0) -> Floats:
    """The randomised probability integral transform: each outcome's place in its distribution.

    Shape (rows,). It is uniform on [0, 1] for a calibrated forecast. An outcome on an atom, such
    as a count, is placed at random within the atom's probability, which keeps that true.
    """
    belief = as_distribution(belief)
    outcome = _numbers(belief, y, "PIT")
    # A stream of its own, or it would repeat the draws of data simulated with the same seed.
    jitter = np.random.default_rng(seed).spawn(1)[0].random(len(outcome))
    return np.clip(belief.cdf(outcome) - jitter * belief.mass(outcome), 0, 1)


def class_codes(y: ArrayLike, labels: Labels, *, gaps: bool = False) -> Ints:
    """Each outcome's position among the labels, and -1 for a gap if `gaps` allows them."""
    outcome = outcome_column(y)
    codes = match_labels(outcome, labels)
    if (unknown := np.flatnonzero(codes == -2)).size:
        label = str(outcome.iloc[unknown[0]])
        raise PrudentError(
            f"The outcome {label!r} in row {unknown[0] + 1} is not a class that the "
            f"model knows. {suggest(label, labels)}"
        )
    if not gaps:
        refuse_gaps(codes < 0)
    return codes


def numeric_outcome(y: ArrayLike, *, gaps: bool = False) -> Floats:
    """The outcomes as finite numbers, and NaN for a gap if `gaps` allows them."""
    outcome = outcome_column(y)
    numbers = as_numbers(outcome if outcome.name else outcome.rename("outcome"))
    if (infinite := np.flatnonzero(np.isinf(numbers))).size:
        raise PrudentError(f"The outcome in row {infinite[0] + 1} is infinite. Correct or drop it.")
    if not gaps:
        refuse_gaps(np.isnan(numbers))
    return numbers


def refuse_gaps(missing: Bools) -> None:
    if missing.any():
        row = missing.argmax() + 1
        raise PrudentError(f"The outcome is missing in row {row}. Drop such rows first.")


def outcome_column(y: ArrayLike) -> pd.Series:
    if isinstance(y, pd.Series):
        return y
    # NumPy would turn a list's numbers and gaps into text if it also held text.
    values = np.asarray(y, dtype=object if isinstance(y, list | tuple) else None)
    if values.ndim > 1 and values.size != len(values):
        raise PrudentError(f"The outcome must be one column, but has shape {values.shape}.")
    return pd.Series(values.reshape(-1))


def _check_length(belief: Distribution, rows: int) -> None:
    if len(belief) not in (1, rows):
        raise PrudentError(f"There are {len(belief)} predictions but {rows} outcomes.")


def _classes(belief: Categorical, y: ArrayLike) -> tuple[Floats, Ints]:
    codes = class_codes(y, belief.labels)
    _check_length(belief, len(codes))
    return np.broadcast_to(belief.probabilities, (len(codes), len(belief.labels))), codes


def _numbers(belief: Distribution, y: ArrayLike, score: str) -> Floats:
    if isinstance(belief, Categorical):
        raise PrudentError(f"The {score} is for numbers. For classes, use log_score or brier.")
    outcome = numeric_outcome(y)
    _check_length(belief, len(outcome))
    return outcome
