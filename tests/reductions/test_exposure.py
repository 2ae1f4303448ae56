import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import PoissonRegressor

import prudent
from prudent import PrudentError, Regressor


@pytest.fixture(scope="module")
def policies():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"risk": rng.normal(size=2000), "years": rng.uniform(0.05, 3, 2000)})
    table["claims"] = rng.poisson(table["years"] * np.exp(0.5 * table["risk"] - 1))
    return table.assign(cost=rng.gamma(2 * table["claims"], 500))


def fit(table, target, **roles):
    model = Regressor(members=["linear"], exposure="years")
    return model.fit(table[["risk", "years"]], table[target], **roles)


@pytest.mark.parametrize("target", ["claims", "cost"])
def test_the_mean_is_proportional_to_it(target, policies, tmp_path):
    prudent.save(fitted := fit(policies, target), tmp_path / "m.prudent")
    model, rows = prudent.load(tmp_path / "m.prudent"), policies[:50]
    one, ten, none = (model.predict_dist(rows.assign(years=years)) for years in (1, 10, 0))
    assert_allclose(ten.mean(), 10 * one.mean())
    assert (none.mass(0) == 1).all()
    assert_allclose(one.mass(0), np.exp(-np.exp(0.5 * rows["risk"] - 1)), atol=0.08)
    assert model.predict(policies).sum() == pytest.approx(policies[target].sum(), rel=0.02)
    assert (model.uncertainty(rows)["limited_data"] > 0).all()
    assert prudent.held_out_verdict(fitted, policies).rows == 2000


def test_an_amount_that_the_exposure_determines(policies):
    table = policies[:300].assign(cost=3 * policies["years"])
    assert_allclose(fit(table, "cost").predict(table), table["cost"], rtol=1e-3)


def test_the_exposure_is_not_a_column_to_predict_from(policies):
    model, claims = Regressor(members=["linear"], exposure="years"), policies["claims"]
    X = policies[["years"]]
    assert model.fit(X, claims).predict(X).sum() == pytest.approx(claims.sum(), rel=0.01)


def test_rows_without_exposure_are_no_drift(policies):
    table = policies.assign(
        years=policies["years"].mask(policies["claims"] + policies.index % 4 == 0, 0)
    )
    assert not prudent.drift(fit(table, "claims"), table).drifted
    assert prudent.drift(fit(table, "claims"), table.assign(years=2 * table["years"])).drifted


def test_counts_of_zero_are_named(policies):
    with pytest.raises(PrudentError, match="a count of 0"):
        fit(policies, "claims", counts=np.zeros(len(policies)))


def test_the_linear_member_is_a_poisson_glm_with_an_offset(policies):
    years = policies["years"]
    peer = PoissonRegressor(alpha=0).fit(policies[["risk"]], policies["claims"] / years, years)
    expected = years * peer.predict(policies[["risk"]])
    assert_allclose(fit(policies, "claims").predict(policies), expected, rtol=0.03, atol=0.01)


@pytest.mark.parametrize("target", ["claims", "cost"])
def test_the_exposure_alone_is_no_skill(target, policies):
    summary = fit(policies.assign(risk=policies["risk"].to_numpy()[::-1]), target).summary_
    assert summary.guess_score - summary.score < 0.005 * summary.guess_score


@pytest.mark.parametrize("role", ["groups", "time", "sample_weight", "counts"])
def test_it_goes_with_the_other_roles(role, policies):
    model = fit(policies, "claims", **{role: 1 + np.arange(2000) // 400})
    assert model.predict(policies).sum() == pytest.approx(policies["claims"].sum(), rel=0.06)


def test_rows_without_exposure_say_nothing_and_may_have_no_event(policies):
    idle = policies.assign(years=policies["years"].where(policies.index >= 20, 0))
    with pytest.raises(PrudentError, match=r"'years', row \d+: the exposure is 0"):
        fit(idle, "claims")
    idle.loc[:19, "claims"] = 0
    assert fit(idle, "claims").summary_.rows == 1980
    for years in -1, np.nan:
        with pytest.raises(PrudentError, match="an exposure must be a number"):
            fit(policies.assign(years=years), "claims")
    with pytest.raises(PrudentError, match="must be a frame"):
        Regressor(exposure="years").fit(policies.to_numpy(), policies["claims"])
