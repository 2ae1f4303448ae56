"""`explore` finds what was planted, claims nothing of noise, and takes awkward tables."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics import adjusted_rand_score

import prudent


@pytest.fixture(scope="module")
def planted():
    rng = np.random.default_rng(0)
    group = rng.permutation(np.repeat([0, 1], [280, 120]))
    wave = rng.uniform(-1, 1, 400)
    table = pd.DataFrame(
        {
            "row": np.arange(400),
            "name": [f"n{row}" for row in range(400)],
            "same": 1,
            "length": rng.normal(10 * group, 1),
            "colour": np.where(group, "red", "blue"),
            "noise": rng.normal(size=400),
            "wave": rng.normal(size=400),
        },
        index=np.arange(400)[::-1] * 10,
    )
    table["price"] = table["wave"] ** 2 + 0.1 * wave
    table.iloc[17, table.columns.get_loc("noise")] = 30
    table.iloc[:40, table.columns.get_loc("length")] = np.nan
    return table, group


@pytest.fixture(scope="module")
def found(planted):
    return prudent.explore(planted[0], "Price", clusters=2)


def test_columns_are_summarised_and_useless_ones_left_out(found, planted):
    columns = {column.name: column for column in found.columns}
    assert [name for name in columns if columns[name].left_out] == ["row", "name", "same"]
    assert columns["length"].missing == pytest.approx(0.1)
    assert columns["length"].statistics["median"] == planted[0]["length"].median()
    assert sum(columns["length"].shape) == pytest.approx(0.9)
    assert columns["colour"].typical == "blue 70%, red 30%"
    assert found.models["mixture"].schema_.names == ["length", "colour", "noise", "wave"]


def test_a_curved_link_ranks_first(found):
    assert found.links[0].column == "wave"
    assert found.links[0].information > 1 > 0.1 > found.links[1].information
    assert "Most informative about price: wave." in found.sentences()


def test_clusters_are_found_and_described(found, planted):
    table, group = planted
    assert found.rows.index.equals(table.index)
    assert np.mean(found.rows["cluster"] == group) > 0.99
    assert found.clusters[1].share == pytest.approx(0.3, abs=0.01)
    assert {trait.split(" (")[0] for trait in found.clusters[1].traits} == {
        "high length",
        "colour is red",
    }


def test_an_outlier_is_named_with_its_reason(found):
    assert found.outliers == 1
    assert found.oddities[0].position == 17
    assert "row 18: high noise (30)" in repr(found)


def test_the_models_give_the_rows_again_from_the_raw_table(found, planted, tmp_path):
    for name, model in found.models.items():
        prudent.save(model, tmp_path / name)
    table, load = planted[0], lambda name: prudent.load(tmp_path / name)
    assert (load("mixture").predict(table) == found.rows["cluster"]).all()
    assert_allclose(load("pca").transform(table)[:, :2], found.rows[["pc1", "pc2"]])
    assert_allclose(load("novelty").p_value(table), found.rows["novelty"])


def test_pair_plot_densities_hold_each_groups_share(found):
    pairs = found.pairs
    column = pairs.columns.index("wave")
    shares = np.trapezoid(pairs.densities[column], pairs.grids[column])
    assert [name.split()[0] for name in pairs.groups] == ["up", "up", "up", "over"]
    assert_allclose(shares, 0.25, atol=0.02)


def test_bic_finds_the_species_without_a_target(examples):
    table = prudent.read_table(examples / "penguins.csv")
    found = prudent.explore(table.filter(regex="_mm$|_g$"))
    assert adjusted_rand_score(found.rows["cluster"], table["species"]) > 0.9
    assert min(found.bic, key=found.bic.get) == len(found.clusters) == 3
    assert {found.links[0].column, found.links[0].other} == {"flipper_length_mm", "body_mass_g"}


@pytest.mark.parametrize(("columns", "warned"), [(5, False), (120, True)])
@pytest.mark.slow
def test_noise_shows_no_structure_and_many_columns_bring_a_warning(columns, warned):
    found = prudent.explore(np.random.default_rng(0).normal(size=(200, columns)))
    assert (len(found.clusters), found.dimension, found.outliers) == (1, 0, 0)
    assert "most dependent" not in repr(found)
    assert ("distances are nearly all alike" in repr(found)) == warned


def test_many_columns_with_real_contrast_bring_no_warning():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 2)) @ rng.normal(size=(2, 30)) + 0.1 * rng.normal(size=(200, 30))
    found = prudent.explore(X)
    assert (found.dimension, found.warnings) == (2, ())


def test_a_long_table_is_sampled_but_every_row_is_scored():
    rng = np.random.default_rng(0)
    codes = np.r_[rng.choice(["1", "2", "3"], 19_000), rng.choice(["x", "y"], 1000)]
    found = prudent.explore({"size": rng.normal(size=20_000), "code": codes}, clusters=1)
    assert found.rows.notna().all(axis=None)
    assert len(found.rows) == 20_000
    assert "a random 5,000 rows" in found.notes[0]


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        ({"a": []}, {}, "empty"),
        ({"a": [1, 1], "b": [1, 2]}, {"target": "b"}, r"No column is left.*a \(one value\)"),
        ({"size": [1, 2, 4]}, {"target": "sise"}, "Did you mean 'size'"),
        ({"size": [1, 2, 4]}, {"clusters": 0}, "1 or more"),
        ({"size": [1, 2, 4]}, {"clusters": 5}, "Ask for fewer"),
    ],
)
def test_mistakes_are_named(table, options, message):
    with pytest.raises(prudent.PrudentError, match=message):
        prudent.explore(table, **options)


def test_the_findings_are_strict_json(found):
    plain = json.loads(json.dumps(found.to_dict(), allow_nan=False))
    assert (plain["rows"], plain["oddities"][0]["position"]) == (400, 17)


def test_row_numbers_with_some_missing_are_left_out(examples):
    table = prudent.read_table(examples / "iris.csv").assign(serial=range(150))
    found = prudent.explore(table.sample(frac=0.75, random_state=0), "Species")
    assert "Left out: serial (a row number)." in found.notes
