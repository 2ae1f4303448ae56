"""One suite of identities over every distribution of numbers."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from scipy.special import expit, ndtri

from prudent.distributions import (
    Categorical,
    Mixture,
    NegativeBinomial,
    Normal,
    PointMass,
    Poisson,
    QuantileTable,
    Rounded,
    StudentT,
    Transform,
    Transformed,
    as_distribution,
    concatenate,
)

pytestmark = pytest.mark.filterwarnings("error")

FINE = expit(np.linspace(-11.5, 11.5, 101))
COARSE = [0.1, 0.3, 0.5, 0.8, 0.95]
TABLE = QuantileTable(FINE, np.exp([[0.0], [2.0], [5.0]] + 0.5 * ndtri(FINE)))
KNOTS = [[0.2, 1, 2.5, 4, 9.1], [1, 1, 2.5, 2.5, 7], [0, 3, 3.2, 10, 10]]
OPEN, BOUNDED = QuantileTable(COARSE, KNOTS), QuantileTable(COARSE, KNOTS, lower=0, upper=14.5)
NORMAL = Normal([0, -3, 100], [1, 0.2, 7])
HURDLE = [[0.3, 0.7], [1, 0], [0, 1]]

CASES = {
    "normal": NORMAL,
    "student-t": StudentT([5, 30, 1e9], [0, 2, -5], [1, 3, 0.1]),
    "point": PointMass([0, 2.5, -1]),
    "poisson": Poisson([0, 3.5, 400]),
    "negative binomial": NegativeBinomial([0.4, 6, 20], [0.5, 3, np.inf]),
    "numbered classes": Categorical([[0.2, 0.5, 0.3], [0, 1, 0], [0.6, 0, 0.4]], [7, -1, 2]),
    "fine table": TABLE,
    "open table": OPEN,
    "bounded table": BOUNDED,
    "constant table": QuantileTable(COARSE, np.full((3, 5), 7000.0)),
    "rounded fine table": Rounded(TABLE),
    "rounded open table": Rounded(OPEN),
    "rounded bounded table": Rounded(BOUNDED),
    "rounded normal": Rounded(NORMAL),
    "two normals": Mixture([0.4, 0.6], [Normal(1, 0.3), NORMAL]),
    "hurdle": Mixture(HURDLE, [PointMass(0), TABLE]),
    "hurdle count": Mixture(HURDLE, [PointMass(0), Rounded(OPEN)]),
    "inner atoms": Mixture([0.2, 0.5, 0.3], [PointMass(3), BOUNDED, PointMass([1, 20, -2])]),
    "unlike parts": Mixture([0.5, 0.3, 0.2], [OPEN, StudentT(6, 2, 1), Poisson([1, 2, 3])]),
    "lognormal": Transformed(Normal([1, -2, 0], [0.6, 0.1, 0.8]), "exp"),
    "logit-normal": Transformed(Normal([0, 1, -2], 0.7), "logistic"),
    "transformed atoms": Transformed(QuantileTable(COARSE, np.divide(KNOTS, 7), 0, 2), "sinh"),
    "negated atoms": Transformed(BOUNDED, Transform(np.negative, np.negative, np.zeros_like)),
    "scipy gamma": as_distribution(stats.gamma([2, 3, 40], scale=[1, 0.3, 2])),
    "scipy binomial": as_distribution(stats.binom([1, 10, 300], 0.3, loc=[0, -2, 5])),
    "joined kinds": concatenate([NORMAL[0], Poisson(4), OPEN[1]]),
}
LEVELS = np.array([1e-7, 0.003, 0.07, 0.21, 0.47, 0.63, 0.9, 0.998, 1 - 1e-7])


@pytest.fixture(params=CASES)
def belief(request):
    return CASES[request.param]


def pieces(row, *more):
    """Gauss nodes and weights along the outcome axis, with edges at every jump and kink."""
    levels = np.r_[expit(np.linspace(-30, 30, 601)), FINE, COARSE]
    edges = row.ppf(levels)
    whole = np.arange(np.ceil(edges.min()), min(edges.max(), edges.min() + 6000))
    known = np.r_[
        np.ravel(KNOTS),
        -np.ravel(KNOTS),
        14.5,
        -14.5,
        TABLE.values.ravel(),
        np.sinh(np.ravel(KNOTS) / 7),
    ]
    edges = np.unique(np.r_[edges, whole, known, *more])
    nodes, weights = np.polynomial.legendre.leggauss(8)
    half = np.diff(edges)[:, None] / 2
    return edges, (edges[:-1, None] + half * (1 + nodes)).ravel(), (half * weights).ravel()


def on_the_line(belief):
    """A `Categorical` refuses a number that is not a label. In a mixture it has no mass there."""
    return Mixture([1], [belief]) if isinstance(belief, Categorical) else belief


def integral(row, function):
    """E[function] as a sum over the atoms and an integral of the density."""
    row = on_the_line(row)
    edges, y, weights = pieces(row)
    atoms = edges[row.mass(edges) > 0]
    density = np.where(row.mass(y) > 0, 0, np.exp(row.log_prob(y)))
    inside = density > 0
    return row.mass(atoms) @ function(atoms) + (weights * density)[inside] @ function(y[inside])


def test_moments_and_entropy_match_integrals_of_log_prob(belief):
    for row in belief:
        mean = row.mean()[0]
        assert integral(row, np.ones_like) == pytest.approx(1, abs=1e-7)
        assert integral(row, lambda y: y) == pytest.approx(mean, rel=1e-6, abs=1e-7)
        variance = integral(row, lambda y, mean=mean: (y - mean) ** 2)
        assert row.var()[0] == pytest.approx(variance, rel=1e-5, abs=1e-9)
        assert row.entropy()[0] == pytest.approx(-integral(row, row.log_prob), abs=2e-3)


def test_crps_and_partial_mean_match_integrals_of_the_cdf(belief):
    for row in belief:
        points = np.r_[
            row.ppf(LEVELS[::2]), np.add(row.ppf([0.001, 0.4, 0.999]), [-3.3, 0.25, 4.6])
        ]
        _, y, weights = pieces(row, points)
        above = y > points[:, None]
        assert_allclose(row.partial_mean(points), above * row.sf(y) @ weights, 1e-5, 1e-7)
        assert_allclose(row.crps(points), (row.cdf(y) - above) ** 2 @ weights, 2e-5, 1e-7)


def test_expect_matches_the_closed_forms(belief):
    mean, spread, threshold = belief.mean(), belief.std(), belief.ppf(0.99)
    assert_allclose(belief.expect(lambda y: y), mean, 1e-4, 1e-7)
    assert_allclose(belief.expect(lambda y: (y - mean) ** 2), spread**2, 1e-3, 1e-12)
    assert_allclose(belief.expect(lambda y: y > threshold), belief.sf(threshold), 3e-3, 1e-12)


def test_ppf_is_the_least_value_that_reaches_the_level(belief):
    y = belief.quantiles(LEVELS).T
    assert (belief.cdf(y) >= LEVELS[:, None] - 1e-12).all()
    assert (belief.cdf(y - 1e-6) < LEVELS[:, None] + 1e-15).all()
    assert_allclose(belief.cdf(y) + belief.sf(y), 1, atol=1e-12)
    assert_allclose(belief.cdf(y) - belief.cdf(y - 1e-10), belief.mass(y), atol=1e-8)
    assert_array_equal(belief.interval(0.5), belief.quantiles([0.25, 0.75]).T)
    assert_array_equal(belief.median(), belief.ppf(0.5))


def test_the_ends_and_gaps(belief):
    belief = on_the_line(belief)
    far = np.array([[-np.inf], [np.inf]])
    assert_allclose(belief.cdf(far), [[0] * 3, [1] * 3], atol=1e-15)
    assert_allclose(belief.sf(far), [[1] * 3, [0] * 3], atol=1e-15)
    assert_array_equal(belief.log_prob(far), -np.inf)
    assert_array_equal(belief.crps(far), np.inf)
    assert_array_equal(belief.partial_mean(far), [[np.inf] * 3, [0] * 3])
    assert (np.diff(belief.quantiles([0, 1e-9, 1 - 1e-9, 1])) >= 0).all()
    for method in (belief.cdf, belief.ppf, belief.log_prob, belief.crps, belief.partial_mean):
        assert_array_equal(np.isnan(method([0.5, np.nan, 0.5])), [False, True, False])


def test_nothing_is_likelier_than_the_mode(belief):
    grid, mode = belief.quantiles(np.linspace(0.001, 0.999, 500)).T, belief.mode()
    assert (belief.mass(grid) <= belief.mass(mode) + 1e-12).all()
    smooth = belief.mass(mode) == 0
    assert (belief.log_prob(grid) <= belief.log_prob(mode) + 1e-9)[:, smooth].all()


def test_samples_follow_the_cdf(belief):
    draws, y = belief.sample(4000, rng=0), belief.quantiles(LEVELS).T
    assert draws.shape == (4000, 3)
    assert_allclose((draws[:, None] <= y).mean(axis=0), belief.cdf(y), atol=0.03)
    assert_array_equal(belief.sample(5, rng=1), belief.sample(5, rng=np.random.default_rng(1)))


def results(belief):
    y = belief.ppf(0.7)
    return np.array(
        [y, belief.mean(), belief.var(), belief.cdf(y), belief.log_prob(y), belief.crps(y)]
    )


def test_rows_select_join_and_pickle_with_their_status(belief):
    marked, whole = belief.with_status(["ok", "novel", "far"]), results(belief)
    for rows in (-1, slice(1, None), [2, 0, 2], np.array([True, False, True]), []):
        assert_allclose(results(marked[rows]), whole[:, rows].reshape(6, -1), 1e-9, 1e-12)
        assert_array_equal(marked[rows].status, np.atleast_1d(marked.status[rows]))
    joined = pickle.loads(pickle.dumps(concatenate([marked[1:], belief[:0], belief[0]])))
    assert type(joined) is type(belief)
    assert_allclose(results(joined), whole[:, [1, 2, 0]], 1e-9, 1e-12)
    assert list(joined.status) == ["novel", "far", "ok"]
    assert list(belief.status) == ["ok"] * 3


def test_it_shows_itself_and_keeps_text_as_text(belief):
    marked = belief.with_status("<b>odd</b>")
    assert repr(marked).startswith(type(belief).__name__)
    assert "3 rows" in repr(marked)
    assert "&lt;b&gt;odd" in marked._repr_html_()
    assert "<b>" not in marked._repr_html_()


@pytest.mark.parametrize("name", ["fine table", "rounded fine table", "hurdle"])
def test_blocks_of_many_rows_agree_with_few(name):
    rows = np.arange(6000) % 3
    assert_allclose(results(CASES[name][rows]), results(CASES[name])[:, rows], 1e-10, 1e-12)
