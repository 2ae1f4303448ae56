"""An exported query against `decide`, on SQLite and on a PostgreSQL server of the tests' own."""

import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pytest

import prudent
from prudent import models
from prudent.cli import main
from prudent.formulas.formula import OPERATIONS
from prudent.sql import actions
from prudent.sql.exporting import export_sql
from tests.tables.test_databases import postgres, server, sqlite  # noqa: F401

pytestmark = pytest.mark.filterwarnings("ignore::prudent.PrudentWarning")

ODD = 'a "b"; DROP TABLE cases --'
LEVELS = ["O'Hare", "x'); DROP TABLE cases; --", "École", "back\\slash", "v1", "none", "7"]
COSTS = {
    "actions": {
        "let's go": {"cost": {"no": 0, "it's": "max(1, sqrt(stake)) * (1 + (plan == 'gold'))"}},
        "stop": {"cost": {"no": "log(stake) / 2 + (2 < stake <= 4)", "it's": -0.1}},
        'ask "why"': {"cost": "min(0.8, exp(-stake) + abs(-stake) ** 0.5 / 3)", "surcharge": 0.05},
    }
}


def cases(rows, seed, classes=("no", "it's")):
    rng = np.random.default_rng(seed)
    x, level = rng.normal(size=rows).round(1), rng.integers(len(LEVELS), size=rows)
    flag = rng.random(rows) < 0.4
    signal = 1.5 * x + level % 3 - 1 + flag + rng.logistic(size=rows)
    cuts = np.quantile(signal, np.linspace(0, 1, len(classes) + 1)[1:-1])
    return pd.DataFrame(
        {
            "x": np.where(rng.random(rows) < 0.1, np.nan, x),
            ODD: pd.Series(np.array(LEVELS)[level]).mask(rng.random(rows) < 0.08),
            "flag": flag,
            "stake": rng.integers(1, 9, rows),
            "plan": rng.choice(["gold", "basic"], rows),
            "y": np.array(classes)[np.digitize(signal, cuts)],
        }
    )


def awkward():
    """Fresh rows with new gaps, unseen levels, other spellings and far values."""
    new = cases(300, 1).drop(columns="y").astype({"flag": "boolean"})
    new.loc[:7, ODD] = ["new", " o'hare ", "ÉCOLE", "NA", "", "None", "7.0", "V1"]
    new.loc[8:9, "x"] = [1e6, -1e6]
    new.loc[10, "flag"], new.loc[11, "plan"] = pd.NA, "GOLD"
    return new


@pytest.fixture(params=["sqlite", pytest.param("postgres", marks=pytest.mark.slow)])
def answers(request):
    database = request.getfixturevalue(request.param)

    def run(query, rows):
        prudent.write_table(rows.assign(id=range(len(rows))), database / "cases")
        with closing(database.connect()) as connection, closing(connection.cursor()) as cursor:
            cursor.execute(query)
            names = [each[0] for each in cursor.description]
            found = pd.DataFrame(cursor.fetchall(), columns=names)
        return found.sort_values("id", ignore_index=True)

    return run


def assert_decides_alike(answers, policy, rows, query=None):
    found, wanted = answers(query or export_sql(policy, keep="id"), rows), policy.decide(rows)
    assert found["action"].tolist() == wanted["action"].astype(str).tolist()
    figures = [name for name in wanted if name.startswith(("p_", "cost_", "expected_cost"))]
    np.testing.assert_allclose(found[figures], wanted[figures], rtol=0, atol=1e-9)
    return found


def fitted(table, costs=None, **options):
    options = {"n_jobs": 1, "effort": "quick"} | options
    return prudent.Policy(prudent.Classifier(**options).fit(table, "y"), costs)


@pytest.fixture(scope="module")
def card():
    return fitted(cases(500, 0), COSTS, members=["scorecard"])


@pytest.mark.slow
def test_a_scorecard_gives_its_points_and_decides_alike(answers, card):
    found = assert_decides_alike(answers, card, rows := awkward())
    assert found["action"].nunique() == 3
    risks = card.model.readable_.risks_
    np.testing.assert_allclose(risks[found["points"]], card.model.predict_proba(rows)[:, 1])


@pytest.mark.parametrize(
    "options",
    [
        {"members": ["linear"]},
        {"members": ["tree"]},
        {"members": ["linear"], "monotone": {"x": "it's"}},
        {"members": ["linear", models.TreeClassifier(None, 1), "scorecard"]},
    ],
    ids=["linear", "tree", "monotone", "blend"],
)
@pytest.mark.slow
def test_a_calibrated_model_decides_alike(answers, options):
    assert_decides_alike(answers, fitted(cases(500, 0), COSTS, **options), awkward())


@pytest.mark.parametrize("model", [models.LogisticClassifier(), models.TreeClassifier()], ids=str)
def test_a_single_model_of_several_classes_may_reject(answers, model):
    table = cases(400, 0, classes=(1, 2, 3, 4))
    policy = prudent.Policy(model.fit(table.drop(columns="y"), table["y"]), {"reject": 0.5})
    assert "reject" in set(assert_decides_alike(answers, policy, awkward())["action"])


@pytest.mark.slow
def test_a_class_of_one_row_and_a_category_of_many_levels(answers):
    table, rng = cases(900, 0, classes=("a", "b", "c")), np.random.default_rng(0)
    table = table.assign(shop=table["y"] + rng.integers(50, size=900).astype(str))
    table.loc[0, "y"] = "lone"
    rows = awkward().assign(shop=[*table["shop"][:298], "new", None])
    assert_decides_alike(answers, fitted(table, members=["linear", "tree"]), rows)


@pytest.mark.slow
def test_a_guarantee_steers_the_query_too(answers):
    go, stop = {"cost": {"no": 0, "it's": 1}}, {"cost": {"no": 1, "it's": 0}}
    costs = {"actions": {"go": go, "stop": stop | {"min_recall": {"it's": 0.9}}}}
    policy = prudent.fit(cases(500, 0), "y", costs, model="linear", jobs=1)
    found = assert_decides_alike(answers, policy, awkward())
    assert found.loc[found["p_it's"] < 0.45, "action"].eq("stop").any()


@pytest.mark.slow
def test_concealed_levels_are_named_from_the_table_or_refused(answers, tmp_path, capsys):
    table, rows = cases(300, 0), awkward()
    table.loc[:3, ODD], rows.loc[20, ODD] = "Secret Street", "secret street"
    model, data, query = (str(tmp_path / name) for name in ("m.prudent", "past.csv", "q.sql"))
    prudent.write_table(table, data)
    prudent.fit(data, "y", COSTS, model="linear", jobs=1, output=model)
    assert main(["export", model, "-o", query]) == 2
    assert "conceals the names of 1 " in capsys.readouterr().err
    assert main(["export", model, "-o", query, "--data", data, "--keep", "id"]) == 0
    text = (tmp_path / "q.sql").read_text(encoding="utf-8")
    assert_decides_alike(answers, prudent.load(model), rows, text)


@pytest.fixture(scope="module")
def tree():
    table = cases(300, 0)
    return models.TreeClassifier(2).fit(table[["x"]], table["y"])


def test_a_row_that_cannot_be_read_or_priced_gets_no_action(answers, tree):
    costs = {"actions": {"go": {"cost": "1 / stake"}, "stop": {"cost": "log(stake - 1)"}}}
    rows = pd.DataFrame(
        {
            "x": ["0.5", "NA", "-1e-2", "1,5", "2024-01-05", "0.5", "0.5", "0.5"],
            "stake": [2, 2, 2, 2, 2, 0, 1, None],
        }
    )
    found = answers(export_sql(tree, costs, keep="id"), rows)
    assert found["action"].notna().tolist() == [True] * 3 + [False] * 5
    wanted = tree.predict_proba(pd.DataFrame({"x": [0.5, np.nan, -0.01]}))[:, 1]
    np.testing.assert_allclose(found["p_no"][:3], wanted)
    assert found["p_no"][3:5].isna().all()


def test_a_missing_column_is_an_error_and_not_text(tree):
    with closing(sqlite3.connect(":memory:")) as connection:
        connection.execute("CREATE TABLE cases (other REAL)")
        with pytest.raises(sqlite3.OperationalError, match="no such column"):
            connection.execute(export_sql(tree))


def test_every_operation_of_a_formula_has_its_sql():
    assert actions._OPERATIONS.keys() >= OPERATIONS.keys()


@pytest.mark.parametrize(
    ("costs", "named"),
    [
        ({"reject": {"cost": 0.2, "max_count": 3}}, "the max_count of 'reject'"),
        ({"risk": {"tail": 0.1, "weight": 0.5}}, "the costs' risk"),
        ({"actions": {"x" * 60: {"cost": 1}}}, "the name 'cost_xxx"),
        ({"actions": {"a\0b": {"cost": 1}}}, "the text .* NUL"),
    ],
)
def test_costs_that_sql_cannot_hold_are_refused_by_name(tree, costs, named):
    with pytest.raises(prudent.PrudentError, match=f"SQL cannot hold {named}"):
        export_sql(tree, costs)


@pytest.mark.slow
def test_models_that_sql_cannot_hold_are_refused_by_name():
    table = cases(100, 0)
    dated = table.assign(day=pd.date_range("2024-01-01", periods=20).repeat(5))
    refused = {
        "the member 'gaussian'": fitted(table, members=["gaussian"]),
        "the column 'day'": models.LogisticClassifier().fit(dated.drop(columns="y"), table["y"]),
        "a model of the kind TreeRegressor": models.TreeRegressor().fit(table, table["stake"]),
    }
    for named, model in refused.items():
        with pytest.raises(prudent.PrudentError, match=f"SQL cannot hold {named}"):
            export_sql(model)


@pytest.mark.slow
def test_a_blend_that_answers_repeated_rows_apart_is_refused():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(100, 3)), columns=["a", "b", "c"])
    table = X.assign(y=X["a"] + rng.logistic(size=100) > 0).loc[np.tile(X.index, 3)]
    model = prudent.Classifier(members=["linear", "tree"], n_jobs=1).fit(table, "y")
    assert model.blend_.for_repeats
    with pytest.raises(prudent.PrudentError, match="SQL cannot hold the second blend"):
        export_sql(model)
