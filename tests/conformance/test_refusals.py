"""Each refused combination is refused in the table's words, and the manual gives its reason."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import prudent
from prudent.refusals import REFUSALS, WORDS
from prudent.server import Service

RNG = np.random.default_rng(0)
TABLE = pd.DataFrame(
    {
        "x": RNG.normal(size=200),
        "years": RNG.uniform(1, 2, 200),
        "did": RNG.choice(["wait", "call"], 200),
        "y": RNG.uniform(0.1, 0.9, 200),
    }
)
ACTIONS = {"wait": {"cost": "outcome"}, "call": {"cost": 0.5}}
OPTIONS = {
    "action": {"action": "did"},
    "amount": {"action": "x"},
    "bounded": {"outcome": "proportion"},
    "censored": {"censored": "y > years / 2"},
    "exposure": {"exposure": "years"},
    "monotone": {"monotone": "x=up"},
    "unlabelled": {"unlabelled": True},
}
COSTS = {
    "budget": {"budget": {"use": {"call": 1}, "max": 5}},
    "floor": {"actions": ACTIONS | {"call": {"cost": 0.5, "min_share": 0.1}}},
    "tests": {"tests": {"years": 0.1}},
}
# Conformal sets are tried on every kind of model, in test_verbs.py.
PAIRS = [(one, other) for one in REFUSALS for other in one.others if one.feature != "conformal"]


def attempt(*features):
    options, costs = {"model": "linear", "jobs": 1}, {"actions": ACTIONS}
    if "amount" in features:
        costs = {"quantity": {"cost": "-quantity * outcome"}}
    for feature in features:
        options, costs = options | OPTIONS.get(feature, {}), costs | COSTS.get(feature, {})
    policy = prudent.fit(TABLE, ["y", "x"] if "targets" in features else "y", costs, **options)
    if "serve" in features:
        Service(policy)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::prudent.PrudentWarning")
@pytest.mark.parametrize(("refusal", "other"), PAIRS, ids=[f"{r.feature}-{o}" for r, o in PAIRS])
def test_a_pair_is_refused_with_its_reason(refusal, other):
    with pytest.raises(refusal.error) as caught:
        attempt(refusal.feature, other)
    assert str(caught.value) == refusal.message(other)


def test_the_manual_prints_the_table():
    manual = (Path(__file__).parents[2] / "docs" / "commands.md").read_text(encoding="utf-8")
    for one in REFUSALS:
        others = "; ".join(WORDS[other] for other in one.others)
        assert f"| {WORDS[one.feature]} | {others} | {one.reason} |" in manual
