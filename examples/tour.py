"""A tour of the ideas behind prudent, from overfitting ten points to entropy and codes.

It follows the first chapter of Bishop's Pattern Recognition and Machine Learning. All the data are
simulated: t = sin(2πx) + Gaussian noise of sd 0.3.
"""

import heapq

import numpy as np
import pandas as pd
from scipy.special import gammaln

import prudent
from prudent.distributions import Categorical, Mixture, Normal
from prudent.features import PolynomialBasis
from prudent.information import cross_entropy, entropy, kl_divergence, mutual_information
from prudent.models import PolynomialRegressor
from prudent.probability import bayes_rule

NOISE = 0.3


def truth(X):
    return np.sin(2 * np.pi * X["x"].to_numpy())


def observe(rows, rng):
    X = pd.DataFrame({"x": np.linspace(0, 1, rows)})
    return X, truth(X) + rng.normal(0, NOISE, rows)


def overfitting(ten, fresh):
    """More terms always fit the ten points better. On fresh points the error turns and climbs."""
    orders = prudent.compare_orders(*ten, max_order=9, test=fresh)
    print(orders[["train_rms", "test_rms", "loo_rms", "log_evidence"]].round(3))
    wild = PolynomialRegressor(9).fit(*ten)
    print(f"Order 9 meets every point, with coefficients up to {np.abs(wild.coef_).max():,.0f}.")


def order_and_penalty(ten, fresh):
    """A penalty tames a high order. Leave-one-out chooses both without seeing a fresh point."""
    penalties = np.exp(np.arange(-18, 1, 3))
    tables = {
        order: prudent.compare_penalties(*ten, penalties, basis=PolynomialBasis(order), test=fresh)
        for order in (1, 3, 5, 9)
    }
    grid = pd.concat(tables, names=["order"]).rename(lambda each: round(np.log(each)), level=1)
    print(grid["loo_rms"].unstack().rename_axis(columns="ln penalty").round(2))
    order, log_penalty = best = grid["loo_rms"].idxmin()
    print(f"Order {order} at ln penalty {log_penalty} has test error {grid['test_rms'][best]:.3f}.")


def bayesian_band(ten, fresh):
    """Averaging over all likely curves gives a band, which widens where there are no points."""
    prior = {"prior_precision": 0.005, "noise_precision": NOISE**-2, "penalise_constant": True}
    model = PolynomialRegressor(9, **prior).fit(*ten)
    at = pd.DataFrame({"x": [0, 0.25, 0.5, 0.9, 1.1]})
    belief = model.predict_dist(at)
    print(at.assign(mean=belief.mean(), std=belief.std(), status=belief.status).round(3))
    lower, upper = model.predict_dist(fresh[0]).interval(0.95)
    held = np.mean((lower < fresh[1]) & (fresh[1] < upper))
    print(f"Its 95% band holds {held:.1%} of the fresh points.")


def distance_contrast(dimensions, rng, points=500, askers=20):
    """(farthest − nearest) / nearest among uniform points, averaged over places to ask from."""
    cloud = rng.uniform(size=(points, dimensions))
    places = rng.uniform(size=(askers, dimensions))
    distances = np.array([np.linalg.norm(cloud - place, axis=1) for place in places])
    return np.mean(np.ptp(distances, axis=1) / distances.min(axis=1))


def curse_of_dimensionality(rng):
    """Grids and polynomials explode, a ball is all skin, and every point is about as far away."""
    facts = {
        dimensions: {
            "cells at 10 a side": f"1e{dimensions}",
            "terms of a cubic": f"{PolynomialBasis(3).count_terms(dimensions):,}",
            "ball in its outer 1%": f"{1 - 0.99**dimensions:.1%}",
            "distance contrast": f"{distance_contrast(dimensions, rng):.2f}",
        }
        for dimensions in (3, 10, 100, 1000)
    }
    print(pd.DataFrame(facts).rename_axis(columns="dimensions"))


def squared_loss(ten, fresh):
    """Expected squared loss is the distance from the true mean, plus noise that nothing removes."""
    outcomes = Normal(truth(fresh[0]), NOISE)
    for order in (1, 3, 9):
        guess = PolynomialRegressor(order).fit(*ten).predict(fresh[0])
        loss = outcomes.expect(lambda t, guess=guess: (t - guess) ** 2).mean()
        distance = np.mean((guess - outcomes.mean()) ** 2)
        print(f"Order {order}: loss {loss:.3f} = distance {distance:.3f} + noise {NOISE**2:.3f}")


def decisions():
    """The same probabilities lead to different actions under different costs."""
    readings, kinds = [0, 1, 1.5, 2, 3], {"normal": Normal(0, 1), "worn": Normal(2.5, 1)}
    posteriors = pd.DataFrame(
        bayes_rule(
            {"normal": 0.7, "worn": 0.3},
            {name: np.exp(kind.log_prob(reading)[0]) for name, kind in kinds.items()},
        )
        for reading in readings
    )
    run, stop = {"cost": {"normal": 0, "worn": 20}}, {"cost": {"normal": 1, "worn": 0}}
    stated = {
        "fewest mistakes": None,
        "may reject at 0.1": prudent.Costs({"reject": 0.1}),
        "a miss costs 20": prudent.Costs({"actions": {"run": run, "stop": stop}}),
    }
    table = pd.DataFrame({"reading": readings, "p(worn)": posteriors["worn"].round(3)})
    for name, costs in stated.items():
        table[name] = prudent.decide(Categorical(posteriors), costs)["action"]
    print(table)

    two_peaks = Mixture([0.4, 0.6], [Normal(1, 0.3), Normal(3, 1)])
    for power in (2, 1, 0.1):
        costs = prudent.Costs({"quantity": {"cost": f"abs(quantity - outcome) ** {power}"}})
        best = prudent.decide(two_peaks, costs)["quantity"][0]
        print(f"With peaks at 1 and 3 and the loss |error|^{power}, the best guess is {best:.2f}.")


def log_multiplicity(shares, items):
    """The log of the number of ways to order items with these shares, for each item."""
    return (gammaln(items + 1) - gammaln(np.multiply(shares, items) + 1).sum()) / items


def huffman_code(shares):
    """The prefix code of least mean length: join the two rarest groups until one is left."""
    words = [""] * len(shares)
    groups = [(share, [symbol]) for symbol, share in enumerate(shares)]
    heapq.heapify(groups)
    while len(groups) > 1:
        (rare, zeros), (next_rare, ones) = heapq.heappop(groups), heapq.heappop(groups)
        for symbol in zeros + ones:
            words[symbol] = "01"[symbol in ones] + words[symbol]
        heapq.heappush(groups, (rare + next_rare, zeros + ones))
    return words


def entropy_and_codes(fresh):
    """Entropy counts arrangements and bounds the length of a code. A wrong code pays the KL."""
    shares, even = [1 / 2, 1 / 4, 1 / 8, 1 / 8], [1 / 4] * 4
    counted = ", ".join(f"{log_multiplicity(shares, items):.3f}" for items in (16, 160, 16_000))
    print(f"Log arrangements per item: {counted}, towards the entropy, {entropy(shares):.3f} nats.")
    words = huffman_code(shares)
    length = np.dot(shares, [len(word) for word in words])
    print(f"The code {words} takes {length} bits; the entropy is {entropy(shares, unit='bits')}.")
    wrong, excess = (
        measure(shares, even, unit="bits") for measure in (cross_entropy, kl_divergence)
    )
    print(f"A code made for even shares takes {wrong:g} bits, of which {excess:g} are wasted.")
    print(f"In the curve, x tells {mutual_information(*fresh, unit='bits'):.2f} bits about t.")


def main():
    rng = np.random.default_rng(0)
    ten, fresh = observe(10, rng), observe(1000, rng)
    stops = {
        overfitting: (ten, fresh),
        order_and_penalty: (ten, fresh),
        bayesian_band: (ten, fresh),
        curse_of_dimensionality: (rng,),
        squared_loss: (ten, fresh),
        decisions: (),
        entropy_and_codes: (fresh,),
    }
    for number, (stop, arguments) in enumerate(stops.items(), 1):
        print(f"\n{number}. {stop.__doc__}\n")
        stop(*arguments)


if __name__ == "__main__":
    main()
