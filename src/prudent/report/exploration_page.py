"""The page of `explore`."""

from collections.abc import Iterator

from prudent.exploration.result import Exploration
from prudent.phrases import counted, percent
from prudent.report import exploration_figures as figures
from prudent.report.page import Grid, Page, Panel, Section, Tile

MAX_COLUMNS = 300


def exploration_page(found: Exploration) -> Page:
    size = counted(len(found.columns), "column")
    return Page(
        kind="exploring a table",
        title=f"The table, by {found.target}" if found.target else "What is in this table",
        tiles=[
            Tile("Rows", f"{len(found.rows):,}", f"of {size}"),
            Tile("Clusters", str(len(found.clusters)), "by a Gaussian mixture"),
            Tile("Components", str(found.dimension), "stand out from noise"),
            Tile("Clear outliers", f"{found.outliers:,}", "far beyond the other rows"),
        ],
        sentences=found.sentences(),
        warnings=found.warnings,
        sections=[
            Section("Dependence between columns", list(_dependence(found))),
            Section("Clusters and outliers", list(_clustering(found))),
            Section("The columns", [_columns(found)]),
        ],
    )


def _dependence(found: Exploration) -> Iterator[Panel]:
    if found.pairs.columns:
        shown = len(found.pairs.positions)
        sampled = f" A random {shown:,} rows are shown." * (shown < len(found.rows))
        yield Panel(
            "Pair plot",
            f"The most informative numeric columns, coloured by {found.target or 'cluster'}. The "
            f"diagonal shows each column's density.{sampled}",
            figures.plot_pairs(found),
        )
    if found.links:
        yield Panel(
            f"Mutual information with {found.target}" if found.target else "Mutual information",
            "Mutual information measures any dependence, linear or not. It is 0 for "
            "unrelated columns, and 0.69 is one bit.",
            figures.plot_information(found),
        )
    yield Panel(
        "How many directions matter",
        "Principal components of the standardised numbers. A few tall bars mean that many columns "
        "are strongly correlated.",
        figures.plot_variance(found),
    )
    if not found.loadings.empty:
        yield Panel(
            "Loadings",
            "Each column's correlation with each principal component. Columns that are strong on "
            "the same component move together, or against each other if their signs differ.",
            figures.plot_loadings(found),
        )


def _clustering(found: Exploration) -> Iterator[Panel]:
    yield Panel(
        "A map of the rows",
        "The first two principal components. Clusters that overlap here may lie apart in "
        "other directions.",
        figures.plot_clusters(found),
    )
    if not found.embedding.empty:
        yield Panel(
            "A nonlinear map",
            f"t-SNE keeps similar rows together, here for {len(found.embedding):,} rows and with "
            "the categories too. The sizes of groups and the distances between them mean little.",
            figures.plot_embedding(found),
        )
    if len(found.bic) > 1:
        yield Panel(
            "How many clusters",
            "BIC weighs fit against complexity, and lower is better. A clear valley means distinct "
            "groups; a long slope means a continuum.",
            figures.plot_cluster_count(found),
        )
    if len(found.clusters) > 1:
        outcome = [found.target] if found.target else []
        rows = [
            (
                f"{code} ({percent(one.share)})",
                "; ".join(one.traits) or "close to the middle in every column",
                *[one.outcome or "" for _ in outcome],
            )
            for code, one in enumerate(found.clusters)
        ]
        yield Panel(
            "What sets each cluster apart",
            "Each cluster's share of the rows, and its medians or commonest values where they "
            "differ most from the rest.",
            grid=Grid(("Cluster", "Traits", *outcome), rows, words=3),
        )
    yield Panel(
        "The oddest rows",
        "Counted from 1, below the header, with what sets each apart from the rest. Novelty is "
        f"a p-value: by chance alone the least would be about {1 / len(found.rows):.1g} here.",
        grid=Grid(
            ("Row", "Traits", "Novelty"),
            [
                (f"{one.position + 1:,}", "; ".join(one.traits) or "a mix", f"{one.novelty:.1g}")
                for one in found.oddities
            ],
            words=2,
        ),
    )


def _columns(found: Exploration) -> Panel:
    rows: list[list[str | list[float]]] = [
        [
            column.name,
            column.kind,
            [share / max(column.shape) for share in column.shape] or "",
            column.typical,
            "<0.1%"
            if 0 < column.missing < 1e-3
            else percent(column.missing) * (column.missing > 0),
            f"{column.distinct:,}",
        ]
        for column in found.columns[:MAX_COLUMNS]
    ]
    return Panel(
        "Summary statistics",
        "Numbers and dates show their median and range, and categories their commonest values."
        + f" These are the first {MAX_COLUMNS}." * (len(found.columns) > MAX_COLUMNS),
        grid=Grid(("Column", "Kind", "Shape", "Typical", "Gaps", "Distinct"), rows, words=4),
    )
