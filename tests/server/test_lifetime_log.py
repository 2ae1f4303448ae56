"""The log of a model whose target is also its time survived."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import prudent
from prudent.server import Service
from prudent.streaming import evaluate_file

pytestmark = pytest.mark.slow

COSTS = {
    "actions": {"wait": {"cost": '(status == "on") * (outcome < age + 1)'}, "act": {"cost": 2}}
}


@pytest.fixture(scope="module")
def customers():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": rng.normal(size=900), "status": "on"})
    life, limit = rng.exponential(np.exp(table["x"] / 2)), rng.uniform(0, 2, 900)
    model = prudent.Regressor(members=["linear"], survived="age")
    model.fit(table[["x"]], pd.Series(np.minimum(life, limit), name="age"), censored=life > limit)
    model.roles_ = replace(model.roles_, censored='status == "on"')
    return prudent.Policy(model, COSTS), table.assign(age=limit)[life > limit], life[life > limit]


def test_each_decision_is_judged_from_its_own_age(customers, tmp_path):
    policy, live, life = customers
    age, log = live["age"].to_numpy(), tmp_path / "log"
    seen, running = np.minimum(life, age + 1.5), life > age + 1.5
    with Service(policy, log=log) as service:
        ids = [row["id"] for row in service.decide(live)["rows"]]
        with pytest.raises(prudent.PrudentError, match="No row has both"):
            evaluate_file(policy, log, "age")
        with pytest.raises(prudent.PrudentError, match="still running"):
            service.outcomes([{"id": 1, "outcome": 9}])
        posts = pd.DataFrame({"id": ids, "outcome": seen, "censored": running})
        service.outcomes(posts[:100])
        status = np.where(running, "on", "off")
        service.outcomes(posts.drop(columns="censored").assign(status=status)[100:-20])
    np.testing.assert_allclose(prudent.read_table(log)["age"], age)
    verdict = evaluate_file(policy, log, "age")
    assert verdict.rows == len(live) - 20
    assert verdict.costs.realised.value == pytest.approx(np.mean((life < age + 1)[:-20]))
