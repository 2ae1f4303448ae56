"""Prior-shift correction of class probabilities, and naive Bayes pooling of models."""

from collections.abc import Iterable, Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np

from prudent.decisions.costs import class_order
from prudent.distributions import Categorical, Distribution, as_distribution
from prudent.distributions.checks import check_kind
from prudent.errors import PrudentError, suggest
from prudent.formulas.columns import require
from prudent.numerics.arrays import Floats, Labels
from prudent.tables.labels import match_labels

Rates = Mapping[Any, float]
_SUM_TOLERANCE = 0.011  # shares typed to two digits, such as 0.33 three times, still pass


def shift_base_rate(
    belief: Distribution, base_rate: Rates, trained: Rates | None = None
) -> Categorical:
    """Prior-shift correction: the probabilities of a model trained at this base rate.

    It assumes label shift: the classes' shares change, but not the inputs within each class.

    Parameters
    ----------
    belief : Categorical
    base_rate : mapping from label to share
        Classes that are left out share the rest in their former proportions.
    trained : mapping from label to share, optional
        The shares in the training rows, if the belief does not carry them.
    """
    belief = classes_only(belief)
    old = trained_rates(belief, trained)
    new = read_rates(base_rate, belief.labels, old)
    return _normalised(belief.probabilities * (new / old), belief.labels, new).with_reasons_of(
        belief
    )


def combine(beliefs: Sequence[Distribution], base_rate: Rates | None = None) -> Categorical:
    """Pool the probabilities of models that saw separate evidence about the same rows.

    Each model's own base rate is divided out and the shared one counted once. This holds when the
    pieces of evidence are independent within each class; otherwise the result is overconfident.

    Parameters
    ----------
    beliefs : sequence of Categorical
    base_rate : mapping from label to share, optional
        The shared base rate: by default, the mean of the models' own. It also stands for the
        training base rate of a belief that carries none.
    """
    check_kind("beliefs", beliefs, Iterable, "a list of distributions, one from each model")
    parts = [classes_only(belief) for belief in beliefs]
    if len({len(part) for part in parts}) != 1:
        raise PrudentError("To be combined, beliefs must be given and be about the same rows.")
    labels, status = parts[0].labels, parts[0].status
    evidence, own_rates = np.zeros(parts[0].probabilities.shape), []
    for part in parts:
        order = class_order([str(label) for label in labels], part.labels, "The first belief")
        rates = trained_rates(part, base_rate if part.base_rate is None else None)
        own_rates.append(rates[order])
        with np.errstate(divide="ignore"):
            evidence += np.log(part.probabilities / rates)[:, order]
        status = np.where(status == "ok", part.status, status)
    shared = np.mean(own_rates, axis=0)
    shared = shared if base_rate is None else read_rates(base_rate, labels, shared)
    evidence -= np.maximum(evidence.max(axis=1, keepdims=True), -1e300)
    return _normalised(shared * np.exp(evidence), labels, shared).with_status(status)


def classes_only(belief: Distribution, purpose: str = "A base rate") -> Categorical:
    if not isinstance(belief := as_distribution(belief), Categorical):
        raise PrudentError(f"{purpose} is for classes: it needs class probabilities, not numbers.")
    return belief


def class_probabilities(belief: Distribution, named: list[str]) -> Floats:
    """The probabilities of all the classes in the order named, shape (classes, rows)."""
    belief = classes_only(belief)
    return belief.probabilities.T[class_order(named, belief.labels, "The costs")]


def trained_rates(belief: Categorical, stated: Rates | None) -> Floats:
    rates = belief.base_rate if stated is None else read_rates(stated, belief.labels, None)
    if rates is None:
        raise PrudentError(
            "These probabilities do not record what base rate they were trained at. State it: "
            "--trained-base-rate LABEL=P, or shift_base_rate(..., trained={label: share})."
        )
    if (rates <= 0).any():
        label = str(belief.labels[rates.argmin()])
        raise PrudentError(f"The trained base rate of {label!r} must be above zero.")
    return rates


def read_rates(stated: Rates, labels: Labels, former: Floats | None) -> Floats:
    """A share for every label. Those not stated keep their `former` proportions."""
    if not hasattr(stated, "keys") or not len(stated):
        raise PrudentError(f"Give a base rate by label, such as {{{str(labels[0])!r}: 0.1}}.")
    rates = np.full(len(labels), np.nan)
    for code, (label, share) in zip(
        match_labels(stated.keys(), labels), stated.items(), strict=True
    ):
        if code < 0:
            raise PrudentError(f"There is no class {label!r}. {suggest(label, labels)}")
        if not isinstance(share, Real) or not 0 <= float(share) <= 1:
            raise PrudentError(f"The base rate of {label!r} lies between 0 and 1, not {share!r}.")
        if not np.isnan(rates[code]):
            raise PrudentError(f"The base rate of {label!r} is given twice.")
        rates[code] = share
    rest, left = np.isnan(rates), 1 - np.nansum(rates)
    if left < -_SUM_TOLERANCE or (left > _SUM_TOLERANCE and not rest.any()):
        raise PrudentError(f"The base rates add up to {1 - left:g}. They should add up to 1.")
    if former is None and rest.sum() > 1:
        raise PrudentError(f"Give the trained base rate of {str(labels[rest][0])!r} too.")
    rates[rest] = max(left, 0) * (1 if former is None else former[rest] / former[rest].sum())
    return rates / rates.sum()


def _normalised(weights: Floats, labels: Labels, rates: Floats) -> Categorical:
    total = weights.sum(axis=1, keepdims=True)
    require(total[:, 0] > 0, "Every class is ruled out, by a probability or a rate of 0.", None)
    return Categorical(weights / total, labels, rates)
