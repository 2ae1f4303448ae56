"""What the routes answer, and what they refuse."""

import asyncio
import io
import json
import threading

import pandas as pd
import pytest
from fastapi import FastAPI
from fastapi.testclient import TestClient

import prudent
from prudent import PrudentError
from prudent.decisions import prediction_table
from prudent.server import Service, create_app
from prudent.server.batching import Batcher
from prudent.server.guard import MAX_BODY


def table(response):
    assert response.status_code == 200, response.text
    return pd.DataFrame(response.json()["rows"]).drop(columns="id", errors="ignore")


def assert_same(found, wanted):
    pd.testing.assert_frame_equal(found, wanted, check_dtype=False, rtol=1e-9)


def refusal(response, status=422):
    assert response.status_code == status, response.text
    return response.json()["detail"][0]


def test_classes_are_answered_as_by_the_library(client, free, rows, fresh):
    post = client(free).post
    assert_same(table(post("/decide", json={"rows": rows})), free.decide(fresh))
    predicted = table(post("/predict", json={"rows": rows}))
    assert_same(predicted, prediction_table(free.predict_dist(fresh)))
    shifted = post("/decide", json={"rows": rows, "base_rate": {"bad": 0.1}})
    assert_same(table(shifted), free.decide(fresh, {"bad": 0.1}))


def test_numbers_are_answered_as_by_the_library(client, sales):
    policy, X = sales
    post, rows = client(policy).post, json.loads(X.to_json(orient="records", date_format="iso"))
    assert_same(table(post("/decide", json={"rows": rows})), policy.decide(X))
    options = {"interval": 0.5, "quantiles": [0.8], "above": [20]}
    wanted = prediction_table(policy.predict_dist(X), **options)
    assert_same(table(post("/predict", json={"rows": rows, **options})), wanted)


@pytest.mark.slow
def test_a_measurement_for_sale_may_be_left_out(service, free, fresh):
    policy = free.with_costs({**free.costs.statement, "tests": {"Income": 1}})
    lacking = fresh.drop(columns="Income").head(5)
    found = pd.DataFrame(service(policy).decide(lacking)["rows"]).drop(columns="id")
    assert_same(found.fillna(""), policy.decide(lacking).fillna(""))


@pytest.mark.slow
def test_times_in_a_zone_are_answered_as_by_the_library(client, tmp_path):
    X = pd.DataFrame(
        {"at": pd.date_range("2024-03-01", periods=100, freq="7h", tz="America/Denver")}
    )
    model = prudent.Regressor(members=["linear"]).fit(X, 9 * X["at"].dt.hour + X.index % 3 - 5)
    post, wanted = client(model, log=tmp_path / "log").post, prudent.Policy(model).decide(X)
    sent = [{"at": time.tz_convert("UTC").isoformat()} for time in X["at"]]
    dropped = post("/read", content=X.to_csv(index=False)).json()["rows"]
    for rows in sent, dropped:
        assert_same(table(post("/decide", json={"rows": rows})), wanted)
    logged = prudent.read_table(tmp_path / "log", model.schema_)
    assert model.predict(logged) == pytest.approx(wanted["mean"].tolist() * 2)


def test_fields_are_matched_and_read_as_a_files_columns_are(service, free, rows):
    served, row = service(free), rows[0]
    loose = {name.lower(): str(value) for name, value in reversed(row.items())} | {"more": [1]}
    assert served.predict([loose]) == served.predict([row])
    assert served.predict([row | {"Age": "n/a"}]) == served.predict([row | {"Age": None}])
    assert "Home" in served.predict([row | {"Home": "boat"}])["rows"][0]["status"]


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("Age", "old"),
        ("Age", True),
        ("Age", [30]),
        ("Age", float("inf")),
        ("Age", "inf"),
        ("Age", 10**400),
        ("Home", {"path": "model.prudent"}),
        ("Home", "\ud800"),
        ("Amount", None),
    ],
)
def test_a_bad_cell_is_named_and_nothing_is_decided(field, value, client, policy, rows):
    served, body = client(policy), {"rows": [*rows[:3], rows[3] | {field: value}]}
    found = refusal(served.post("/decide", content=json.dumps(body)))
    assert found["loc"] == ["body", "rows", 3, field]
    assert field in found["msg"]
    assert served.get("/model").json()["decided"] == 0


@pytest.mark.parametrize(
    ("field", "value"), [("day", "soon"), ("day", "1/2/2024"), ("promo", "?!")]
)
def test_a_bad_date_or_boolean_is_named(field, value, service, sales):
    policy, X = sales
    with pytest.raises(PrudentError) as error:
        service(policy).predict(X.head(1).assign(**{field: value}))
    assert error.value.location == ("rows", 0, field)


def test_a_bad_body_is_refused(client, free, rows):
    post, row = client(free).post, rows[0]
    misspelt = {"Incom" if name == "Income" else name: value for name, value in row.items()}
    found = refusal(post("/predict", json={"rows": [row, misspelt]}))
    assert found["loc"][2:] == [1, "Income"]
    assert "'Incom'" in found["msg"]
    for content in b"", b"{", b"[]", b"\xff", b"[" * 100_000, b'{"rows": 1, "rows": 2}', b"{}":
        refusal(post("/decide", content=content))
    for options in [
        {"rows": []},
        {"rows": "examples/credit.csv"},
        {"rows": [3]},
        {"costs": "examples/credit.toml"},
        {"whatif": True},
        {"what_if": "no"},
        {"key": 5},
        {"quantiles": "0.5"},
        {"base_rate": {"bad": "x"}},
    ]:
        assert refusal(post("/decide", json={"rows": [row]} | options))["loc"][1] in options
    assert "numeric" in refusal(post("/predict", json={"rows": [row], "quantiles": [0.5]}))["msg"]


def test_an_oversized_body_is_refused(client, free):
    post = client(free).post
    refusal(post("/decide", content=b"{}", headers={"content-length": str(MAX_BODY + 1)}), 413)
    refusal(post("/read", content=(b" " * 2**20 for _ in range(9))), 413)
    refusal(post("/decide", json={"rows": [{}] * 10_001}), 413)
    refusal(post("/explain", json={"rows": [{}] * 101}), 413)


def test_a_bad_request_spoils_no_other_of_its_batch(service, counted, doubtful):
    good, bad = {"rows": [doubtful]}, {"rows": [doubtful | {"Amount": None}]}
    bodies = [good | {"key": "a"}, bad, good | {"key": "a"}, *[good] * 5]
    first, refused, retried, *rest = service(counted).answer([("decide", b) for b in bodies])
    assert refused.location == ("rows", 0, "Amount")
    assert retried == first
    assert [reply["rows"][0]["action"] == "review" for reply in rest] == [True] * 4 + [False]


def test_a_batch_answers_as_its_requests_would_in_turn(service, policy, rows):
    together = service(policy).answer([("decide", {"rows": [row]}) for row in rows[:60]])
    served = service(policy)
    in_turn = [served.decide([row]) for row in rows[:60]]
    found, wanted = (pd.DataFrame(r["rows"][0] for r in each) for each in (together, in_turn))
    assert "review" in set(wanted["action"])
    assert_same(found, wanted)


def test_requests_that_wait_are_answered_together():
    sizes, busy = [], threading.Event()

    def answer(requests):
        busy.wait(5)
        sizes.append(len(requests))
        return [2 * request for request in requests]

    async def ask():
        batcher = Batcher(answer)
        asked = [asyncio.create_task(batcher.submit(number)) for number in range(9)]
        await asyncio.sleep(0)
        busy.set()
        return await asyncio.gather(*asked)

    assert asyncio.run(ask()) == list(range(0, 18, 2))
    assert len(sizes) <= 2


def test_explanations_are_the_librarys(client, free, rows, fresh):
    reply = client(free).post("/explain", json={"rows": rows[:1], "changeable": ["Amount"]})
    [found], [wanted] = (
        reply.json()["rows"],
        prudent.explain(free, fresh[:1], changeable="Amount").records(),
    )
    assert found["contributions"] == pytest.approx(wanted["contributions"])
    assert (found["reasons"], found["change"]) == (wanted["reasons"], wanted["change"])


@pytest.mark.filterwarnings("error::prudent.PrudentWarning")
def test_an_explanation_is_of_the_action_that_the_service_gives(service, counted, doubtful):
    served = service(counted)
    assert served.explain([doubtful])["rows"][0]["action"] == "review"
    served.decide([doubtful] * 5)
    [why] = served.explain([doubtful])["rows"]
    assert {why["action"], why["runner_up"]} == {"approve", "decline"}
    assert served.explain(id=5)["rows"][0]["action"] == "review"
    assert served.explain(id=5, versus="approve")["rows"][0]["runner_up"] == "approve"
    assert served.status()["decided"] == 5


@pytest.mark.parametrize("write", ["to_csv", "to_parquet"])
def test_a_dropped_file_becomes_rows(write, client, free, fresh):
    post, content = client(free).post, io.BytesIO()
    getattr(fresh.assign(ref="007"), write)(content, index=False)
    rows = post("/read", content=content.getvalue()).json()["rows"]
    assert rows[0]["ref"] == "007"
    assert_same(table(post("/decide", json={"rows": rows})), free.decide(fresh))


def test_a_dropped_files_faults_are_named_without_a_path(client, free):
    post = client(free).post
    assert "'Seniority'" in refusal(post("/read", content=b"a,b\n1,2\n"))["msg"]
    assert refusal(post("/read", content=b"a,b\n"))["msg"].startswith("The file has a header")
    refusal(post("/read", content=b"a,b\n" + b"1,2\n" * 10_001), 413)


def test_the_schema_is_made_from_the_columns(client, policy, rows):
    served = client(policy)
    document = served.get("/openapi.json").json()
    operation = document["paths"]["/decide"]["post"]

    def followed(schema):
        return document["components"]["schemas"][schema["$ref"].rpartition("/")[2]]

    sent, answered = (
        followed(
            followed(part["content"]["application/json"]["schema"])["properties"]["rows"]["items"]
        )
        for part in (operation["requestBody"], operation["responses"]["200"])
    )
    assert sent["required"] == list(rows[0])
    assert sent["properties"]["Age"]["type"] == ["number", "null"]
    assert "rent" in sent["properties"]["Home"]["examples"]
    assert list(answered["properties"]) == list(
        served.post("/decide", json={"rows": rows[:1]}).json()["rows"][0]
    )
    assert served.get("/health").json() == {"status": "ok"}


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"origin": "http://localhost"}, 200),
        ({"host": "[::1]:8000"}, 200),
        ({"origin": "https://site.example"}, 403),
        ({"origin": "http://localhost:3000"}, 403),
        ({"origin": "null"}, 403),
        ({"sec-fetch-site": "cross-site"}, 403),
        ({"host": "site.example", "origin": "http://site.example"}, 403),
        ({"host": "localhost.site.example"}, 403),
        ({"x-forwarded-for": "192.0.2.1"}, 403),
        ({"x-forwarded-proto": "https"}, 403),
        ({"forwarded": "for=192.0.2.1"}, 403),
        ({"x-real-ip": "192.0.2.1"}, 403),
        ({"via": "1.1 proxy"}, 403),
    ],
)
def test_other_sites_pages_are_refused(headers, status, client, free, rows):
    served = client(free)
    assert served.post("/decide", json={"rows": rows[:1]}, headers=headers).status_code == status
    assert served.get("/model", headers=headers).status_code == status


def test_without_a_token_other_machines_are_refused(service, free):
    app = create_app(service(free))
    refusal(TestClient(app, "http://localhost", client=("192.0.2.1", 1)).get("/model"), 403)


def test_a_token_guards_all_that_tells_of_the_model(client, free, rows):
    served, right = client(free, token="secret"), {"authorization": "Bearer secret", "host": "desk"}
    for wrong in {}, {"authorization": "Bearer secre"}, {"authorization": b"Bearer \xe9"}:
        for path in "/model", "/openapi.json", "/overview", "/drift":
            refusal(served.get(path, headers=wrong), 401)
        for path in (
            "/predict",
            "/decide",
            "/explain",
            "/outcomes",
            "/read",
            "/results",
            "/find",
            "/reviews",
        ):
            refusal(served.post(path, json={"rows": rows[:1]}, headers=wrong), 401)
    assert served.post("/decide", json={"rows": rows[:1]}, headers=right).status_code == 200
    assert [served.get(path).status_code for path in ("/", "/health")] == [200, 200]


def test_a_mounted_app_keeps_its_page_and_health_open(service, free):
    outer = FastAPI()
    outer.mount("/desk", create_app(service(free), token="secret"))
    get = TestClient(outer).get
    assert [get(f"/desk/{path}").status_code for path in ("", "health", "model")] == [200, 200, 401]


def test_an_infinite_cell_is_read_as_valid_json(client, free, fresh):
    post = client(free).post
    reply = post("/read", content=fresh[:2].assign(Age=[30, float("inf")]).to_csv(index=False))
    rows = json.loads(reply.text, parse_constant=pytest.fail)["rows"]
    assert refusal(post("/decide", json={"rows": rows}))["loc"][2:] == [1, "Age"]


def test_what_cannot_be_served_is_named(sales):
    X = sales[1].iloc[:, :1]
    for model, message in [
        (prudent.models.PCA().fit(X), "not a PCA"),
        ("model.prudent", "prudent.load"),
        (prudent.Regressor(), "fitted"),
        (prudent.models.LinearRegressor().fit(X.to_numpy(), X.index), "named columns"),
    ]:
        with pytest.raises(PrudentError, match=message):
            Service(model)
