from pathlib import Path

import pytest
from hypothesis import settings
from sklearn.base import BaseEstimator

ROOT = Path(__file__).parents[1]

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def examples():
    """The folder of public tables."""
    return ROOT / "examples"


@pytest.fixture(scope="session")
def textbook():
    """The folder of simulated tables whose worked answers are known."""
    return ROOT / "tests" / "data"


@pytest.fixture(scope="session")
def shared():
    """The folder of reference data that is kept outside the project."""
    folder = ROOT.parent / "shared"
    if not folder.is_dir():
        pytest.skip("needs the reference data in ../shared")
    return folder


class Stated(BaseEstimator):
    """A model whose belief is a given function of the rows, so that its faults are known."""

    def __init__(self, belief, classes=None):
        self.belief = belief
        self.classes = classes

    @property
    def classes_(self):
        return self.classes

    def predict_dist(self, X):
        return self.belief(X)


@pytest.fixture(scope="session")
def stated():
    return Stated
