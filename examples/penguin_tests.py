"""Tell a penguin's species, paying for a measurement only when it is likely to earn its price."""

from pathlib import Path

import pandas as pd

import prudent

here = Path(__file__).parent
table = prudent.read_table(here / "penguins.csv").dropna(subset="body_mass_g")
X, y = table.drop(columns=["species", "year"]), table["species"]
costs = prudent.Costs.from_file(here / "penguins.toml")
plans = ["chosen by row", "never", *costs.tests]
spent = pd.DataFrame(0.0, X.index, plans)

for train, test in prudent.validation.make_folds(len(y), 3, labels=y):
    model = prudent.Classifier(members=["linear", "gaussian"]).fit(X.iloc[train], y.iloc[train])
    policy, birds = prudent.Policy(model, costs), X.iloc[test]
    advice = policy.decide(birds.drop(columns=list(costs.tests)))["next_test"]
    for plan in plans:
        bought = advice if plan == "chosen by row" else pd.Series(plan, birds.index)
        seen = birds.assign(**{name: birds[name].where(bought == name) for name in costs.tests})
        mistakes = costs.realised(policy.decide(seen)["action"], y.iloc[test])
        spent.loc[birds.index, plan] = mistakes + bought.map(costs.tests).fillna(0)

print(pd.crosstab(birds["island"], advice.fillna("none")), end="\n\n")
print("Mistakes and measurements cost, for each held-out bird:")
print(spent.mean().round(2).to_string())
