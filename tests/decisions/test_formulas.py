import numpy as np
import pandas as pd
import pytest
from hypothesis import given, reject, settings
from hypothesis import strategies as st

from prudent.decisions import Costs, decide, expected_costs
from prudent.distributions import Categorical, Normal
from prudent.errors import CostsError, PrudentError
from prudent.formulas.conditions import Condition

ROW = pd.DataFrame({"a": [2], "b": [5.0], "net price": [7], "outcome": [3], "Sepal.Width": [4]})
CERTAIN = Categorical([1, 0], ["x", "y"])


def value(text, data=ROW):
    costs = Costs({"actions": {"go": {"cost": text}}})
    return expected_costs(CERTAIN[np.zeros(len(data), int)], costs, data)[:, 0]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("1 - a - b", -6),
        ("20 / a / b", 2),
        ("-a ** 2", -4),
        ("a ** -1", 0.5),
        ("a ** 3 ** 2", 512),
        ("1 + a * b > 10", 1),
        ("(a > 1) + (b > 1) - (a == 2) + (a != 2) + (a <= 2) + (a < 2)", 2),
        ("1 < a < 3 < b", 1),
        ("3 < a < 9", 0),
        ("max(1, a, b) + min(a, b)", 7),
        ("exp(log(b)) + sqrt(abs(-16))", 9),
        ("`net price` + `outcome` + Sepal.Width + A", 16),
        ("1_000 + 1e2 + .5\n + 1.", 1101.5),
        ("+".join(["1"] * 1000), 1000),
    ],
    ids=lambda case: str(case)[:20],
)
def test_arithmetic(text, expected):
    assert value(text) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a ^ 2", r"power as \*\*"),
        ("15% * a", "fraction"),
        ("0,6 * a", "decimal point"),
        ("net price", "backticks"),
        ("(a + 1", "ends too soon"),
        ("", "ends too soon"),
        ("sqr(a)", "Did you mean 'sqrt'"),
        ("max(a)", "two or more"),
        ("abs(a, b)", "one value"),
        ("__import__('os')", "no function"),
        ("a.__class__", "table lacks"),
        ("`net prize`", "Did you mean 'net price'"),
        ("1 / 0", "not finite"),
        ("9 ** 9 ** 9", "not finite"),
        ("1 / (a - 2)", "Row 0.*not finite"),
        ("log(-a) > 0", "not finite"),
        ("outcome + 1", "`outcome`"),
        ("1+" * 1000 + "1", "limit is 2,000"),
        ("(" * 50 + "1" + ")" * 50, "limit of 40"),
        ("-" * 500 + "1", "limit of 40"),
        ("(1<" * 30 + "a" + "<2)" * 30, "too many comparisons"),
    ],
    ids=lambda case: case[:20],
)
def test_a_faulty_formula_says_what_is_wrong(text, message):
    with pytest.raises(CostsError, match=message):
        value(text)


def test_text_cells_are_numbers_and_a_gap_is_located():
    assert value("2 * a", pd.DataFrame({"a": ["1.5", " 20 "]})) == pytest.approx([3, 40])
    for gap in None, "", np.nan, np.inf:
        with pytest.raises(PrudentError, match="Column 'a', row 1"):
            value("2 * a", pd.DataFrame({"a": [1, gap]}))


PEOPLE = pd.DataFrame(
    {
        "status": ["alive", " Alive", "dead", "none"],
        "plan": pd.Categorical(["it's", "a == b", "a == b", "it's"]),
        "member": pd.array([True, False, True, False], "boolean"),
        "zip code": [7, 8, 7, 9],
        "day": pd.date_range("2024-01-01", periods=4),
    }
)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('status == "alive"', [1, 1, 0, 0]),
        ("'alive' != status", [0, 0, 1, 1]),
        ('status == "none"', [0, 0, 0, 1]),
        ('max(plan == "it\'s", status == "dead")', [1, 0, 1, 1]),
        ('(plan == "a == b") * (`zip code` > 7)', [0, 1, 0, 0]),
        ('member == "No"', [0, 1, 0, 1]),
        ("member", [1, 0, 1, 0]),
        ('(`zip code` == "7") * `zip code` / 7', [1, 0, 1, 0]),
    ],
)
def test_quoted_text_in_a_condition_and_in_a_cost(text, expected):
    condition = Condition(text, "--censored")
    assert list(condition.mask(PEOPLE[list(condition.columns)])) == expected
    assert list(value(f"5 * ({text})", PEOPLE)) == [5 * each for each in expected]
    assert not condition.notes(PEOPLE)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("status == alive", 'goes in quotes: "alive"'),
        ('status > "a"', "by == or !="),
        ('2 * status == "a"', "in brackets"),
        ('status == "alive', "in pairs"),
        ('status == ""', "is a gap"),
        ('member == "alive"', "true or false"),
        ('day == "2024-01-01"', "holds dates"),
        ("`zip code`", "Row 0: --censored should be true or false"),
        ("1", "names no column"),
    ],
)
def test_a_faulty_condition_says_what_is_wrong(text, message):
    with pytest.raises(CostsError, match=message):
        Condition(text, "--censored").mask(PEOPLE)


@pytest.mark.parametrize("gap", [None, "", "NA", np.nan])
def test_a_gap_is_neither_equal_nor_unequal_to_text(gap):
    for sign in "==", "!=":
        with pytest.raises(CostsError, match="Column 'a', row 1: --censored"):
            Condition(f'a {sign} "x"', "--censored").mask(pd.DataFrame({"a": ["x", gap]}))


def test_a_text_that_never_occurs_is_noted():
    assert "Did you mean 'dead'" in Condition('status == "daed"', "--censored").notes(PEOPLE)[0]


SIGNS = ["+", "-", "*", "/", "**", "<", "==", ">="]
NAMES = ["a", "outcome", "quantity", "0", "1", "2.5", "1e300"]
PIECES = [*SIGNS, *NAMES, "(", ")", ",", "abs(", "max(", "log(", "`", "é", '"2"', "'"]
WELL_FORMED = st.recursive(
    st.sampled_from(NAMES),
    lambda inner: st.one_of(
        st.builds("({} {} {})".format, inner, st.sampled_from(SIGNS), inner),
        st.builds("{}({})".format, st.sampled_from(["abs", "log", "exp", "sqrt", "-"]), inner),
        st.builds("max({}, {})".format, inner, inner),
    ),
    max_leaves=6,
)
# With few brackets, so that the value rests on precedence.
ARITHMETIC = st.recursive(
    st.sampled_from(["a", "b", "0.5", "3.0"]),
    lambda inner: st.one_of(
        st.builds("{} {} {}".format, inner, st.sampled_from([*SIGNS, "<=", "!="]), inner),
        st.builds("{}{}".format, st.sampled_from("+-"), inner),
        st.builds("{}({})".format, st.sampled_from(["", "abs"]), inner),
        st.builds("min({}, {})".format, inner, inner),
    ),
    max_leaves=8,
)


@settings(max_examples=300)
@given(ARITHMETIC)
def test_a_formula_means_what_it_would_in_python(text):
    try:
        expected = float(eval(text, {"a": 2.0, "b": 5.0}))
    except (ArithmeticError, TypeError):
        reject()
    assert value(text) == pytest.approx(expected)


@pytest.mark.filterwarnings("error")
@settings(max_examples=300)
@given(st.one_of(st.text(), st.lists(st.sampled_from(PIECES)).map(" ".join), WELL_FORMED))
@pytest.mark.slow
def test_any_formula_gives_a_result_or_our_error(text):
    for statement in {"actions": {"go": {"cost": text}}}, {"quantity": {"cost": text}}:
        try:
            choices = decide(Normal(3, 1), Costs(statement), ROW)
        except PrudentError:
            continue
        assert np.isfinite(choices["expected_cost"]).all()
