"""Rows that repeat a training row get a blend of their own, and new cases do not."""

from dataclasses import replace

import numpy as np
import pytest

import prudent
from prudent.features.coded import Coded

MEMBERS = ["linear", "forest"]


def recurring(rng, cases, rows):
    """Inputs that say nothing in themselves, and a target that each case keeps."""
    X, y = rng.normal(size=(cases, 3)), rng.normal(size=cases)
    chosen = rng.integers(cases, size=rows)
    return X[chosen], y[chosen]


@pytest.fixture(scope="module")
def fitted():
    X, y = recurring(np.random.default_rng(0), 150, 300)
    return prudent.Classifier(MEMBERS, n_jobs=1).fit(X, y > 0), X, y > 0


def test_a_repeat_is_recalled_and_the_score_is_still_for_new_cases(fitted):
    model, X, y = fitted
    assert -model.predict_dist(X).log_prob(y).mean() < 0.2
    assert model.summary_.score > 0.66
    assert any("repeats a training row" in note for note in model.notes_)
    fresh = model.predict_proba(np.random.default_rng(1).normal(size=(200, 3)))
    assert np.quantile(np.abs(fresh - 0.5), 0.98) < 0.25


def test_the_file_recalls_too_but_does_not_single_out_its_rows(fitted, tmp_path):
    model, X, _ = fitted
    prudent.save(model, tmp_path / "model.prudent")
    loaded = prudent.load(tmp_path / "model.prudent")
    np.testing.assert_array_equal(loaded.predict_proba(X), model.predict_proba(X))
    others = Coded.of_numbers(np.random.default_rng(1).normal(size=(2_000_000, 3)))
    assert 8 < loaded.blend_.seen.matches(others).sum() < 40


def test_a_new_case_is_answered_as_if_nothing_were_recalled(fitted):
    blend = fitted[0].blend_
    new = Coded.of_numbers(fitted[1][:20] + 0.01)
    np.testing.assert_array_equal(
        blend.probabilities(new), replace(blend, seen=None).probabilities(new)
    )


@pytest.mark.slow
def test_a_repeated_number_is_not_given_away():
    X, y = recurring(np.random.default_rng(0), 150, 300)
    model = prudent.Regressor(members=MEMBERS, n_jobs=1).fit(X, y)
    assert model.predict_dist(X).std().min() > 0.5
    assert model.summary_.score > 0.95 * model.summary_.guess_score


@pytest.mark.slow
def test_nothing_is_recalled_where_new_cases_would_match_by_chance():
    rng = np.random.default_rng(0)
    X, y = rng.integers(8, size=(150, 3)).astype(float), rng.random(150) > 0.5
    model = prudent.Classifier(MEMBERS, n_jobs=1).fit(np.tile(X, (2, 1)), np.tile(y, 2))
    assert "identical rows" in model.summary_.split
    assert model.blend_.for_repeats is None
