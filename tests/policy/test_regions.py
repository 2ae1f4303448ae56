"""Decision regions agree with the borders worked out by hand."""

import numpy as np
import pandas as pd
import pytest

import prudent


@pytest.fixture(scope="module")
def fitted():
    rng = np.random.default_rng(0)
    y = rng.choice(["no", "yes"], 400)
    X = pd.DataFrame({"a": rng.normal(2 * (y == "yes")), "b": rng.normal(10 + (y == "yes"))})
    return prudent.models.LogisticClassifier().fit(X, y), X, y


def chance_of_yes(model, regions):
    a, b = np.meshgrid(regions.x, regions.y)
    return model.predict_proba(pd.DataFrame({"a": a.ravel(), "b": b.ravel()}))[:, 1].reshape(
        a.shape
    )


def test_the_rejected_zone_is_where_no_class_is_sure_enough(fitted):
    model, X, y = fitted
    regions = prudent.decision_regions(prudent.Policy(model, prudent.Costs({"reject": 0.2})), X, y)
    chance = chance_of_yes(model, regions)
    expected = np.select([chance > 0.8, chance < 0.2], ["yes", "no"], "reject")
    assert (np.array(regions.actions)[regions.chosen] == expected).all()
    assert regions.rejecting == ("reject",)
    assert (np.array(regions.labels)[regions.codes] == y).all()


def test_a_cost_column_off_the_plane_is_held_at_its_median(fitted):
    model, X, y = fitted
    actions = {"go": {"cost": {"no": "stake", "yes": 0}}, "stop": {"cost": 1}}
    rows = X.assign(stake=np.resize([1, 4, 100], len(X)))
    regions = prudent.decision_regions(
        model, rows, y, prudent.Costs({"actions": actions}), steps=40
    )
    assert ((regions.chosen == 0) == (chance_of_yes(model, regions) > 0.75)).all()
    assert regions.notes == ("stake is held at its median, 4.",)
    assert regions.rejecting == ()


def test_a_limit_narrows_the_zone_to_its_share_of_the_rows(fitted):
    model, X, y = fitted
    actions = {
        "no": {"cost": {"no": 0, "yes": 1}},
        "yes": {"cost": {"no": 1, "yes": 0}},
        "ask": {"cost": 0.01, "max_share": 0.1},
    }
    regions = prudent.decision_regions(model, X, y, prudent.Costs({"actions": actions}))
    cells = np.searchsorted(regions.y, X["b"]), np.searchsorted(regions.x, X["a"])
    assert np.mean(regions.chosen[cells] == 2) == pytest.approx(0.1, abs=0.02)


def test_three_columns_are_refused(fitted):
    _, X, y = fitted
    X = X.assign(c=X["a"] ** 2)
    with pytest.raises(prudent.PrudentError, match="exactly two columns"):
        prudent.decision_regions(prudent.models.LogisticClassifier().fit(X, y), X, y)


def test_a_cost_follows_the_grid_in_whatever_case_it_names_the_column(fitted):
    model, X, y = fitted
    costs = {"actions": {"act": {"cost": {"yes": 0, "no": "B - 9"}}, "wait": {"cost": 0.5}}}
    regions = prudent.decision_regions(model, X, y, costs, steps=30)
    acting = (1 - chance_of_yes(model, regions)) * (regions.y[:, None] - 9)
    assert (regions.chosen == (acting > 0.5)).all()
    assert not regions.notes
