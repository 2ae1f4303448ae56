"""Numba is loaded only for work that repays it, and changes no answer."""

import errno
import subprocess
import sys

import numpy as np
import pytest

import prudent
from prudent.distributions import Mixture, Normal, PointMass, Poisson
from prudent.numerics.compiled import BreakEven, compiled


def with_and_without_numba(work, monkeypatch):
    for compiling in True, False:
        monkeypatch.setattr(BreakEven, "reached", lambda *_, answer=compiling: answer)
        yield work()


def test_long_calls_add_up_and_single_rows_never_do():
    break_even = BreakEven()
    assert not any(break_even.reached(5e-4) for _ in range(10_000))
    answers = [break_even.reached(seconds) for seconds in (0.2, 0.2, 0.2, 5e-4)]
    assert answers == [False, False, True, True]


@pytest.mark.slow
def test_trees_reach_the_same_leaves(monkeypatch):
    rng = np.random.default_rng(0)
    X = np.where(rng.random((300, 3)) < 0.2, np.nan, rng.normal(size=(300, 3)))
    model = prudent.models.TreeClassifier().fit(X, ~(X[:, 0] < 0) ^ (X[:, 1] > 1))
    trees = model.tree_
    inputs = np.tile(X, trees.features)[:, : trees.features]
    fast, plain = with_and_without_numba(lambda: trees.leaves(inputs), monkeypatch)
    assert len(np.unique(plain)) > 2
    np.testing.assert_array_equal(fast, plain)


@pytest.mark.slow
@pytest.mark.parametrize(("leaves", "classes"), [(2, 2), (8, 3), (9, 2), (64, 2), (65, 2)])
def test_leaf_masks_give_the_sums_of_a_walk(leaves, classes, monkeypatch):
    rng = np.random.default_rng(0)
    X = np.where(rng.random((900, 6)) < 0.1, np.nan, rng.normal(size=(900, 6)).round(1))
    booster = prudent.models.BoostingClassifier(leaves, leaf_rows=1, rate=0.02, most_rounds=100)
    trees = booster.fit(X, (X[:, :3] > 0).sum(axis=1) % classes).trees_
    # Some cells lie exactly on a threshold, and some beyond all of them.
    X[:300], X[300:302] = rng.choice(trees.threshold, (300, 6)), [[-np.inf], [np.inf]]
    values, groups = rng.normal(size=len(trees.feature)), 3 if classes == 3 else 1
    walked = values[trees.leaves(X)].reshape(-1, groups, len(X)).sum(axis=0).T
    for sums in with_and_without_numba(lambda: trees.sums(X, values, groups), monkeypatch):
        np.testing.assert_array_equal(sums, walked)


@pytest.mark.slow
def test_a_forest_gives_the_same_quantiles(monkeypatch):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(700, 3))
    forest = prudent.models.ForestRegressor(trees=10).fit(X, X[:, 0] + rng.normal(size=700))
    fast, plain = with_and_without_numba(lambda: forest.predict_dist(X + 0.1).values, monkeypatch)
    np.testing.assert_array_equal(fast, plain)


@pytest.mark.slow
@pytest.mark.parametrize("cost", ["outcome > 3", "max(outcome - 900, 0)", "abs(outcome) ** 0.5"])
def test_expected_costs_are_the_same(cost, monkeypatch):
    normal = Normal([0.0, 3.0, 1e6], [1.0, 1e-9, 2.0])
    beliefs = (
        normal,
        Poisson([0.1, 40]),
        PointMass([3.0]),
        Mixture([0.3, 0.7], [PointMass(0), normal]),
    )
    costs = prudent.Costs({"actions": {"act": {"cost": cost}, "wait": {"cost": 1}}})
    fast, plain = with_and_without_numba(
        lambda: np.hstack([prudent.decide(each, costs)["cost_act"] for each in beliefs]),
        monkeypatch,
    )
    np.testing.assert_allclose(fast, plain, rtol=1e-14)


@pytest.mark.slow
def test_numba_loads_while_another_thread_is_importing_it():
    code = """
import sys, time
from concurrent.futures import ThreadPoolExecutor
from prudent.decisions.cells import _compiled_cut
other = ThreadPoolExecutor().submit(__import__, "numba")
while "numba" not in sys.modules and not other.done():
    time.sleep(0)
print(_compiled_cut().py_func.__name__, other.result().__name__)
"""
    assert subprocess.check_output([sys.executable, "-c", code]).split() == [b"_cut", b"numba"]


@pytest.mark.slow
def test_a_cache_that_cannot_be_written_is_done_without(monkeypatch):
    from numba.core.caching import IndexDataCacheFile

    tried = []

    def full(*_):
        tried.append(True)
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(IndexDataCacheFile, "save", full)
    assert compiled()(lambda x: x + 1)(1) == 2
    assert tried
