"""Approve, decline or review loans; size the review desk; then meet a changed base rate."""

from pathlib import Path

import pandas as pd

import prudent

here = Path(__file__).parent
table = prudent.read_table(here / "credit.csv")
X, y = table.drop(columns="Status"), table["Status"]
model = prudent.Classifier(members=["linear", "boosting"]).fit(X, y)
costs = prudent.Costs.from_file(here / "credit.toml")
policy = prudent.Policy(model, costs)
print(*costs.describe(), "", prudent.held_out_verdict(policy, X), "", sep="\n")

new = prudent.read_table(here / "credit-new.csv", schema=model.schema_)
choices = policy.decide(new)
print(choices[["action", "expected_cost", "p_bad"]].head(), *choices.attrs["notes"], "", sep="\n")

# A bigger desk needs no refit: only the limit changes.
for slots in 0, 20, 45, 90:
    choices = policy.with_costs(costs.with_limits({"review": slots})).decide(new)
    cost, worth = choices["expected_cost"].mean(), choices.attrs["slot_values"]["review"]
    print(f"{slots:2} reviews: {cost:.1f} a row; one more saves {worth:.0f}")

# In a downturn, half of the applicants are bad.
bad, good = new[new["Status"] == "bad"], new[new["Status"] == "good"]
downturn = pd.concat([bad, good.sample(len(bad), random_state=0)])
print()
for name, base_rate in ("stale", None), ("stated", {"bad": 0.5}):
    choices = policy.decide(downturn, base_rate)
    forecast = choices["expected_cost"].mean()
    paid = costs.realised(choices["action"], downturn["Status"], downturn).mean()
    print(f"With the {name} base rate, a row costs {paid:.1f}, against a forecast {forecast:.1f}")

# So few rows pin the rate down only loosely, and a warning says so.
print(policy.estimate_base_rate(downturn).sentences()[0])
