"""Irises: look at them, grow a tree, decide under a lopsided loss, then hide the labels."""

from pathlib import Path

import pandas as pd

import prudent
from prudent import models, report

HERE = Path(__file__).parent
iris = prudent.read_table(HERE / "iris.csv")
petals, species = iris[["Petal.Length", "Petal.Width"]], iris["Species"]

# 1. The pair plot shows that the petals tell the species apart.
found = prudent.explore(iris, target="Species")
report.plot_pairs(found).savefig("iris-pairs.png")
for link in found.links:
    print(f"{link.column:<13} says {link.information:.2f} nats about the species")

# 2. Two questions are nearly enough. Unsmoothed, a leaf's probabilities are its own shares.
tree = models.TreeClassifier(depth=2, prior_rows=0).fit(petals, species)
print("", tree.rules(), sep="\n")

# 3. Missing a virginica costs 10, so the leaf of 49 versicolor and 5 virginica changes its answer:
# calling all virginica costs 49, and calling all versicolor costs 50.
costs = prudent.Costs.from_file(HERE / "iris.toml")
choices = prudent.decide(tree.predict_dist(petals), costs)
print("", pd.crosstab(choices["prediction"], choices["action"]), sep="\n")

# A smooth model has only to shift its border.
smooth = models.GaussianClassifier().fit(petals, species)
actions = prudent.decide(smooth.predict_dist(petals), costs)["action"]
print("", pd.crosstab(species, actions), sep="\n")
regions = prudent.decision_regions(smooth, petals, species, costs)
report.plot_regions(regions).savefig("iris-regions.png")

# 4. Without labels BIC sees two groups, as two species touch. Asked for three, a mixture follows
# their long shapes, which k-means cannot.
measurements = iris.drop(columns="Species")
print(f"\nBIC chooses {models.GaussianMixture().fit(measurements).n_components_} clusters.")
for model in models.GaussianMixture(3), models.KMeans(3):
    clusters = model.fit(measurements).predict(measurements)
    print("", pd.crosstab(species, clusters, colnames=[type(model).__name__]), sep="\n")

flowers = models.GaussianMixture(3).fit(iris).sample(3, rng=0)
print("\nThree flowers that never grew:", flowers.round(1), sep="\n")
