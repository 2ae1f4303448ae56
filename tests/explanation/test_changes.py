import numpy as np
import pandas as pd
import pytest

from prudent import Costs, Policy, explain


def changed(rows, result, row):
    cells = result.changes[result.changes["row"] == row]
    rows = rows.copy()
    for name, value in zip(cells["column"], cells["to"], strict=True):
        rows.loc[rows.index[row], name] = value
    return rows, cells


def test_one_column_moves_just_far_enough(lender, loans, unlimited):
    policy, rows = Policy(lender, unlimited), loans[:25]
    result = explain(policy, rows, changeable="Amount", background=loans[:100])
    amounts = np.arange(loans["Amount"][:100].min(), loans["Amount"][:100].max() + 1)
    assert 5 < len(result.changes) < 25
    for row, action in enumerate(result.choices["action"]):
        every = policy.decide(rows.iloc[[row] * len(amounts)].assign(Amount=amounts))
        moves = np.abs(amounts - rows["Amount"][row])[every["action"] != action]
        cells = changed(rows, result, row)[1]
        assert len(cells) == bool(len(moves))
        if len(moves):
            assert 0 <= abs(cells["to"] - cells["from"]).item() - moves.min() <= 10


def test_two_columns_move_where_one_is_not_enough(lender, loans, unlimited):
    policy = Policy(lender, unlimited)
    rows = pd.DataFrame({"income": [100], "Amount": [1500], "term": [12], "job": ["freelance"]})
    result = explain(policy, rows, changeable=["term", "job"], background=loans)
    assert dict(zip(result.changes["column"], result.changes["to"], strict=True)) == {
        "term": 36,
        "job": "fixed",
    }
    assert "the action would be 'approve'" in repr(result)
    alone = explain(policy, rows, changeable="job", background=loans)
    assert alone.changes.empty
    assert "No realistic change to job" in repr(alone)


@pytest.mark.parametrize("floor", [0, 20])
@pytest.mark.parametrize("risk_section", [{}, {"risk": {"tail": 0.3, "weight": 0.2}}])
@pytest.mark.slow
def test_a_change_alters_the_action_under_limits(lender, loans, limited, floor, risk_section):
    costs = Costs(limited.statement | risk_section).with_limits(
        {"review": 3}, floors={"approve": floor}
    )
    policy, rows = Policy(lender, costs), loans[:30]
    result = explain(policy, rows, changeable=["income", "term"], background=loans[:100])
    assert "review" not in set(result.choices["runner_up"])
    assert set(result.choices["action"][result.changes["row"]]) == {"approve", "decline", "review"}
    for row in result.changes["row"].unique():
        table, cells = changed(rows, result, row)
        action = policy.decide(table)["action"][row]
        assert action == cells["action"].iloc[0] != result.choices["action"][row]


def test_versus_says_why_a_row_was_not_approved_and_what_would_do(lender, loans, limited):
    policy, rows = Policy(lender, limited), loans[:30]
    asked = {"changeable": ["income", "term"], "versus": "Approve", "background": loans[:100]}
    result, decided = explain(policy, rows, **asked), policy.decide(rows)
    refused = decided["action"] != "approve"
    other = decided["cost_approve"].where(refused, decided["cost_decline"])
    margins = other - decided["expected_cost"]
    np.testing.assert_allclose(result.value, margins)
    assert 3 < result.changes["row"][refused].nunique() < refused.sum()
    for row in np.flatnonzero(refused):
        table, cells = changed(rows, result, row)
        if cells.empty:  # then even the best that the background shows must fail
            table.loc[row, ["income", "term"]] = loans["income"][:100].max(), 36
        assert (policy.decide(table)["action"][row] == "approve") == bool(len(cells))
