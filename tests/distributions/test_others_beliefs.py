"""Beliefs that come from elsewhere: SciPy, a network's logits, a table of quantiles."""

import numpy as np
import pandas as pd
import pytest
from scipy import integrate, stats
from scipy.special import expit

from prudent.decisions import decide, read_quantiles
from prudent.distributions import Categorical, Normal, Transform, Transformed, as_distribution
from prudent.errors import PrudentError

pytestmark = pytest.mark.filterwarnings("error")

FROZEN = {
    "gamma": lambda k: stats.gamma(0.4 * k, scale=3),
    "beta": lambda k: stats.beta(a=0.5, b=k, loc=2, scale=5),
    "laplace": lambda k: stats.laplace(k, 2),
    "uniform": lambda k: stats.uniform(-1, k),
    "pareto": lambda k: stats.pareto(1.5 + k),
    "t": lambda k: stats.t(2 + k, 1),
    "norm": lambda k: stats.norm(k),
    "nbinom": lambda k: stats.nbinom(k, 0.3),
    "shifted poisson": lambda k: stats.poisson(k, loc=3),
    "hypergeom": lambda k: stats.hypergeom(30, 7 + k, 12),
    "randint": lambda k: stats.randint(-2, 3 * k),
}


@pytest.mark.parametrize("frozen", FROZEN.values(), ids=FROZEN)
def test_a_frozen_distribution_gives_the_newsvendors_order(frozen):
    choices = decide(frozen(np.array([1, 4])), {"quantity": {"under": 3.9, "over": 1.1}})
    for k, (quantity, cost) in zip((1, 4), choices.iloc[:, :2].to_numpy(), strict=True):
        one = frozen(k)
        assert quantity == pytest.approx(one.ppf(0.78))
        if hasattr(one, "pmf"):
            y = np.arange(-5, 300)
            short = one.pmf(y) @ np.maximum(y - quantity, 0)
        else:
            short = integrate.quad(one.sf, quantity, one.support()[1])[0]
        assert cost == pytest.approx(5 * short + 1.1 * (quantity - one.mean()), rel=1e-6)


def test_named_actions_and_a_searched_loss_take_a_frozen_distribution():
    belief = stats.gamma([2, 5], scale=3)
    actions = {"wait": {"cost": "900 * (outcome > 20)"}, "act": {"cost": 50}}
    assert list(decide(belief, {"actions": actions})["cost_wait"]) == pytest.approx(
        900 * belief.sf(20)
    )
    searched = decide(belief, {"quantity": {"cost": "2 * quantity - 5 * min(quantity, outcome)"}})
    assert list(searched["quantity"]) == pytest.approx(belief.ppf(0.6), rel=2e-3)


def test_closed_forms_of_the_crps_and_tabulated_distributions():
    # Gneiting and Raftery's E|Y − y| − E|Y − Y′| / 2, for the exponential and the uniform.
    assert as_distribution(stats.expon()).crps(2) == pytest.approx(2 + 2 * np.exp(-2) - 1.5)
    assert as_distribution(stats.uniform()).crps(0.3) == pytest.approx(0.29 - 1 / 6)
    listed = as_distribution(stats.rv_discrete(values=([0.5, 2.25], [0.25, 0.75])))
    assert listed.partial_mean(1) == pytest.approx(0.75 * 1.25)
    assert as_distribution(stats.rv_histogram(([1, 3], [0, 1, 2]))).cdf(1.5) == pytest.approx(0.625)
    assert as_distribution(stats.cauchy()).partial_mean(1) == np.inf


@pytest.mark.parametrize(
    ("belief", "message"),
    [
        (stats.gamma, "frozen SciPy"),
        (stats.multivariate_normal([0, 0]), "one variable"),
        (np.array([0.2, 0.8]), "Categorical"),
        (stats.gamma([1, -1]), "Row 1.*a=-1"),
        (stats.laplace([0, np.nan]), "Row 1"),
        (stats.gamma(np.ones((2, 2))), "one per row"),
        (stats.zipf(2.5), "QuantileTable"),
        (stats.poisson(2, loc=0.5), "whole loc"),
    ],
)
def test_what_is_no_belief(belief, message):
    with pytest.raises(PrudentError, match=message):
        decide(belief)


def test_a_falling_transform_and_one_that_turns():
    minus_log = Transform(lambda x: -np.log(x), lambda y: np.exp(-y), lambda x: -np.log(x))
    belief, truth = Transformed(stats.uniform(), minus_log), stats.expon()
    points = np.array([-1, 0.2, 1, 30])
    assert belief.cdf(points) == pytest.approx(truth.cdf(points))
    assert belief.log_prob(points) == pytest.approx(truth.logpdf(points))
    assert np.ravel(belief.interval(0.9)) == pytest.approx(truth.interval(0.9))
    square = Transform(np.square, np.sqrt, lambda x: np.log(2 * np.abs(x)))
    assert Transformed(Normal(10, 1), square).cdf(121) == pytest.approx(stats.norm.cdf(1))
    with pytest.raises(PrudentError, match="only rise or only fall"):
        Transformed(Normal(1, 1), square)
    with pytest.raises(PrudentError, match="only rise or only fall"):
        Transformed(Normal(1, 1), minus_log)
    with pytest.raises(PrudentError, match="does not undo"):
        Transformed(Normal(-10, 1), square)


def test_logits():
    belief = Categorical.from_logits([[1000, 1000 + np.log(3), -np.inf]], list("abc"))
    assert belief.probabilities[0] == pytest.approx([0.25, 0.75, 0])
    assert Categorical.from_logits([[2], [-1]], ["no", "yes"]).mass("yes") == pytest.approx(
        expit([2, -1])
    )
    by_name = Categorical.from_logits(pd.DataFrame({"b": [2], "a": [0]}), ["a", "b"])
    assert by_name.mass("b") == pytest.approx(expit(2))
    with pytest.raises(PrudentError, match=r"reshape\(-1, 1\)"):
        Categorical.from_logits([0.3, 2, 1], ["no", "yes"])
    with pytest.raises(PrudentError, match="row 1 has nan"):
        Categorical.from_logits([[0, 1], [np.nan, 1]])


def test_quantiles_are_read_by_level_and_sorted_where_they_cross():
    table = pd.DataFrame({"Q_0.9": [9, 4], "q_name": "x", "q_.1": [1, 1], "q_0.5": [5, 6]})
    belief = read_quantiles(table)
    assert belief.quantiles([0.1, 0.5, 0.9]) == pytest.approx(np.array([[1, 5, 9], [1, 4, 6]]))
    assert [status == "ok" for status in belief.status] == [True, False]
    for columns, message in [
        ({"q_10": [1], "q_90": [2]}, "between 0 and 1"),
        ({"q_0.5": [1]}, "two or more"),
        ({"q_0.5": [1], "q_0.50": [2]}, "one quantile"),
        ({"q_0.5": [1], "q_0.9": [None]}, "'q_0.9', row 0"),
    ]:
        with pytest.raises(PrudentError, match=message):
            read_quantiles(columns)


@pytest.mark.skipif(not hasattr(stats, "Normal"), reason="needs SciPy 1.15")
def test_of_scipys_random_variables_the_gaussian_is_read_and_others_are_shown_the_way():
    order = {"quantity": {"under": 4, "over": 1}}
    choices = decide(stats.Normal(mu=[10, 20], sigma=2), order)
    assert choices["quantity"].tolist() == pytest.approx(stats.norm([10, 20], 2).ppf(0.8))
    assert as_distribution(stats.Normal()).std() == 1
    for other in stats.Uniform(a=0, b=1), stats.exp(stats.Normal()):
        with pytest.raises(PrudentError, match="only Normal"):
            decide(other, order)
