"""What the pages hold, and how they are written."""

import html
import re

import numpy as np
import pandas as pd
import pytest

import prudent
from prudent.report import write_report

PANELS = {
    "classes": "Decision regions; The costs, as understood; The mix of actions; Cost against "
    "threshold; If the costs were different; Reliability; The reject curve; ROC; Precision and "
    "recall; The columns that matter; How the rows were split",
    "numbers": "The quantities chosen; Where outcomes fell (PIT); Coverage of intervals",
    "curve": "Where new points should fall; Curves that the data allow; Error against order; "
    "Error against penalty; Evidence for each order",
    "exploration": "Pair plot; How many directions matter; A map of the rows; The oddest rows",
}


@pytest.mark.parametrize("name", PANELS)
@pytest.mark.slow
def test_a_page_is_small_and_says_how_to_read_each_panel(name, pages):
    text = (pages / f"{name}.html").read_text(encoding="utf-8")
    captions = dict(re.findall(r"<h3>(.*?)</h3><p>(.*?)</p>", text))
    assert set(PANELS[name].split("; ")) <= set(captions)
    assert all(how.endswith(".") for how in captions.values())
    assert len(text.encode()) < 2e6
    ids = re.findall(r' id="(.*?)"', text)
    assert len(ids) == len(set(ids))


@pytest.mark.slow
def test_the_answer_comes_before_any_figure(pages, numbers):
    opening = (pages / "numbers.html").read_text(encoding="utf-8").partition("<svg")[0]
    for sentence in numbers.sentences():
        assert sentence in html.unescape(opening)


@pytest.mark.slow
def test_a_blend_shows_its_members(table, tmp_path):
    X, y = table.iloc[:, :2], table.iloc[:, -1]
    model = prudent.Classifier(members=["gaussian", "tree"]).fit(X[:100], y[:100])
    write_report(prudent.evaluate(model, X[100:], y[100:]), tmp_path / "p.html", title="Mine")
    text = (tmp_path / "p.html").read_text(encoding="utf-8")
    assert "<h1>Mine</h1>" in text
    assert ">gaussian</text>" in text.partition("<h3>The members</h3>")[2]
    assert "What the decisions cost" not in text


AWKWARD = {
    "two rows": ({"a": [1, 2]}, None),
    "no numbers": ({"a": list("xyzx") * 8, "b": [True, False] * 16}, "b"),
    "dates, prose and gaps": (
        {
            "day": pd.date_range("2024-01-01", periods=30).insert(3, pd.NaT),
            "remark": [f"it was number {row} of the lot" for row in range(31)],
            "empty": np.nan,
            "size": [np.nan, *np.sqrt(range(30))],
        },
        "remark",
    ),
}


@pytest.mark.parametrize("name", AWKWARD)
@pytest.mark.slow
def test_awkward_tables_get_a_page(name, tmp_path):
    columns, target = AWKWARD[name]
    write_report(prudent.explore(columns, target), tmp_path / "p.html")
    text = (tmp_path / "p.html").read_text(encoding="utf-8")
    assert all(f">{column}</th>" in text for column in columns)
    assert not re.search(r">[^<]*\b(nan|inf)\b", text)


@pytest.mark.slow
def test_a_crowded_page_stays_under_two_megabytes(tmp_path):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.uniform(size=(3000, 6))).assign(kind=rng.choice(list("abcdefghij"), 3000))
    write_report(prudent.explore(X, "kind", clusters=2), tmp_path / "p.html")
    assert (tmp_path / "p.html").stat().st_size < 2e6


def test_a_mistake_leaves_the_old_page(tmp_path, curve, classes):
    (path := tmp_path / "p.html").write_text("old")
    with pytest.raises(prudent.PrudentError, match="not from a DataFrame"):
        write_report(curve.orders, path)
    with pytest.raises(prudent.PrudentError, match="plot_regions"):
        write_report(curve, path, regions=classes[1])
    assert path.read_text() == "old"
