"""Read handwritten digits, and pass the doubtful ones to a person.

The digits are scikit-learn's copy of a UCI set by E. Alpaydin and C. Kaynak.
"""

from sklearn.datasets import load_digits

import prudent

X, y = load_digits(return_X_y=True)
train, _, test = prudent.validation.split_rows(len(y), validation=0, test=0.4, labels=y)
model = prudent.Classifier(members=["gaussian", "neighbours"]).fit(X[train], y[train])
belief = model.predict_dist(X[test])

curve = prudent.decisions.reject_curve(belief, y[test], thresholds=[0, 0.7, 0.9, 0.99])
print(curve.round(4).to_string(index=False), end="\n\n")

# A misread digit costs 1 and a person's look 0.1, so rows under 90% sure are passed on.
for limit in {}, {"max_share": 0.02}:
    costs = prudent.Costs({"reject": {"cost": 0.1, **limit}})
    choices = prudent.decide(belief, costs)
    passed_on = (choices["action"] == "reject").sum()
    paid = costs.realised(choices["action"], y[test]).mean()
    print(f"{passed_on} of {len(test)} passed on, at a cost of {paid:.4f} a digit.")
    print(*choices.attrs["notes"])
