"""What `explore` found, as plain data and in words."""

from collections.abc import Callable
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import pandas as pd

from prudent.evaluation.verdict.result import plain
from prudent.exploration.columns import ColumnSummary
from prudent.exploration.filled import Filled
from prudent.models.base import Model
from prudent.notebook import Displayed, Listing
from prudent.numerics.arrays import Floats, Ints
from prudent.phrases import counted, listed, percent

MAX_ROWS = 5000  # the models are fitted on a sample of this many


@dataclass(frozen=True)
class Dependence:
    """The mutual information between two columns, in nats."""

    column: str
    other: str
    information: float


@dataclass(frozen=True)
class Cluster:
    """`traits` are where its rows differ most from the rest; `outcome` is their typical target."""

    share: float
    traits: tuple[str, ...]
    outcome: str | None


@dataclass(frozen=True)
class UnusualRow:
    """A row by its `position` from 0, with the `traits` in which it differs most from the rest."""

    position: int
    novelty: float
    traits: tuple[str, ...]


@dataclass(frozen=True)
class Pairs:
    """A sample of rows to plot, in groups: the target's classes or ranges, or else the clusters.

    `positions` (points,) are the rows' places in the table, `values` (points, columns) their
    numbers and `codes` (points,) their places in `groups`. `densities` (columns, groups, steps)
    holds each group's kernel density, times its share, over `grids` (columns, steps).
    """

    columns: tuple[str, ...]
    positions: Ints
    values: Floats
    groups: tuple[str, ...]
    codes: Ints
    grids: Floats
    densities: Floats


@dataclass(frozen=True, repr=False)
class Exploration(Displayed):
    """What `explore` found.

    Attributes
    ----------
    rows : DataFrame
        With the table's index: `cluster` (0 is the largest), `membership` (the probability of that
        cluster), the coordinates `pc1` and `pc2`, and `novelty` (a p-value: small is unusual).
    columns : tuple of ColumnSummary
    links : tuple of Dependence
        Strongest first: each column with the target, or without one, pairs of columns.
    clusters : tuple of Cluster
    bic : dict
        By each count of clusters that was tried. The least is best.
    agreement : float
        The adjusted Rand index between the mixture's clusters and as many by k-means.
    variance : shape (components,)
        The share of the standardised numbers' variance along each principal component.
    dimension : int
        How many components have more variance than noise would give (Tracy–Widom test).
    contrast : float
        The relative contrast: the median of (farthest − nearest) / nearest over sampled rows.
    oddities : tuple of UnusualRow
        The few rows with the least novelty p-values, least first.
    pairs : Pairs
    models : dict
        The fitted "mixture", "kmeans", "pca" and "novelty", each of which can be saved.
    notes, warnings : tuple of str
        What was left out or sampled, and what deserves a second look.
    loadings : DataFrame
        The correlation of each column of numbers with each principal component that was kept.
    filled : Filled or None
        From `explore_file` with `fill`.
    """

    target: str | None
    rows: pd.DataFrame
    columns: tuple[ColumnSummary, ...]
    links: tuple[Dependence, ...]
    clusters: tuple[Cluster, ...]
    bic: dict[int, float]
    agreement: float
    variance: Floats
    dimension: int
    contrast: float
    oddities: tuple[UnusualRow, ...]
    pairs: Pairs
    models: dict[str, Model]
    notes: tuple[str, ...]
    warnings: tuple[str, ...]
    loadings: pd.DataFrame
    embed: Callable[[], pd.DataFrame]
    filled: Filled | None = None

    @cached_property
    def embedding(self) -> pd.DataFrame:
        """A t-SNE map of up to 800 rows: `x` and `y` by position. It is made on first use."""
        return self.embed()

    @property
    def outliers(self) -> int:
        """How many rows have a Bonferroni-corrected novelty p-value of 0.1 or less."""
        return int((self.rows["novelty"] * len(self.rows) <= 0.1).sum())

    def sentences(self) -> list[str]:
        """The findings in plain words, ending with the `warnings`."""
        structure = [self._clusters(), self._dimension(), self._outliers()]
        filled = self.filled.sentences() if self.filled else []
        return [self._size(), *self._links(), *structure, *filled, *self.notes, *self.warnings]

    def to_dict(self) -> dict[str, Any]:
        """The findings, ready for `json.dumps`, without the rows or the models."""
        found = {
            "sentences": self.sentences(),
            "rows": len(self.rows),
            "columns": list(map(asdict, self.columns)),
            "links": list(map(asdict, self.links)),
            "clusters": list(map(asdict, self.clusters)),
            "oddities": list(map(asdict, self.oddities)),
            "bic": {str(count): value for count, value in self.bic.items()},
            "target": self.target,
            "outliers": self.outliers,
            "agreement": self.agreement,
            "variance": self.variance,
            "dimension": self.dimension,
            "contrast": self.contrast,
            "notes": self.notes,
            "warnings": self.warnings,
            "loadings": self.loadings.to_dict("index"),
        }
        if self.filled:
            found["filled"] = self.filled.to_dict()
        return plain(found)

    def _display(self) -> list[str | Listing]:
        columns = pd.DataFrame(self.columns)[["name", "kind", "missing", "distinct", "typical"]]
        return [*self.sentences(), Listing("Columns", columns)]

    def __repr__(self) -> str:
        return "\n".join(self.sentences())

    def _size(self) -> str:
        size = f"The table has {len(self.rows):,} rows and {counted(len(self.columns), 'column')}"
        worst = max(self.columns, key=lambda column: column.missing)
        if not worst.missing:
            return f"{size}, with no gaps."
        count = sum(column.missing > 0 for column in self.columns)
        where = f"{count:,} columns, most in {worst.name}" if count > 1 else worst.name
        return f"{size}, with gaps in {where} ({percent(worst.missing)})."

    def _links(self) -> list[str]:
        # Below this, an estimate is within its own noise or too weak to matter.
        floor = max(0.01, 1.5 / min(len(self.rows), MAX_ROWS) ** 0.5)
        clear = [link for link in self.links[:3] if link.information > floor]
        if self.target:
            names = listed([link.column for link in clear])
            if not clear:
                return [f"No single column is clearly informative about {self.target}."]
            return [f"Most informative about {self.target}: {names}."]
        return [f"The most dependent columns are {a.column} and {a.other}." for a in clear[:1]]

    def _clusters(self) -> str:
        if len(self.clusters) == 1:
            return "The rows form one cluster."
        shares = listed([percent(cluster.share) for cluster in self.clusters])
        check = "finds much the same" if self.agreement > 0.7 else "finds different ones"
        return f"The rows form {len(self.clusters)} clusters, holding {shares}; k-means {check}."

    def _dimension(self) -> str:
        if not self.dimension:
            return "No principal component stands out from noise."
        subject = f"{counted(self.dimension, 'principal component')} of {len(self.variance):,}"
        text = f"{subject} {'stands' if self.dimension == 1 else 'stand'} out from noise"
        if len(self.variance) > 2:
            text += f", and the first two hold {percent(self.variance[:2].sum())} of the variance"
        return f"{text}."

    def _outliers(self) -> str:
        count = f"{self.outliers:,} rows are clear outliers"
        if self.outliers < 2:
            count = f"{'One' if self.outliers else 'No'} row is a clear outlier"
        first = self.oddities[0]
        why = f": {'; '.join(first.traits)}" if first.traits else ""
        return f"{count}. The most unusual is row {first.position + 1:,}{why}."
