"""Route customers' messages to teams, with a desk where a person reads the doubtful ones.

To add a pretrained encoder, give the classifier encoders={"message": "auto"}.
"""

from pathlib import Path

import prudent

here = Path(__file__).parent
table = prudent.read_table(here / "messages.csv")
X, y = table.drop(columns="team"), table["team"]
model = prudent.Classifier(members=["words"]).fit(X, y)
costs = prudent.Costs.from_file(here / "messages.toml")
policy = prudent.Policy(model, costs)
print(prudent.held_out_verdict(policy, X), "", sep="\n")

new = prudent.read_table(here / "messages-new.csv", schema=model.schema_)
at_desk = policy.decide(new)["action"] == "desk"
print(f"The desk gets {at_desk.sum()} of {len(new)} messages, such as:")
print(*(f"  {message}" for message in new["message"][at_desk][:4]), "", sep="\n")

# The first slots go to what may be fraud, so each further one is worth less.
for slots in 0, 10, 20, 40:
    choices = policy.with_costs(costs.with_limits({"desk": slots})).decide(new)
    paid = costs.realised(choices["action"], new["team"], new).mean()
    forecast = choices["expected_cost"].mean()
    print(f"A desk for {slots:2}: {paid:.2f} a message, against a forecast {forecast:.2f}")
