"""Free text on the plain install, and rows with no label."""

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_moons

import prudent
from prudent import Classifier, Regressor
from prudent.blend.encoders import parse_encode
from prudent.blend.self_training import spread_labels

LATIN, CHINESE = "abcdefghiklmnoprstuv", "".join(map(chr, range(0x4E00, 0x4E64)))


def messages(rows, classes, letters=LATIN, space=" ", keywords=2):
    """Each message has two of its class's keywords, among filler."""
    rng = np.random.default_rng(0)
    words = np.array(["".join(rng.choice(list(letters), 5)) for _ in range(400)])
    y = np.arange(rows) % classes
    own = keywords * y[:, None] + rng.integers(keywords, size=(rows, 2))
    chosen = rng.permuted(np.hstack([own, rng.integers(370, 400, (rows, 3))]), axis=1)
    return pd.DataFrame({"message": [space.join(each) for each in words[chosen]]}), y


@pytest.mark.slow
@pytest.mark.parametrize(("letters", "space"), [(LATIN, " "), (CHINESE, "")])
def test_words_tell_many_classes_apart_in_any_script(letters, space, tmp_path):
    X, y = messages(400, 40, letters, space)
    model = Classifier().fit(X[:240], y[:240])
    assert list(model.summary_.weights) == ["words"]
    assert (model.predict(X[240:]) == y[240:]).mean() > 0.9
    assert any("--encode message" in note for note in model.notes_)
    prudent.save(model, tmp_path / "model.prudent")
    again = prudent.load(tmp_path / "model.prudent")
    np.testing.assert_array_equal(again.predict_proba(X), model.predict_proba(X))
    assert again.predict_proba(pd.DataFrame({"message": [None]})).max() < 0.2


@pytest.mark.slow
def test_the_effects_of_words_and_of_numbers_add():
    X, kinds = messages(500, 20)
    X["size"] = np.random.default_rng(1).normal(size=500)
    y = np.sin(kinds) + 3 * X["size"]
    model = Regressor(members=["words", "linear"]).fit(X[:400], y[:400])
    assert np.std(model.predict(X[400:]) - y[400:]) < 0.25
    assert np.isfinite(model.predict_dist(X[:2].assign(size=np.nan)).std()).all()


@pytest.mark.slow
def test_words_claim_no_skill_on_noise():
    X = messages(300, 100)[0]
    summary = Classifier(["words"]).fit(X, np.random.default_rng(1).random(300) < 0.5).summary_
    assert abs(summary.guess_score - summary.score) < 0.02


@pytest.mark.slow
def test_the_report_quotes_the_costliest_mistake(tmp_path):
    X, y = messages(120, 3)
    y[7] = 0
    X.loc[7, "message"] += " <script>"
    verdict = prudent.held_out_verdict(
        Classifier(["words"]).fit(X, y), X, prudent.Costs({"reject": 0.5})
    )
    (mistake,) = verdict.mistakes
    assert (mistake.row, mistake.outcome, mistake.chosen, mistake.loss) == ("7", 0, 1, 1)
    prudent.report.write_report(verdict, tmp_path / "page.html")
    assert "&lt;script&gt;”" in (tmp_path / "page.html").read_text(encoding="utf-8")


@pytest.mark.slow
def test_explore_finds_clusters_in_text():
    X, y = messages(240, 3, keywords=1)
    found = prudent.explore(X.assign(noise=np.random.default_rng(0).random(240)), clusters=3)
    assert pd.crosstab(found.rows["cluster"], y).max().sum() > 230
    assert all(cluster.traits[0].split()[1] == "message" for cluster in found.clusters)


def test_labels_spread_to_neighbours_and_not_across_a_gap():
    points = np.r_[0, 100, np.linspace(0, 1, 15), np.linspace(100, 101, 15)][:, None]
    spread = spread_labels(points, np.eye(2), np.full((30, 2), 0.5), 5)
    moved = 0.5 * (1 - (14 / 15) ** 5)
    np.testing.assert_allclose(spread[:, 0], np.repeat([0.5 + moved, 0.5 - moved], 15))


@pytest.mark.slow
def test_unlabelled_rows_teach_keywords_that_the_labelled_ones_lack():
    X, y = messages(2400, 10, keywords=16)
    given = np.where(np.arange(2000) < 100, y[:2000], np.nan)
    plain, taught = (Classifier(unlabelled=flag).fit(X[:2000], given) for flag in (False, True))
    assert any("unlabelled=True" in note for note in plain.notes_)
    assert any(note.startswith("Learnt from 1,900 unlabelled rows") for note in taught.notes_)
    fresh = [-each.predict_dist(X[2000:]).log_prob(y[2000:]).mean() for each in (plain, taught)]
    assert fresh[1] < 0.85 * fresh[0]
    assert taught.summary_.score > 0.9 * fresh[1]


@pytest.mark.slow
@pytest.mark.parametrize("kind", [Classifier, Regressor])
def test_unlabelled_rows_that_do_not_help_change_nothing(kind):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(500, 3))
    y = X[:, 0] + rng.normal(size=500)
    y = np.where(np.arange(500) < 200, y > 0 if kind is Classifier else y, np.nan)
    plain, tried = (kind(members=["linear"], unlabelled=flag).fit(X, y) for flag in (False, True))
    assert any(note.startswith("Tried and left out 300") for note in tried.notes_)
    assert tried.summary_ == plain.summary_


@pytest.mark.slow
def test_unlabelled_rows_that_differ_plainly_are_refused():
    X, y = messages(400, 4)
    with pytest.raises(prudent.PrudentError, match=r"differ plainly .* 'message'"):
        Classifier(unlabelled=True).fit(X, np.where(y < 2, y, np.nan))
    X = pd.DataFrame({"score": np.linspace(0, 1, 400)})
    with pytest.raises(prudent.PrudentError, match=r"differ plainly .* 'score'"):
        Classifier(["linear"], unlabelled=True).fit(X, np.where(X["score"] < 0.5, y, np.nan))


@pytest.mark.slow
def test_labels_follow_a_curved_cluster():
    X, y = make_moons(1000, noise=0.1, random_state=0)
    given = np.where(np.arange(700) < 40, y[:700], np.nan)
    models = (Classifier(["gp"], unlabelled=flag).fit(X[:700], given) for flag in (False, True))
    plain, taught = (-each.predict_dist(X[700:]).log_prob(y[700:]).mean() for each in models)
    assert taught < 0.6 * plain


@pytest.mark.slow
def test_counted_rows_of_text_are_still_text():
    X, y = messages(60, 3)
    assert Classifier(["words"]).fit(X, y, counts=np.full(60, 50)).score(X, y) == 1


def test_a_batch_for_labelling_holds_no_copies():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(240, 2)), columns=["a", "b"])
    model = Classifier(["linear"]).fit(X[:40], X["a"][:40] + rng.normal(size=40) > 0)
    best = model.rank_for_labelling(X[40:]).index[0]
    pool = pd.concat([X[40:], X.loc[[best] * 20]])
    ranking = model.rank_for_labelling(pool)
    assert ranking.index[:20].tolist().count(best) == 1
    assert ranking.is_monotonic_decreasing
    assert sorted(ranking.index) == sorted(pool.index)


@pytest.mark.parametrize(
    ("encoders", "message"),
    [
        ({"mesage": "auto"}, "Did you mean 'message'"),
        (["message"], "auto"),
        ({"n": "auto"}, "no text"),
    ],
)
def test_mistaken_encoders_are_named(encoders, message):
    X, y = messages(40, 2)
    with pytest.raises(prudent.PrudentError, match=message):
        Classifier(encoders=encoders).fit(X.assign(n=y), y)


def test_without_the_extra_the_message_says_what_to_install(monkeypatch):
    monkeypatch.setattr("prudent.pretrained.hub.find_spec", lambda name: None)
    with pytest.raises(prudent.PrudentError, match=r"pip install 'prudent\[pretrained\]'"):
        Classifier(encoders={"message": "auto"}).fit(*messages(40, 2))


def test_encode_takes_a_column_with_or_without_a_model():
    parsed = parse_encode(["a=b", "photo=models/lr=1"], ["a=b", "photo"])
    assert parsed == {"a=b": "auto", "photo": "models/lr=1"}
