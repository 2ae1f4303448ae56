"""One result of each kind, whose names are as awkward as names can be."""

import shutil

import numpy as np
import pandas as pd
import pytest

import prudent
from prudent import models

SCRIPT, MATHS, KANJI = NAMES = "<script>alert(1)</script>", "$x^$", "日本語"


@pytest.fixture(scope="session")
def names():
    return NAMES


@pytest.fixture(scope="session")
def table():
    rng = np.random.default_rng(0)
    codes = rng.integers(3, size=240)
    return pd.DataFrame(
        {
            MATHS: rng.normal(2 * codes),
            KANJI: rng.normal(1e9 * (codes == 1), 5e8),
            "_" + "unbroken" * 12: rng.normal(size=240),
            SCRIPT: np.array(NAMES)[codes],
        }
    )


@pytest.fixture(scope="session")
def classes(table):
    """A verdict on classes, and its decision regions."""
    X, y = table[[MATHS, KANJI]], table[SCRIPT]
    model = models.GaussianClassifier().fit(X[:100], y[:100])
    policy = prudent.Policy(model, prudent.Costs({"reject": 0.2}))
    verdict = prudent.evaluate(policy, X[100:], y[100:], importance=True)
    return verdict, prudent.decision_regions(policy, X, y)


@pytest.fixture(scope="session")
def numbers(table):
    X, y = table.drop(columns=KANJI), table[KANJI]
    model = prudent.Regressor(members=["linear"]).fit(X[:100], y[:100])
    policy = prudent.Policy(model, prudent.Costs({"quantity": {"under": 4, "over": 1}}))
    return prudent.evaluate(policy, X[100:], y[100:], importance=True)


@pytest.fixture(scope="session")
def curve(table):
    return prudent.fit_curve(
        table[MATHS][:40].rename(MATHS + KANJI), table[KANJI][:40].rename(SCRIPT)
    )


@pytest.fixture(scope="session")
def exploration(table):
    return prudent.explore(table, SCRIPT, clusters=3)


@pytest.fixture(scope="session")
def pages(classes, numbers, curve, exploration, tmp_path_factory):
    folder = tmp_path_factory.mktemp("pages")
    prudent.report.write_report(classes[0], folder / "classes.html", regions=classes[1])
    for name, result in ("numbers", numbers), ("curve", curve), ("exploration", exploration):
        prudent.report.write_report(result, folder / f"{name}.html")
    return folder


@pytest.fixture(scope="module")
def browser():
    if (chromium := shutil.which("chromium")) is None:
        pytest.skip("needs chromium on the PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)
