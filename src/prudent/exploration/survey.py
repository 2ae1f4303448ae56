"""`explore`: from a table to its columns, links, clusters, directions and odd rows."""

from itertools import combinations

import numpy as np
import pandas as pd

from prudent.errors import TableError
from prudent.exploration import pairs, structure, traits
from prudent.exploration.columns import Variable, summarise
from prudent.exploration.result import MOST_ROWS, Cluster, Exploration, Link, Oddity
from prudent.information import mutual_information
from prudent.models import GaussianMixture, KMeans, Novelty
from prudent.numerics.arrays import Floats, Ints, Table, random_rows
from prudent.numerics.settings import check_whole
from prudent.phrases import listed
from prudent.tables import Schema
from prudent.tables.frames import as_frame, find_column

_MOST_PAIRED = 16
_MOST_CLUSTERED = 100
_ODDITIES = 6


def explore(
    table: Table, target: str | None = None, *, clusters: int | None = None, seed: int = 0
) -> Exploration:
    """Summarise a table's columns, and find its clusters, main directions and odd rows.

    Parameters
    ----------
    table : frame or matrix of shape (rows, columns)
        Columns that are constant, free text or identifiers are summarised and then left out.
    target : str, optional
        A column to rank the others against and to colour plots by. It shapes no cluster.
    clusters : int, optional
        How many to find. By default BIC decides.
    seed : int
        Fixes the starts, and the sample that a long table is searched on.
    """
    from sklearn.metrics import adjusted_rand_score

    if clusters is not None:
        check_whole("clusters", clusters, 1)
    frame = as_frame(table)
    if frame.empty:
        raise TableError("The table is empty, so there is nothing to explore.")
    target = None if target is None else find_column(target, frame.columns)
    schema = Schema.learn(frame)
    variables = list(map(Variable, schema.columns, schema.arrays(frame).values()))
    columns = tuple(map(summarise, variables))
    aim = next((one for one in variables if one.name == target), None)
    unfit = {one.name: one.left_out for one in columns if one.left_out and one.name != target}
    inputs = [one for one in variables if one is not aim and one.name not in unfit]
    notes = _left_out(unfit)
    if not inputs:
        raise TableError(" ".join(["No column is left to find structure in.", *notes]))
    at = random_rows(len(frame), MOST_ROWS, seed)
    if len(at) < len(frame):
        notes.append(f"Structure was sought in a random {len(at):,} rows, and applied to all.")

    typed = pd.DataFrame({one.name: one.typed() for one in inputs})
    sample = typed.iloc[at]
    pca = structure.directions(sample)
    flat = np.pad(pca.transform(typed), [(0, 0), (0, 1)])[:, :2]
    ranked = _best_shown(inputs, at, flat[at])
    if len(ranked) > _MOST_CLUSTERED:
        notes.append(f"The clusters rest on the {_MOST_CLUSTERED} most telling columns.")
    clustered = [one.name for one in _in_order(inputs, ranked[:_MOST_CLUSTERED])]
    mixture = structure.mixture(sample[clustered], clusters, seed)
    kmeans = KMeans(mixture.n_components_, random_state=seed).fit(sample)
    novelty = Novelty(random_state=seed).fit(sample)
    memberships = mixture.predict_proba(typed[clustered])
    rows = pd.DataFrame(
        {
            "cluster": memberships.argmax(axis=1),
            "membership": memberships.max(axis=1),
            "pc1": flat[:, 0],
            "pc2": flat[:, 1],
            "novelty": novelty.p_value(typed),
        },
        index=frame.index,
    )

    if aim is None and len(ranked) > _MOST_PAIRED:
        notes.append(f"Links were sought among the {_MOST_PAIRED} most telling columns.")
    links = _links(inputs if aim else _in_order(inputs, ranked[:_MOST_PAIRED]), aim, at)
    labels, contrast = rows["cluster"].to_numpy(), structure.contrast(sample, seed)
    return Exploration(
        target=target,
        rows=rows,
        columns=columns,
        links=links,
        clusters=_clusters(inputs, aim, labels, mixture.n_components_),
        bic=dict(enumerate(mixture.criterion_.tolist(), clusters or 1)),
        agreement=float(adjusted_rand_score(labels[at], kmeans.labels_)),
        variance=pca.spectrum_[pca.spectrum_ > 0] / (pca.spectrum_.sum() or 1),
        dimension=pca.dimension_,
        contrast=contrast,
        oddities=_oddities(inputs, rows["novelty"].to_numpy()),
        pairs=pairs.sample(inputs, aim, links, labels, seed),
        models={"mixture": mixture, "kmeans": kmeans, "pca": pca, "novelty": novelty},
        notes=tuple(notes),
        warnings=tuple(_warnings(len(inputs), contrast, mixture)),
    )


def _left_out(reasons: dict[str, str]) -> list[str]:
    named = [f"{name} ({reason})" for name, reason in list(reasons.items())[:8]]
    more = [f"{len(reasons) - len(named):,} more"] * (len(reasons) > len(named))
    return [f"Left out: {listed([*named, *more])}."] if reasons else []


def _best_shown(inputs: list[Variable], at: Ints, flat: Floats) -> list[Variable]:
    """The columns, first those that the two main directions explain best."""
    values = np.column_stack([one.values[at] for one in inputs])
    fits = (structure.standardised(values).T @ structure.standardised(flat)) ** 2
    return [inputs[place] for place in np.argsort(-fits.sum(axis=1), kind="stable")]


def _in_order(inputs: list[Variable], chosen: list[Variable]) -> list[Variable]:
    return [one for one in inputs if one in chosen]


def _links(inputs: list[Variable], aim: Variable | None, at: Ints) -> tuple[Link, ...]:
    couples = [(one, aim) for one in inputs] if aim else combinations(inputs, 2)
    links = [
        Link(one.name, other.name, mutual_information(one[at].typed(), other[at].typed()))
        for one, other in couples
    ]
    return tuple(sorted(links, key=lambda link: -link.information))


def _clusters(
    inputs: list[Variable], aim: Variable | None, labels: Ints, count: int
) -> tuple[Cluster, ...]:
    return tuple(
        Cluster(
            share=float(members.mean()),
            traits=traits.setting_apart(inputs, members),
            outcome=traits.typical(aim[members]) if aim else None,
        )
        for members in labels == np.arange(count)[:, None]
    )


def _oddities(inputs: list[Variable], novelty: Floats) -> tuple[Oddity, ...]:
    return tuple(
        Oddity(
            position=int(row),
            novelty=float(novelty[row]),
            traits=traits.setting_apart(inputs, np.arange(len(novelty)) == row),
        )
        for row in np.argsort(novelty, kind="stable")[:_ODDITIES]
    )


def _warnings(columns: int, contrast: float, mixture: GaussianMixture) -> list[str]:
    found = []
    if columns >= 20 and contrast < 1:
        found.append(
            f"With {columns:,} columns, distances have stopped meaning much: a row's farthest "
            f"neighbour is typically only {contrast:.0%} farther than its nearest. Treat the "
            "clusters and odd rows with caution, or keep fewer columns."
        )
    if mixture.n_components == "bic" and mixture.n_components_ >= mixture.max_components - 1:
        found.append(
            "More clusters kept fitting better, as they do for skewed columns or a continuum. "
            "Read them as slices of the table, not as natural groups."
        )
    return found
