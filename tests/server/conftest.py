import threading
import time
import warnings
from contextlib import ExitStack

import numpy as np
import pandas as pd
import pytest
import uvicorn
from fastapi.testclient import TestClient

import prudent
from prudent.server import Service, create_app


@pytest.fixture(scope="session")
def policy(examples):
    """The credit example, whose review takes at most one row in ten."""
    table = prudent.read_table(examples / "credit.csv").iloc[:1500]
    model = prudent.Classifier(members=["linear"]).fit(
        table.drop(columns="Status"), table["Status"]
    )
    return prudent.Policy(model, prudent.Costs.from_file(examples / "credit.toml"))


@pytest.fixture(scope="session")
def free(policy):
    return policy.with_costs(policy.costs.with_limits({}))


@pytest.fixture(scope="session")
def counted(policy):
    return policy.with_costs(policy.costs.with_limits({"review": 5}))


@pytest.fixture(scope="session")
def fresh(examples):
    return prudent.read_table(examples / "credit-new.csv")


@pytest.fixture(scope="session")
def rows(fresh):
    cells = fresh.drop(columns="Status").astype(object)
    return cells.where(cells.notna(), None).to_dict("records")


@pytest.fixture(scope="session")
def doubtful(free, fresh, rows):
    """The row that gains most from a review."""
    decided = free.decide(fresh)
    return rows[decided["margin"].where(decided["action"] == "review").idxmax()]


@pytest.fixture(scope="session")
def sales():
    """A number, from every type of column, with names and labels that look like markup."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "<b>price</b>": rng.uniform(1, 5, 300).round(2),
            "shop": rng.choice(["north", "<img src=x onerror=alert(1)>", "007"], 300),
            "day": pd.date_range("2024-01-01", periods=300),
            "promo": rng.random(300) < 0.3,
        }
    )
    y = pd.Series(rng.poisson(30 - 4 * X.iloc[:, 0] + 8 * X["promo"]), name="sold")
    model = prudent.Regressor(members=["linear"]).fit(X, y)
    return prudent.Policy(model, {"quantity": {"under": 4, "over": 1, "step": 1}}), X


@pytest.fixture(scope="session")
def churn(examples):
    """Lifetimes, whose costs read a column that the model does not."""
    table = prudent.read_table(examples / "churn.csv").iloc[:600]
    options = {"censored": 'status == "active"', "survived": "tenure", "ignore": ["customer"]}
    return prudent.fit(table, "tenure", examples / "churn.toml", model="linear", **options)


@pytest.fixture(scope="session")
def shop():
    """A forecaster of three items, their stock, and its costs."""
    weeks = pd.date_range("2024-01-01", periods=60, freq="7D")
    history = pd.MultiIndex.from_product([["tea", "jam", "oat"], weeks], names=["item", "week"])
    units = pd.Series(np.random.default_rng(0).poisson(np.repeat([5, 20, 40], 60)), name="units")
    model = prudent.Forecaster("week", "item", horizon=2, n_jobs=1)
    stock = pd.DataFrame({"item": ["oat", "tea", "jam"], "on_hand": [30, 50, 10]})
    costs = {"stock": {"on_hand": "on_hand", "lead_time": 1, "holding": 1, "shortage": 9}}
    return model.fit(history.to_frame(index=False), units), stock, costs


@pytest.fixture
def service():
    """Makes services, without their warnings, and closes them."""
    with ExitStack() as stack:

        def make(model, **options):
            with warnings.catch_warnings(action="ignore", category=prudent.PrudentWarning):
                return stack.enter_context(Service(model, **options))

        yield make


@pytest.fixture
def client(service):
    def make(model, token=None, **options):
        return TestClient(create_app(service(model, **options), token=token), "http://localhost")

    return make


@pytest.fixture
def listening(service):
    """Serves a model or a service on a free port of this machine, and gives the URL."""
    running = []

    def start(model, token=None, **options):
        served = model if isinstance(model, Service) else service(model, **options)
        app = create_app(served, token=token)
        server = uvicorn.Server(uvicorn.Config(app, port=0, log_level="warning"))
        running.append((server, thread := threading.Thread(target=server.run)))
        thread.start()
        while thread.is_alive() and not server.started:
            time.sleep(0.01)
        return f"http://127.0.0.1:{server.servers[0].sockets[0].getsockname()[1]}"

    yield start
    for server, thread in running:
        server.should_exit = True
        thread.join()
