"""A/B tests, checked against SciPy, simulation and least squares."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import prudent
from prudent.cli import main
from prudent.experiments.evidence import Evidence


def trial(rates, rows, seed=0):
    rng = np.random.default_rng(seed)
    arm = rng.integers(len(rates), size=rows)
    stayed = rng.random(rows) < np.array(rates)[arm]
    return pd.DataFrame({"version": np.array(list("abcd"))[arm], "stayed": stayed})


def run(table, **options):
    return prudent.experiment(table, "stayed", action="version", **options)


def test_a_clear_winner_is_shipped_and_a_clear_loser_is_not():
    table = trial([0.2, 0.2, 0.26], 30_000)
    found = run(table)
    assert (found.choice, found.more_rows) == ("c", 0)
    assert found.sentences()[0].startswith("Ship 'c'")
    assert run(table, control="c").choice == "c"
    assert run(table[table["version"] != "b"], lower_is_better=True).choice == "a"


@pytest.mark.slow
def test_a_small_test_goes_on_and_a_long_one_with_no_difference_ends():
    small = run(trial([0.2, 0.2], 400))
    assert small.choice is None
    assert small.more_rows > 400
    assert run(trial([0.2, 0.2], 400_000)).choice == "a"


def test_more_rows_follow_their_value_and_their_cost():
    table = trial([0.2, 0.21], 4000)
    assert run(table, population=10**8).more_rows > run(table).more_rows > 0
    assert run(table, row_cost=10).choice == "a"


def test_effects_agree_with_welch():
    rng = np.random.default_rng(0)
    a, b = rng.normal(10, 1, 900), rng.normal(10.2, 3, 1000)
    table = pd.DataFrame({"version": ["a"] * 900 + ["b"] * 1000, "stayed": np.r_[a, b]})
    effect, welch = run(table).effects["b"], stats.ttest_ind(b, a, equal_var=False)
    assert (effect.lower, effect.upper) == pytest.approx(welch.confidence_interval(), abs=0.015)


def test_chances_and_losses_agree_with_draws():
    evidence = Evidence(np.array([1.0, 1.2, 0.7]), np.array([1.0, 4, 90]), np.array([5e3, 50, 100]))
    draws = np.random.default_rng(0).normal(evidence.means, evidence.errors, (400_000, 3))
    chances = np.bincount(draws.argmax(axis=1)) / len(draws)
    assert evidence.chances_of_best() == pytest.approx(chances, abs=0.003)
    losses = (draws.max(axis=1, keepdims=True) - draws).mean(axis=0)
    assert evidence.expected_losses() == pytest.approx(losses, abs=0.004)


@pytest.mark.slow
@pytest.mark.parametrize(("rate", "daily"), [(0.2, [500, 500]), (0.01, [900, 100, 100])])
def test_looking_every_day_claims_a_difference_in_under_5_percent(rate, daily):
    rng, days, claims, naive = np.random.default_rng(0), 60, 0, 0
    for _ in range(150):
        sizes = np.outer(np.arange(1, days + 1), daily)
        means = rng.binomial(daily, rate, (days, len(daily))).cumsum(axis=0) / sizes
        variances = means * (1 - means) + 0.5 / sizes
        claims += any(
            Evidence(*day).if_stopped() for day in zip(means, variances, sizes, strict=True)
        )
        errors = np.sqrt((variances / sizes)[:, :2].sum(axis=1))
        naive += (abs(means[:, 1] - means[:, 0]) > 1.96 * errors).any()
    assert claims <= 7 < naive


def test_counts_totals_and_rates_give_what_the_rows_give():
    table = trial([0.2, 0.23], 5000)
    grouped = table.groupby("version", as_index=False)["stayed"]
    expected = run(table)
    for counted in (
        table.value_counts().rename("n").reset_index(),
        grouped.agg(stayed="sum", n="size"),
        grouped.agg(stayed="mean", n="size"),
        table.groupby(["version", table.index % 3])["stayed"]
        .agg(stayed="sum", n="size")
        .reset_index(0),
    ):
        found = run(counted, count="n")
        assert found.p_best == pytest.approx(expected.p_best)
        assert found.effects["b"].lower == pytest.approx(expected.effects["b"].lower)
        assert found.more_rows == expected.more_rows


def test_a_table_of_ratings_is_not_read_as_totals():
    table = pd.DataFrame(
        {"version": list("aaabbb"), "stayed": [1, 2, 3] * 2, "n": [50, 20, 30] * 2}
    )
    assert run(table, count="n").means == pytest.approx({"a": 1.8, "b": 1.8})


def test_earlier_columns_narrow_the_interval_and_later_ones_are_refused():
    rng = np.random.default_rng(0)
    table = trial([0, 0], 4000).assign(past=rng.normal(size=4000))
    new = table["version"] == "b"
    table = table.assign(stayed=table["past"] + 0.1 * new + rng.normal(0, 0.5, 4000))
    plain, found = run(table).effects["b"], run(table, before="past").effects["b"]
    slopes = np.linalg.lstsq(np.c_[new, table["past"], np.ones(4000)], table["stayed"])[0]
    assert found.value == pytest.approx(slopes[0], abs=0.001)
    assert found.standard_error == pytest.approx(plain.standard_error / 5**0.5, rel=0.05)
    with pytest.warns(prudent.PrudentWarning, match="'clicks' differs between the arms"):
        assert run(table.assign(clicks=table["past"] + new), before="clicks").effects["b"] == plain


def test_costs_can_reverse_the_choice():
    table, kept = trial([0.2, 0.26], 30_000), {"True": -10, "False": 0}
    costs = {"actions": {"a": {"cost": kept}, "b": {"cost": {"True": -9, "False": 1}}}}
    found = run(table, costs=costs)
    assert found.choice == "a"
    assert found.effects["b"].value == pytest.approx(1 - 10 * run(table).effects["b"].value)


def test_sizes_that_do_not_fit_the_split_are_warned_of():
    table = trial([0.2, 0.2, 0.2], 6000).replace({"c": "a"})
    with pytest.warns(prudent.PrudentWarning, match="do not fit an equal split"):
        run(table)
    with pytest.warns(prudent.PrudentWarning, match="the split of 60% and 40%"):
        run(table, split={"b": 0.4})
    assert not run(table, split={"a": 2, "b": 1}).warnings


@pytest.mark.parametrize("labels", [("no", "yes"), ("not kept", "kept"), ("went", "stayed")])
def test_labels_and_spellings_give_the_clean_result(labels):
    table = trial([0.2, 0.26], 2000)
    arms = table["version"].where(table.index % 9 > 0, table["version"].str.upper() + " ")
    spelt = table.assign(version=arms, stayed=np.array(labels)[table["stayed"].astype(int)])
    assert run(spelt).means == run(table).means


@pytest.mark.parametrize("names", [("Control", "B"), ("old_page", "new_page"), ("bold", "gold")])
def test_the_control_is_known_by_its_name(names):
    table = trial([0.2, 0.2], 200).replace(dict(zip("ab", names, strict=True)))
    assert run(table).control == names[0]


def test_the_label_to_count_is_not_guessed():
    table = trial([0.2, 0.26], 2000)
    spelt = table.assign(stayed=np.where(table["stayed"], "converted", "lost"))
    with pytest.raises(prudent.PrudentError, match="--rate-of"):
        run(spelt)
    assert run(spelt, rate_of="Converted").means == run(table).means


def test_a_total_is_not_an_arm():
    table = pd.DataFrame({"version": ["a", "b", "Total"], "stayed": [5, 9, 14], "n": [50, 60, 110]})
    assert run(table, count="n").rows == {"a": 50, "b": 60}


def test_no_success_yet_is_no_reason_to_stop():
    assert run(trial([0, 0], 200)).choice is None


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({"version": "a"}, {}, "has 1 value"),
        ({"version": ["a", "b", None] * 4}, {}, "needs its arm"),
        ({"version": ["a", "b", ""] * 4}, {}, "needs its arm"),
        ({"stayed": list("xyz") * 4}, {}, "neither numbers nor two labels"),
        ({"version": list("aaaaaabbbbbv")}, {}, "row 11: this arm has no other case"),
        ({"version": list("abcdefghijkl")}, {}, "--count"),
        ({"stayed": [9.5, np.nan, np.nan] * 4}, {}, "write 0 there"),
        ({}, {"rate_of": "maybe"}, "is never 'maybe'"),
        ({}, {"control": "z"}, "No arm is called 'z'"),
        ({}, {"split": {"a": 50}}, "leaves nothing"),
        ({}, {"before": "stayed"}, "another role"),
        ({}, {"population": 0}, "1 or more"),
    ],
)
def test_bad_input_is_explained(change, options, message):
    with pytest.raises(prudent.PrudentError, match=message):
        run(trial([0.5, 0.5], 12).assign(**change), **options)


def test_the_command_gives_the_same_answer(tmp_path, capsys):
    table = trial([0.2, 0.26], 8000).replace({"a": "05%", "b": "10%"})
    table.to_csv(path := tmp_path / "test.csv", index=False)
    flags = ["experiment", str(path), "--target", "stayed", "--action", "version"]
    assert main(flags) == 0
    assert capsys.readouterr().out.startswith("Ship '10%'")
    assert main([*flags, "--json", "--split", "10%=50%"]) == 0
    assert json.loads(capsys.readouterr().out)["p_best"] == pytest.approx(run(table).p_best)
