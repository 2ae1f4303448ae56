"""Generated tables of many columns or many classes, each as (X, y) for so many rows."""

import numpy as np
import pandas as pd
from scipy.special import softmax


def noise(rng, rows, columns):
    return rng.normal(size=(rows, columns)), rng.normal(size=rows)


def sparse(rng, rows, columns, effects=5):
    X = rng.normal(size=(rows, columns))
    signal = X[:, rng.choice(columns, effects, replace=False)] @ rng.uniform(0.5, 2, effects)
    return X, signal / signal.std() + 0.4 * rng.normal(size=rows)


def dense(rng, rows, columns):
    X = rng.normal(size=(rows, columns))
    return X, X @ rng.normal(size=columns) / columns**0.5 + 0.4 * rng.normal(size=rows)


def factors(rng, rows, columns, count=10):
    """Like gene expression: a few factors, each of which moves a tenth of the columns."""
    latent = rng.normal(size=(rows, count))
    loadings = rng.normal(size=(count, columns)) * (rng.random((count, columns)) < 0.1)
    X = (latent @ loadings + rng.normal(size=(rows, columns))) * rng.lognormal(0, 0.5, columns)
    return X, latent[:, :3].sum(axis=1) / 3**0.5 + 0.4 * rng.normal(size=rows)


def spectra(rng, rows, columns, peaks=30):
    """Overlapping peaks and a little noise. The target is the height of a small peak."""
    places, widths = rng.random((peaks, 1)), rng.uniform(0.01, 0.1, (peaks, 1))
    shapes = np.exp(-(((np.linspace(0, 1, columns) - places) / widths) ** 2))
    heights = rng.normal(size=(rows, peaks))
    X = heights * np.geomspace(0.1, 1, peaks) @ shapes + 0.01 * rng.normal(size=(rows, columns))
    return X, heights[:, 0] + 0.1 * rng.normal(size=rows)


def as_classes(y, classes=2):
    """Classes of unequal size."""
    return np.searchsorted(np.quantile(y, (np.arange(1, classes) / classes) ** 0.7), y)


def clusters(rng, rows, columns, classes=300):
    """A Gaussian for each class. The largest classes are three times the size of the smallest."""
    sizes = np.linspace(1, 3, classes)
    y = rng.choice(classes, rows, p=sizes / sizes.sum())
    centres = rng.normal(size=(classes, columns)) * 2.2 * columns**-0.25
    mixing = np.eye(columns) + rng.normal(size=(columns, columns)) / (2 * columns**0.5)
    return (centres[y] + rng.normal(size=(rows, columns))) @ mixing, y


def logits(rng, rows, columns, classes=300):
    """Softmax regression is the true model."""
    X = rng.normal(size=(rows, columns))
    chances = softmax(X @ rng.normal(size=(columns, classes)) * 4 / columns**0.5, axis=1)
    return X, (chances.cumsum(axis=1) < rng.random((rows, 1))).sum(axis=1).clip(max=classes - 1)


def mixed(rng, rows, columns):
    """A frame of `factors`, with gaps in 3% of the cells and a category in every 100th column."""
    X, y = factors(rng, rows, columns)
    X[rng.random(X.shape) < 0.03] = np.nan
    frame = pd.DataFrame(X).add_prefix("x")
    codes = rng.integers(4, size=(columns // 100, rows))
    levels = np.array(["north", "south", "east", "west"])[codes]
    return frame.assign(**dict(zip(frame.columns[::100], levels, strict=False))), y + (codes[0] < 2)
