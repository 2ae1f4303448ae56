"""The log of decisions: retries, outcomes, crashes, and reading it as a table."""

import asyncio
import json
import os
import re
import signal
import socket
import sqlite3
import subprocess
import sys
import threading
from contextlib import closing
from functools import partial
from pathlib import Path

import httpx
import pytest
from fastapi.testclient import TestClient

import prudent
from prudent import PrudentError
from prudent.cli import main
from prudent.server import create_app
from prudent.server import log as log_module
from prudent.tables import Source


@pytest.fixture
def path(tmp_path):
    return tmp_path / "log #1?.sqlite"


def test_a_retry_gets_the_first_answer_even_after_a_restart(client, counted, doubtful, path):
    body = {"rows": [doubtful] * 2}
    first = client(counted, log=path).post("/decide", json=body | {"key": "a'"})
    served = client(counted, log=path)
    assert served.post("/decide", json=body, headers={"Idempotency-Key": "a'"}).text == first.text
    assert served.post("/decide", json={"rows": [doubtful], "key": "a'"}).status_code == 422
    other_rate = body | {"key": "a'", "base_rate": {"bad": 0.1}}
    assert served.post("/decide", json=other_rate).status_code == 422
    quoted = served.post("/decide", json=body, headers={"Idempotency-Key": '"a\'"'})
    assert quoted.text == first.text
    assert served.get("/model").json()["limits"]["review"]["used"] == 2


def test_with_no_file_old_decisions_go_but_still_count(service, counted, doubtful, monkeypatch):
    monkeypatch.setattr(log_module, "_KEPT_WITHOUT_A_FILE", 2)
    served = service(counted)
    answers = [served.decide([doubtful], key=str(key))["rows"][0] for key in range(8)]
    assert [answer["action"] == "review" for answer in answers] == [True] * 5 + [False] * 3
    assert served.decide([doubtful], key="7")["rows"] == answers[-1:]
    with pytest.raises(PrudentError, match="No decision has the id 1"):
        served.explain(id=1)
    with pytest.raises(PrudentError, match="--log"):
        served.outcomes([{"id": 8, "outcome": "bad"}])


def test_a_full_disk_decides_nothing_and_shows_in_health(service, counted, doubtful, path):
    served = service(counted, log=path)
    health = partial(TestClient(create_app(served), "http://localhost").get, "/health")
    served.log.file._database.execute("PRAGMA max_page_count=1")
    with pytest.raises(PrudentError, match="disk is full") as error:
        served.decide([doubtful] * 200, key="a")
    assert error.value.status == 503
    assert health().status_code == 503
    served.log.file._database.execute("PRAGMA max_page_count=10000")
    assert health().status_code == 200
    answers = served.decide([doubtful] * 200, key="a")["rows"]
    assert sum(answer["action"] == "review" for answer in answers) == 5


def test_the_log_reads_as_a_table_with_the_latest_outcomes(service, free, rows, path):
    served = service(free, log=path, keep=["action", "paid"])
    sent = [row | {"action": "mine"} for row in rows[:3]]
    actions = [served.decide([row], key=f"k{n}")["rows"][0]["action"] for n, row in enumerate(sent)]
    served.outcomes([{"id": 1, "outcome": "good"}, {"key": "k2", "Status": "GOOD", "paid": 7}])
    served.outcomes([{"id": 1, "outcome": "bad"}])
    source = Source(path)
    served.decide(rows[:2])
    served.outcomes([{"id": 2, "outcome": "bad"}])
    table = source.read().frame
    assert table["Status"].fillna("").tolist() == ["bad", "", "good"]
    assert table["paid"].fillna(0).tolist() == [0, 0, 7]
    assert table["Amount"].tolist() == [row["Amount"] for row in sent]
    assert (table["prudent_action"].tolist(), set(table["action"])) == (actions, {"mine"})


@pytest.mark.parametrize(
    ("row", "field"),
    [
        ({"id": 9, "outcome": "bad"}, "id"),
        ({"id": 2**70, "outcome": "bad"}, "id"),
        ({"key": "both", "outcome": "bad"}, "key"),
        ({"id": 2, "outcome": "worse"}, "outcome"),
        ({"id": 2}, "outcome"),
    ],
)
def test_a_bad_outcome_is_named_and_none_is_kept(row, field, client, free, rows, path):
    post = client(free, log=path).post
    post("/decide", json={"rows": rows[:2], "key": "both"})
    reply = post("/outcomes", json={"rows": [{"id": 1, "outcome": "bad"}, row]})
    assert (reply.status_code, reply.json()["detail"][0]["loc"][2:]) == (422, [1, field])
    assert prudent.read_table(path)["Status"].isna().all()


@pytest.mark.slow
def test_evaluate_and_drift_read_the_log(
    service, free, fresh, rows, path, tmp_path, capsys, examples
):
    served, model = service(free, log=path), str(tmp_path / "model")
    prudent.save(free, model)
    served.decide(rows)
    drifts = [
        (main(["drift", model, str(table)]), capsys.readouterr().out)
        for table in (path, examples / "credit-new.csv")
    ]
    assert drifts[0] == drifts[1]
    assert "454 rows" in drifts[0][1]
    assert main(["evaluate", model, str(path)]) == 2
    served.outcomes([{"id": n + 1, "outcome": y} for n, y in enumerate(fresh["Status"][:200])])
    capsys.readouterr()
    assert main(["evaluate", model, str(path), "--json"]) == 0
    found = json.loads(capsys.readouterr().out)
    wanted = prudent.evaluate(free, fresh[:200], fresh["Status"][:200])
    assert found["rows"] == 200
    assert found["costs"]["realised"]["value"] == pytest.approx(wanted.costs.realised.value)


@pytest.mark.slow
def test_evaluate_compares_what_was_advised_with_what_was_done(
    service, policy, fresh, path, tmp_path, capsys
):
    served, table = service(policy, log=path), fresh[:200]
    advised = [served.decide(table[at : at + 4])["rows"] for at in range(0, 200, 4)]
    advised = [row["action"] for rows in advised for row in rows]
    done = ["decline"] * 60 + advised[60:]
    served.reviews([{"id": n + 1, "done": "decline", "note": "Audit"} for n in range(60)])
    served.outcomes([{"id": n + 1, "outcome": y} for n, y in enumerate(table["Status"])])
    prudent.save(policy, model := str(tmp_path / "model"))
    assert main(["evaluate", model, str(path), "--current", "done", "--json"]) == 0
    [found] = json.loads(capsys.readouterr().out)["comparisons"]
    ours, theirs = (policy.costs.realised(each, table["Status"], table) for each in (advised, done))
    assert found["saving"]["value"] == pytest.approx((theirs - ours).mean())


def test_a_log_with_a_host_of_fields_stays_readable(service, free, rows, path, monkeypatch):
    monkeypatch.setattr("prudent.tables.decision_log.MAX_COLUMNS", 21)
    strays = {f"x{number}": 1 for number in range(30)}
    served = service(free, log=path, keep=[*strays, "ref"])
    served.decide([strays | rows[0] | {"ref": "a"}, rows[1] | {"REF": "b"}])
    table = prudent.read_table(path, free.model.schema_)
    assert (table["ref"].tolist(), table.shape[1]) == (["a", "b"], 21)


def test_only_the_fields_that_are_read_or_kept_leave_a_trace(service, free, rows, path):
    served = service(free, log=path, keep=["branch"])
    served.decide([rows[0] | {"ssn": "078-05-1120", "Branch": "Leeds"}], key="a")
    reply = served.outcomes([{"id": 1, "outcome": "bad", "iban": "GB33BUKB"}])
    served.decide([rows[0] | {"branch": "what-if"}], what_if=True)
    files = list(path.parent.iterdir())
    assert {file.stat().st_mode & 0o777 for file in files} == {0o600}
    served.close()
    stored = b"".join(file.read_bytes() for file in files if file.exists())
    assert b"Leeds" in stored
    assert not any(text in stored for text in (b"078-05", b"ssn", b"GB33", b"what-if"))
    assert "'iban'" in reply["notes"][0]


def test_numbers_and_dates_come_back_from_the_log(service, sales, path):
    policy, X = sales
    served = service(policy, log=path)
    served.decide(X[:2])
    served.outcomes([{"id": 1, "outcome": 12}, {"id": 2, "outcome": "13"}])
    table = prudent.read_table(path, policy.model.schema_)
    assert table["sold"].tolist() == [12, 13]
    assert table["quantity"].tolist() == policy.decide(table)["quantity"].tolist()
    assert table["day"].tolist() == X["day"][:2].tolist()


def test_another_file_is_never_taken_for_the_log(service, free, sales, tmp_path):
    text, other, later, theirs = (tmp_path / name for name in "abcd")
    text.write_text("a,b\n" * 100)
    service(free, log=later).close()
    service(sales[0], log=theirs).close()
    for file, statement in (other, "CREATE TABLE t (x)"), (later, "PRAGMA user_version=3"):
        with closing(sqlite3.connect(file)) as database:
            database.execute(statement)
    refused = {text: "not a database", other: "not a log", later: "version 3", theirs: "'sold'"}
    for file, message in refused.items():
        before = file.read_bytes()
        with pytest.raises(PrudentError, match=message):
            service(free, log=file)
        assert file.read_bytes() == before
    for file, message in (later, "Upgrade"), (theirs, "no decisions yet"):
        with pytest.raises(PrudentError, match=message):
            prudent.read_table(file)


def test_a_log_of_version_1_is_read_as_it_is_and_migrated_whole(service, counted, path):
    with closing(sqlite3.connect(path)) as database:
        database.executescript((Path(__file__).parent / "log-1.sql").read_text())
        earlier = set(database.iterdump())
    content, table = path.read_bytes(), prudent.read_table(path)
    assert path.read_bytes() == content
    assert table[["Amount", "Status", "action"]].to_numpy().tolist() == [[600, "bad", "review"]]
    served = service(counted, log=path)
    again = served.decide(table.loc[:, "Seniority":"Price"], key="loan-1")
    assert again["rows"][0]["action"] == "review"
    assert served.status()["limits"]["review"]["used"] == 1
    with closing(sqlite3.connect(path)) as database:
        assert database.execute("PRAGMA user_version").fetchone() == (2,)
        assert earlier < set(database.iterdump())
    assert prudent.read_table(path).equals(table)
    assert path.stat().st_mode & 0o777 == 0o600
    served.reviews([{"id": 1, "done": "decline", "note": "No payslip"}])
    assert prudent.read_table(path).loc[0, ["action", "done"]].tolist() == ["review", "decline"]


@pytest.mark.slow
def test_a_killed_server_has_lost_nothing(service, counted, doubtful, path, tmp_path):
    prudent.save(counted, model := tmp_path / "model")
    command = [sys.executable, "-m", "prudent", "serve", model, "--port", "0", "--log", path]
    environment = os.environ | {"PRUDENT_TOKEN": ""}
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=environment) as server:
        try:
            url = next(found[0] for line in server.stderr if (found := re.search(r"http\S+", line)))
            for _ in range(3):
                httpx.post(
                    f"{url}/decide", json={"rows": [doubtful]}, trust_env=False
                ).raise_for_status()
        finally:
            server.send_signal(signal.SIGKILL)
    assert prudent.read_table(path)["action"].tolist() == ["review"] * 3
    answers = service(counted, log=path).decide([doubtful] * 4)["rows"]
    assert sum(answer["action"] == "review" for answer in answers) == 2


@pytest.mark.slow
def test_serve_runs_inside_an_event_loop_until_interrupted(free):
    replies, earlier = [], signal.signal(signal.SIGINT, signal.default_int_handler)

    def ask(url):
        try:
            replies.append(httpx.get(f"{url}/health", trust_env=False, timeout=60).json())
        finally:
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    async def cell():
        signal.signal(signal.SIGINT, signal.default_int_handler)  # as a notebook's kernel does
        prudent.serve(free, port=0, ready=lambda url: threading.Timer(0, ask, [url]).start())

    with pytest.raises(KeyboardInterrupt):
        asyncio.run(cell())
    signal.signal(signal.SIGINT, earlier)
    assert replies == [{"status": "ok"}]


def test_the_command_refuses_what_it_cannot_serve(free, tmp_path, capsys, monkeypatch):
    monkeypatch.delenv("PRUDENT_TOKEN", raising=False)
    prudent.save(free, model := str(tmp_path / "model"))
    with socket.create_server(("127.0.0.1", 0)) as taken:
        for options, message in [
            ("--host 0.0.0.0", "needs a token"),
            (f"--port {taken.getsockname()[1]}", "another --port"),
            ("--port 70000", "--port"),
            ("--port 0 --period 1d", "go together"),
            (f"--port 0 --log {model}", "not a database"),
        ]:
            assert main(["serve", model, *options.split()]) == 2
            assert message in capsys.readouterr().err


def test_a_log_of_version_2_opens_whole(service, counted, path):
    with closing(sqlite3.connect(path)) as database:
        database.executescript((Path(__file__).parent / "log-2.sql").read_text())
    table = prudent.read_table(path)
    shown = table.loc[0, ["Amount", "Status", "action", "done", "reference"]].tolist()
    assert shown == [600, "bad", "review", "decline", "A-17"]
    served = service(counted, log=path)
    again = served.decide(table.loc[:, "Seniority":"Price"], key="loan-1", references=["A-17"])
    assert again["rows"][0]["id"] == 1
    assert "No payslip" in str(served.find(reference="A-17"))
    assert prudent.read_table(path).equals(table)
