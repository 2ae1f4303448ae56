import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from prudent.decisions import Costs, decide, prediction_table, read_probabilities
from prudent.distributions import Categorical, Normal
from prudent.errors import CostsError, PrudentError

BELIEF = Categorical([[0.02, 0.98], [0.2, 0.8], [0.9, 0.1]], ["bad", "good"])
LOANS = pd.DataFrame({"Amount": [1000, 1000, 100]}, index=[7, 8, 9])


@pytest.fixture
def credit(examples):
    return Costs.from_file(examples / "credit.toml")


def one(cost, **settings):
    return {"actions": {"go": {"cost": cost, **settings}}}


def test_the_table_of_choices(credit):
    choices = decide(BELIEF, credit.with_limits({}), LOANS)
    assert " ".join(choices) == (
        "action expected_cost runner_up margin cost_approve cost_decline cost_review "
        "prediction p_bad p_good status"
    )
    assert list(choices.index) == [7, 8, 9]
    assert list(choices["action"]) == ["approve", "review", "decline"]
    assert list(choices["expected_cost"]) == pytest.approx([12, 20, 1.5])
    assert list(choices["margin"]) == pytest.approx([8, 100, 18.5])


def test_no_other_action_is_cheaper_and_order_and_scale_change_nothing():
    rng = np.random.default_rng(0)
    for _ in range(40):
        actions, classes = rng.integers(2, 6, 2)
        fixed, rate = rng.integers(-5, 9, (2, actions, classes))
        chances, size = rng.dirichlet(np.ones(classes), 12), rng.lognormal(size=12)
        truth = np.einsum("rk,rak->ra", chances, fixed + rate * size[:, None, None])
        for factor in 1, 1e-7, 3e9:
            rows, order = rng.permutation(12), rng.permutation(classes)
            statement = {
                f"a{a}": {
                    "cost": {
                        k: f"{factor} * ({fixed[a, k]} + {rate[a, k]} * size)"
                        for k in rng.permutation(classes)
                    }
                }
                for a in rng.permutation(actions)
            }
            belief = Categorical(chances[rows][:, order], order)
            choices = decide(belief, {"actions": statement}, {"size": size[rows]})
            assert list(choices["action"]) == [f"a{a}" for a in truth[rows].argmin(axis=1)]
            assert list(choices["expected_cost"] / factor) == pytest.approx(truth[rows].min(axis=1))


def test_a_surcharge_steers_but_is_not_counted():
    def choose(surcharge):
        actions = {"go": {"cost": 1, "surcharge": surcharge}, "stay": {"cost": 3}}
        return list(decide(BELIEF, Costs({"actions": actions})).iloc[0, :2])

    assert choose(1.5) == ["go", 1]
    assert choose(2.5) == ["stay", 3]


@pytest.mark.parametrize("labels", [[0, 1], [0.0, 1.0], [False, True], ["0", "1"]])
def test_labels_match_whatever_their_type(labels):
    belief = Categorical([0.75, 0.25], labels)
    assert decide(belief, Costs(one({1: 8, 0: 0})))["expected_cost"][0] == 2
    assert decide(belief)["action"][0] == labels[0]
    costs = Costs({"reject": 0.3})
    assert decide(belief, costs)["action"][0] == labels[0]
    assert list(costs.realised([*labels, "reject"], [labels[1]] * 3)) == [1, 0, 0.3]


def test_a_matrix_is_read_by_label_and_never_the_wrong_way_round():
    matrix = pd.DataFrame({"good": [0, 1], "bad": [5, 0]}, index=["good", "bad"])
    with pytest.raises(CostsError, match="either way round"):
        Costs(matrix)
    costs = Costs(matrix.rename_axis(index="action"))
    assert costs == Costs(matrix.T.rename_axis(columns="action"))
    assert list(decide(BELIEF, costs)["cost_good"]) == pytest.approx([0.1, 1, 4.5])
    matrix.index = ["approve", "decline"]
    assert list(decide(BELIEF, Costs(matrix))["action"]) == ["approve", "decline", "decline"]
    with pytest.raises(CostsError, match="rows are actions"):
        decide(BELIEF, Costs(matrix.T))


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ({"action": {}}, "Did you mean 'actions'"),
        (one(1, max_shar=0.1), "Did you mean 'max_share'"),
        (one(1, max_share=10), "from 0 to 1"),
        (one(1, max_count=0.1), "whole number"),
        (one({"good": 0, "baad": 1}), "unknown class 'baad'. Did you mean 'bad'"),
        (one({"good": 0}), "leaves out the class 'bad'"),
        (one({"good": 0, "bad": 1, "Bad": 2}), "twice"),
        (one({"good": 0, "bad": np.inf}), "actions.go.cost.bad is not finite"),
        (one([0, 1]), "Name each cost"),
        (one(True), "should be a number"),
        (one("Amont"), "Did you mean 'Amount'"),
        ({"actions": {"go": {"costs": 1}}}, "no cost, only 'costs'"),
        ({"quantity": {"under": 1}}, "both under and over"),
        ({"quantity": {"loss": "squard"}}, "Did you mean 'squared'"),
        ({"quantity": {"loss": "band"}}, "go together"),
        ({"quantity": {"loss": "squared"}}, "the outcome is a class"),
        ({"quantity": {"loss": "squared"}, "reject": 1}, "both quantity and reject"),
        ({"reject": 0.1, "reject_below": 0.9}, "twice"),
        ({"tests": {"Income": -1}}, "at least 0"),
    ],
)
def test_a_mistake_is_named(statement, message):
    with pytest.raises(CostsError, match=message):
        decide(BELIEF, Costs(statement), LOANS)


KEYS = "actions quantity reject reject_below classes tests cost go good bad under over max_count"


@given(
    st.recursive(
        st.one_of(st.floats(), st.integers(), st.sampled_from(["Amount", "", None, [], ["a"]])),
        lambda inner: st.dictionaries(st.sampled_from(KEYS.split()), inner, max_size=2),
    )
)
def test_any_statement_gives_a_result_or_our_error(statement):
    try:
        choices = decide(BELIEF, Costs(statement), LOANS)
    except CostsError:
        return
    assert np.isfinite(choices["expected_cost"]).all()


def test_a_file_as_windows_saves_it(examples, credit, tmp_path):
    path, text = tmp_path / "costs.toml", (examples / "credit.toml").read_text()
    path.write_text(text, encoding="utf-8-sig", newline="\r\n")
    assert Costs.from_file(path) == credit
    for content, message in [
        (text.encode("utf-16"), "as UTF-8"),
        (b"# nothing yet", "empty"),
        (b"[actions.go]\ncost = 0.6 * Amount", "line 2.*quotes"),
    ]:
        path.write_bytes(content)
        with pytest.raises(CostsError, match=message):
            Costs.from_file(path)
    with pytest.raises(CostsError, match="Cannot read"):
        Costs.from_file(tmp_path / "absent.toml")


def test_realised_costs_words_and_variations(credit):
    chosen, truth = ["approve", "review", "decline"], ["Bad", "good", "good"]
    assert list(credit.realised(chosen, truth, LOANS)) == [600, 20, 15]
    assert "At most 10% of the rows may get 'review'." in credit.describe()
    varied = dict(credit.variations())
    assert len(varied) == 6
    doubled = varied["cost of approve when bad doubled"]
    assert list(doubled.realised(chosen, truth, LOANS)) == [1200, 20, 15]
    stock = Costs({"quantity": {"under": 4, "over": 1}})
    assert list(stock.realised([10, 10], [12, 7])) == [8, 3]
    with pytest.raises(CostsError, match="no class 'ugly'"):
        credit.realised(chosen, ["good", "bad", "ugly"], LOANS)


def test_no_rows_give_an_empty_table(credit):
    assert decide(BELIEF[:0], credit, LOANS[:0]).shape == (0, 11)
    for statement in one("outcome > 1"), {"quantity": {"loss": "band", "tolerance": 1}}:
        assert len(decide(Normal(0, 1)[:0], Costs(statement))) == 0


def test_predictions_of_numbers():
    row = prediction_table(Normal(10, 2), 0.95, quantiles=[0.1], above=[1234567, 10]).iloc[0]
    assert " ".join(row.index) == (
        "mean median std lower upper q_0.1 p_above_1234567 p_above_10 status"
    )
    assert list(row[:-1]) == pytest.approx(
        [10, 10, 2, 6.08007, 13.91993, 7.43690, 0, 0.5], abs=1e-5
    )


def test_probabilities_are_read_by_name(credit):
    table = pd.DataFrame({"p_value": [3.0], "p_Bad": ["0.2"]})
    assert read_probabilities(table, credit).mass("good") == pytest.approx(0.8)
    belief = read_probabilities({"p_a": 0.33, "p_b": 0.33, "p_c": 0.33}, None, {"a": 0.5, "c": 0.2})
    assert belief.base_rate == pytest.approx([0.5, 0.3, 0.2])
    for row, message in [
        ({"p_bad": 20}, "between 0 and 1"),
        ({"p_bad": 0.2, "p_good": 0.2}, "add up to 1"),
        ({"prob_good": 0.2}, "lacks 'p_good'. Did you mean 'prob_good'"),
    ]:
        with pytest.raises(PrudentError, match=message):
            read_probabilities(row, credit)
