"""Concatenation of distributions along their rows."""

from collections.abc import Iterable, Sequence

import numpy as np

from prudent.distributions.base import Distribution
from prudent.distributions.categorical import Categorical
from prudent.distributions.checks import check_kind
from prudent.distributions.frozen import as_distribution
from prudent.distributions.mixture import Mixture
from prudent.errors import PrudentError


def concatenate(distributions: Iterable[Distribution]) -> Distribution:
    """All the rows of several distributions, in order, with their status.

    Distributions of one kind give that kind. Others give a `Mixture` in which each row has all its
    weight on the part that it came from.
    """
    check_kind("distributions", distributions, Iterable | Distribution, "a list of distributions")
    parts = [as_distribution(part) for part in distributions]
    if not parts:
        raise PrudentError("There are no distributions to concatenate.")
    if len({isinstance(part, Categorical) for part in parts}) > 1:
        raise PrudentError("Distributions of classes and of numbers cannot be concatenated.")
    parts = [part for part in parts if len(part)] or parts[:1]
    alike = len({type(part) for part in parts}) == 1
    joined = parts[0]._concatenated(parts, concatenate) if alike else None
    whole = _as_mixture(parts) if joined is None else joined
    whole = whole.with_status(np.concatenate([part.status for part in parts]))
    whole._flags = np.concatenate([part.flags for part in parts])
    return whole


def _as_mixture(parts: Sequence[Distribution]) -> Mixture:
    lengths = [len(part) for part in parts]
    owner = np.repeat(np.arange(len(parts)), lengths)
    position = np.concatenate([np.arange(length) for length in lengths])
    # A part fills the rows that are not its own with its first, which get no weight.
    padded = [part[np.where(owner == place, position, 0)] for place, part in enumerate(parts)]
    return Mixture(np.eye(len(parts))[owner], padded)
