"""Calibrate a temperature probe against a reference, and say how far to trust a reading.

The readings are simulated: a slightly curved response, with noise of 0.15 °C.
"""

import numpy as np
import pandas as pd

import prudent

rng = np.random.default_rng(1)
millivolts = pd.Series(np.linspace(0.5, 12, 36), name="millivolts")
truth = 25.1 * millivolts - 0.52 * millivolts**2 + 0.011 * millivolts**3
celsius = (truth + rng.normal(0, 0.15, len(truth))).rename("celsius")

# Training error only ever falls with the order. Leave-one-out error and the evidence turn.
print(prudent.compare_orders(millivolts, celsius, max_order=6).round(3), end="\n\n")

curve = prudent.fit_curve(millivolts, celsius, interval=0.95)
print(*curve.sentences(), sep="\n", end="\n\n")
print(curve.predict([1.0, 6.0, 11.5]).round(2), end="\n\n")

model = prudent.models.PolynomialRegressor(curve.order).fit(millivolts.to_frame(), celsius)
print(model.coefficients().round(4), end="\n\n")

reading = model.predict_dist(pd.DataFrame({"millivolts": [4.33]}))
print(f"At 4.33 mV the chance that it is above 100 °C is {reading.sf(100)[0]:.0%}.")
