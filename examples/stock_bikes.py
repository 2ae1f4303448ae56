"""Choose how many bikes to put out each morning hour, and check the rule forward in time."""

from pathlib import Path

import prudent

MORNING = "6 <= hr <= 10"

here = Path(__file__).parent
table = prudent.read_table(here / "bikes.csv").query(MORNING)
X, y = table.drop(columns="bikers"), table["bikers"]

# Given the time, every check predicts later days from earlier ones, as real use will.
model = prudent.Regressor(members=["boosting"]).fit(X, y, time=X["day"])
policy = prudent.Policy(model, prudent.Costs.from_file(here / "bikes.toml"))
print(*policy.costs.describe(), "", prudent.held_out_verdict(policy, X), "", sep="\n")

# A shortage costs four times a surplus, so the best stock is the 80% quantile, not the mean.
new = prudent.read_table(here / "bikes-new.csv", schema=model.schema_).query(MORNING)
plan = new[["day", "hr", "bikers"]].join(policy.decide(new)[["quantity", "mean", "expected_cost"]])
print(plan.query("day == 353").round(1).to_string(index=False), "", sep="\n")

# These are the last two weeks of the year, and the model has never seen a Christmas.
print(prudent.evaluate(policy, new, new["bikers"], time=new["day"]))
