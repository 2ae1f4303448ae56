from pathlib import Path

import pytest
from hypothesis import settings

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
