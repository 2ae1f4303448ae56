"""`explore`: column summaries, mutual information, clusters, principal components and outliers."""

from collections.abc import Collection, Hashable, Mapping
from dataclasses import replace
from functools import partial
from itertools import combinations

import numpy as np
import pandas as pd

from prudent.blend.encoders import encoding_notes, with_encoders
from prudent.errors import PrudentError, TableError
from prudent.exploration import embedding, pairs, structure, traits
from prudent.exploration.columns import Variable, some_of, summarise
from prudent.exploration.components import leading_components
from prudent.exploration.filling import INTERVAL, Imputation
from prudent.exploration.result import MAX_ROWS, Cluster, Dependence, Exploration, UnusualRow
from prudent.information import mutual_information
from prudent.models import GaussianMixture, KMeans, Novelty
from prudent.numerics.arrays import Floats, Ints, Table, random_rows
from prudent.numerics.settings import check_seed, check_whole
from prudent.tables import Source
from prudent.tables.frames import as_frame, find_column
from prudent.tables.writing import Destination, appending

_MAX_PAIRED = 16  # columns, as each pair costs a nearest-neighbour search
_MAX_CLUSTERED = 100  # columns, as a covariance costs the cube of their number
_UNUSUAL_ROWS = 6


def explore(
    table: Table,
    target: str | None = None,
    *,
    clusters: int | None = None,
    encoders: Mapping[str, str] | None = None,
    seed: int = 0,
) -> Exploration:
    """Summarise a table's columns, and find its clusters, principal components and outliers.

    Parameters
    ----------
    table : frame or matrix of shape (rows, columns)
        Columns that are constant or identifiers are summarised and then left out. Free text and
        encoded pictures enter by their first principal components.
    target : str, optional
        A column to rank the others against and to colour plots by. It does not affect the clusters.
    clusters : int, optional
        How many to find. By default BIC decides.
    encoders : dict, optional
        As for `Classifier`.
    seed : int
        Fixes the starts, and the sample of a long table that the models are fitted on.
    """
    from sklearn.metrics import adjusted_rand_score

    if clusters is not None:
        check_whole("clusters", clusters, 1)
    check_seed("seed", seed)
    if not isinstance(target, Hashable):
        raise PrudentError(f"target is the name of a column, not a {type(target).__name__}.")
    frame = as_frame(table)
    if frame.empty:
        raise TableError("The table is empty, so there is nothing to explore.")
    target = None if target is None else find_column(target, frame.columns)
    schema, pretrained = with_encoders(encoders, frame)
    variables = list(map(Variable, schema.columns, schema.arrays(frame).values()))
    columns = tuple(map(summarise, variables))
    outcome = next((one for one in variables if one.name == target), None)
    excluded = {one.name: one.left_out for one in columns if one.left_out and one.name != target}
    inputs = []
    for one in variables:
        if one is not outcome and one.name not in excluded:
            is_text = one.column.kind == "text"
            inputs += leading_components(one, pretrained.get(one.name)) if is_text else [one]
    named = [f"{name} ({reason})" for name, reason in excluded.items()]
    notes = [f"Left out: {some_of(named)}."] if named else []
    notes += encoding_notes(schema, pretrained, np.inf)
    if not inputs:
        raise TableError(" ".join(["No column is left to find structure in.", *notes]))
    at = random_rows(len(frame), MAX_ROWS, seed)
    if len(at) < len(frame):
        notes.append(f"The models were fitted on a random {len(at):,} rows, and applied to all.")

    typed = pd.DataFrame({one.name: one.typed() for one in inputs})
    sample = typed.iloc[at]
    pca = structure.principal_components(sample)
    components = pca.transform(typed)
    scores = np.pad(components, [(0, 0), (0, 1)])[:, :2]  # pc2 is 0 if there is only one
    ranked = _by_loading(inputs, at, scores[at])
    if len(ranked) > _MAX_CLUSTERED:
        notes.append(f"The clusters use the {_MAX_CLUSTERED} columns with the largest loadings.")
    clustered = [one.name for one in inputs if one in ranked[:_MAX_CLUSTERED]]
    mixture = structure.mixture(sample[clustered], clusters, seed)
    kmeans = KMeans(mixture.n_components_, random_state=seed).fit(sample)
    novelty = Novelty(random_state=seed).fit(sample)
    memberships = mixture.predict_proba(typed[clustered])
    labels, p_values = memberships.argmax(axis=1), novelty.p_value(typed)
    rows = pd.DataFrame({"cluster": labels, "membership": memberships.max(axis=1)}, frame.index)
    rows = rows.assign(pc1=scores[:, 0], pc2=scores[:, 1], novelty=p_values)

    if outcome is None and len(ranked) > _MAX_PAIRED:
        notes.append(
            f"Pairs were ranked among the {_MAX_PAIRED} columns with the largest loadings."
        )
    links = _links([one for one in inputs if outcome or one in ranked[:_MAX_PAIRED]], outcome, at)
    contrast = structure.contrast(sample, seed)
    return Exploration(
        target=target,
        rows=rows,
        columns=columns,
        links=links,
        clusters=_clusters(inputs, outcome, labels, mixture.n_components_),
        bic=dict(enumerate(mixture.criterion_.tolist(), clusters or 1)),
        agreement=float(adjusted_rand_score(labels[at], kmeans.labels_)),
        variance=pca.spectrum_[pca.spectrum_ > 0] / (pca.spectrum_.sum() or 1),
        dimension=pca.dimension_,
        contrast=contrast,
        oddities=_unusual_rows(inputs, p_values),
        pairs=pairs.sample(inputs, outcome, links, labels, seed),
        models={"mixture": mixture, "kmeans": kmeans, "pca": pca, "novelty": novelty},
        notes=tuple(notes),
        warnings=tuple(_warnings(len(inputs), contrast, mixture)),
        loadings=embedding.loadings(inputs, at, components[at]),
        embed=partial(embedding.tsne, typed, seed),
    )


def explore_file(
    source: Source,
    target: str | None = None,
    output: Destination = None,
    *,
    ignore: Collection[str] = (),
    clusters: int | None = None,
    seed: int = 0,
    verbatim: bool = False,
    fill: bool = False,
    encoders: Mapping[str, str] | None = None,
) -> Exploration:
    """`explore` a file without the columns in `ignore`, and write its `rows` to any `output`.

    With `fill`, the rows are written with their gaps filled as by `prudent.fill`, and with each
    filled cell's `<column>_lower` and `<column>_upper`, or `<column>_probability`.
    """
    batch = source.read(ignore=ignore)
    table = batch.frame.drop(columns=[find_column(name, source.names) for name in ignore])
    found = explore(table, target, clusters=clusters, encoders=encoders, seed=seed)
    cells, results = batch.cells, found.rows
    if fill:
        gaps = Imputation.learn(table, INTERVAL, seed)
        found = replace(found, filled=gaps.filled(table))
        cells = gaps.put_into(cells.set_axis(source.names, axis=1))
        results = pd.concat(
            [gaps.confidence_columns(table).set_axis(results.index), results], axis=1
        )
    if output is not None:
        with appending(source, output, verbatim=verbatim) as writer:
            writer.write(cells, results)
    return found


def _by_loading(inputs: list[Variable], at: Ints, scores: Floats) -> list[Variable]:
    """The columns, first those that the first two principal components explain best."""
    values = np.column_stack([one.values[at] for one in inputs])
    fits = (structure.standardised(values).T @ structure.standardised(scores)) ** 2
    return [inputs[place] for place in np.argsort(-fits.sum(axis=1), kind="stable")]


def _links(inputs: list[Variable], outcome: Variable | None, at: Ints) -> tuple[Dependence, ...]:
    compared = [(one, outcome) for one in inputs] if outcome else combinations(inputs, 2)
    links = [
        Dependence(one.name, other.name, mutual_information(one[at].typed(), other[at].typed()))
        for one, other in compared
    ]
    return tuple(sorted(links, key=lambda link: -link.information))


def _clusters(
    inputs: list[Variable], outcome: Variable | None, labels: Ints, count: int
) -> tuple[Cluster, ...]:
    return tuple(
        Cluster(
            share=float(members.mean()),
            traits=traits.distinguishing(inputs, members),
            outcome=traits.typical(outcome[members]) if outcome else None,
        )
        for members in labels == np.arange(count)[:, None]
    )


def _unusual_rows(inputs: list[Variable], novelty: Floats) -> tuple[UnusualRow, ...]:
    positions = np.arange(len(novelty))
    return tuple(
        UnusualRow(int(row), float(novelty[row]), traits.distinguishing(inputs, positions == row))
        for row in np.argsort(novelty, kind="stable")[:_UNUSUAL_ROWS]
    )


def _warnings(columns: int, contrast: float, mixture: GaussianMixture) -> list[str]:
    found = []
    if columns >= 20 and contrast < 1:
        found.append(
            f"With {columns:,} columns, distances are nearly all alike: a row's farthest "
            f"neighbour is typically only {contrast:.0%} farther than its nearest. Treat the "
            "clusters and outliers with caution, or keep fewer columns."
        )
    if mixture.n_components == "bic" and mixture.n_components_ >= mixture.max_components - 1:
        found.append(
            "More clusters kept fitting better, as they do for skewed columns or a continuum. "
            "Read them as a partition of the table, not as natural groups."
        )
    return found
