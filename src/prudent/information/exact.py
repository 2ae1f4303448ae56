"""Information measures of known distributions."""

from collections.abc import Mapping
from typing import Any, Literal, TypeAlias

import numpy as np
import pandas as pd
from scipy.special import entr, rel_entr

from prudent.distributions import Categorical, Distribution, Normal
from prudent.distributions.checks import common_length, numbers, shares
from prudent.errors import PrudentError
from prudent.numerics.arrays import Floats
from prudent.numerics.settings import check_choice
from prudent.probability import JointTable, MultivariateNormal
from prudent.tables.labels import match_labels

Unit: TypeAlias = Literal["nats", "bits"]

_NATS = {"nats": 1.0, "bits": float(np.log(2))}


def nats_in(unit: Unit) -> float:
    check_choice("unit", unit, _NATS)
    return _NATS[unit]


def entropy(p: Any, *, unit: Unit = "nats") -> Any:
    """Entropy, −E[log p]: discrete for classes and counts, differential for a density.

    Parameters
    ----------
    p : Distribution, MultivariateNormal, JointTable, or probabilities
        Probabilities are an array of any shape, or a mapping, adding up to 1; a table of them
        gives the joint entropy. For a column of samples, see `estimate_entropy`.
    unit : {"nats", "bits"}

    Returns
    -------
    One value per row of a `Distribution`, shape (rows,); otherwise a float.
    """
    if isinstance(p, Distribution | MultivariateNormal):
        return p.entropy() / nats_in(unit)
    return float(entr(probabilities_of(p)).sum()) / nats_in(unit)


def kl_divergence(p: Any, q: Any, *, unit: Unit = "nats") -> Any:
    """Kullback–Leibler divergence, E[log p − log q] under p. Infinite if q is 0 where p is not.

    Arguments and result are as for `entropy`. Classes, mappings, series and joint tables are
    matched by label, and the columns of multivariate Gaussians by name.
    """
    if isinstance(p, MultivariateNormal) or isinstance(q, MultivariateNormal):
        return _between_gaussians(p, q) / nats_in(unit)
    if isinstance(p, Distribution) and isinstance(q, Distribution):
        return np.maximum(_between_distributions(p, q), 0) / nats_in(unit)
    if isinstance(p, Distribution) or isinstance(q, Distribution):
        raise PrudentError("Give two distributions, or two sets of probabilities, not one of each.")
    left, right = _labelled(p), _labelled(q)
    if left and right:
        p, q = list(left.values()), list(right.values())
        divergence = rel_entr(probabilities_of(p), _aligned(left, right, probabilities_of(q)))
    else:
        p, q = probabilities_of(p), probabilities_of(q)
        if p.shape != q.shape:
            raise PrudentError(f"p has shape {p.shape} and q has {q.shape}. They must agree.")
        divergence = rel_entr(p, q)
    return max(float(divergence.sum()), 0.0) / nats_in(unit)


def cross_entropy(p: Any, q: Any, *, unit: Unit = "nats") -> Any:
    """Cross-entropy, −E[log q] under p: the mean log loss of q. See `kl_divergence`."""
    return entropy(p, unit=unit) + kl_divergence(p, q, unit=unit)


def probabilities_of(p: Any) -> Floats:
    table = numbers(list(p.values()) if isinstance(p, Mapping) else p, "Probabilities")
    return shares(table.ravel(), "Probabilities (not samples or counts)").reshape(table.shape)


def _labelled(p: Any) -> dict[Any, float] | None:
    """The probabilities by label, if they have labels."""
    if isinstance(p, JointTable):
        cells = p.to_series()
        return {frozenset(zip(p.names, key, strict=True)): value for key, value in cells.items()}
    if isinstance(p, pd.DataFrame):
        return {(row, name): value for name in p for row, value in p[name].items()}
    return dict(p.items()) if isinstance(p, Mapping | pd.Series) else None


def _aligned(wanted: Any, labels: Any, probabilities: Floats) -> Floats:
    """The probabilities of the wanted labels, along the last axis; 0 for one that is not there."""
    positions = match_labels(wanted, labels)
    if max(positions) < 0:
        raise PrudentError("p and q have no label in common. Name their outcomes alike.")
    return np.where(positions < 0, 0, probabilities[..., positions.clip(0)])


def _between_gaussians(p: object, q: object) -> float:
    if not (
        isinstance(p, MultivariateNormal)
        and isinstance(q, MultivariateNormal)
        and set(p.names) == set(q.names)
    ):
        raise PrudentError("Compare a multivariate Gaussian with another over the same columns.")
    own, other = (np.linalg.cholesky(each.covariance.loc[p.names, p.names]) for each in (p, q))
    whitened = np.linalg.solve(other, np.c_[own, p.mean - q.mean[p.names]])
    return max(float((whitened**2).sum() - len(own)) / 2 + q.entropy() - p.entropy(), 0.0)


def _between_distributions(p: Distribution, q: Distribution) -> Floats:
    common_length({"p": len(p), "q": len(q)})
    if isinstance(p, Normal) and isinstance(q, Normal):
        ratio = p.scale / q.scale
        return (ratio**2 + ((p.loc - q.loc) / q.scale) ** 2 - 1) / 2 - np.log(ratio)
    if isinstance(p, Categorical) and isinstance(q, Categorical):
        matched = _aligned(p.labels.tolist(), q.labels.tolist(), q.probabilities)
        return rel_entr(p.probabilities, matched).sum(axis=1)

    def log_ratio(y: Floats) -> Floats:
        own, other = p.log_prob(y), q.log_prob(y)
        # Where p has an atom, a density q has no mass. (A mass can also just underflow.)
        unmatched = (p.mass(y) > 0) & (q.mass(y) == 0) & (np.exp(other) > 0)
        return np.where(unmatched, np.inf, np.where(np.isfinite(own), own - other, 0))

    return p.expect(log_ratio)
