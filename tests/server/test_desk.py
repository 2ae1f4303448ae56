"""The routes behind the desk: files, the record of what was done, and the overview."""

import io
import json
import time

import numpy as np
import pandas as pd
import pytest

import prudent
from prudent import PrudentError
from prudent.cli import main


def actions(reply):
    return [row["action"] for row in reply["rows"]]


@pytest.mark.slow
@pytest.mark.parametrize("ending", ["csv", "xlsx"])
def test_a_files_results_are_those_of_the_command(ending, client, policy, fresh, tmp_path):
    cases, model, output = tmp_path / "cases.csv", tmp_path / "model", tmp_path / f"out.{ending}"
    fresh.assign(name="=A1", ref="007").to_csv(cases, sep=";", decimal=",", index=False)
    prudent.save(policy, model)
    assert main(["decide", str(model), str(cases), "-o", str(output)]) == 0
    post = client(prudent.load(model)).post
    rows = post("/read", content=cases.read_bytes()).json()["rows"]
    listed = post("/decide", json={"rows": rows, "what_if": True, "as_file": True}).json()
    shown = json.dumps(actions(listed)).encode()
    query = {"format": ending, "shown": len(shown)}
    (found := tmp_path / f"found.{ending}").write_bytes(
        post("/results", params=query, content=shown + cases.read_bytes()).content
    )
    assert prudent.read_table(found).equals(prudent.read_table(output))
    assert prudent.read_table(found)["action"].tolist() == actions(listed)
    assert ending != "csv" or found.read_bytes() == output.read_bytes()


def test_a_file_is_recorded_as_it_is_listed_or_not_at_all(service, counted, rows, doubtful):
    served, cases = service(counted), rows[:100]
    listed = actions(served.decide(cases, what_if=True, as_file=True))
    assert listed.count("review") == 5
    served.decide([doubtful])
    with pytest.raises(PrudentError, match="changed since it was shown") as error:
        served.decide(cases, as_file=True, shown=listed)
    assert (error.value.status, served.status()["decided"]) == (409, 1)
    listed = actions(served.decide(cases, what_if=True, as_file=True))
    assert listed.count("review") == 4
    assert actions(served.decide(cases, as_file=True, shown=listed, skip=[0])) == listed[1:]
    assert served.status()["decided"] == 100


def test_a_recorded_file_is_listed_and_downloaded_as_it_was_recorded(client, counted, fresh):
    post, content = client(counted).post, fresh[:40].to_csv(index=False).encode()
    read = post("/read", content=content).json()
    body = {"rows": read["rows"], "key": read["key"], "as_file": True}
    recorded = post("/decide", json=body | {"skip": [1]}).json()["rows"]
    again = post("/decide", json=body | {"what_if": True}).json()
    assert "id" not in again["rows"][1]
    assert [row for row in again["rows"] if "id" in row] == recorded
    shown = json.dumps(actions(again)).encode()
    table = post("/results", params={"shown": len(shown)}, content=shown + content).text
    assert pd.read_csv(io.StringIO(table))["action"].tolist() == actions(again)
    assert post("/results", params={"shown": 2}, content=b"[]" + content).status_code == 422


def test_references_can_be_required_to_be_new(service, free, rows):
    served = service(free)
    served.decide(rows[:2], references=["a", None], new_references=True)
    for names, problem in (["b", "a"], "already decision 1"), (["b", "b"], "earlier row's"):
        with pytest.raises(PrudentError, match=problem) as error:
            served.decide(rows[:2], references=names, new_references=True)
        assert (error.value.location, served.status()["decided"]) == (("references", 1), 2)


def test_outcomes_of_other_cases_can_be_passed_over(service, free, rows, tmp_path):
    served = service(free, log=tmp_path / "log")
    served.decide(rows[:4], references=["a", "b", "b", "c"])
    ended = [{"reference": name, "outcome": "bad"} for name in "xabc"]
    assert [each["row"] for each in served.outcomes(ended, partial=True)["unmatched"]] == [0, 2]
    served.outcomes([{"reference": "c", "outcome": None}])
    assert [row["id"] for row in served.find(state="no_outcome")["rows"]] == [4, 3, 2]


@pytest.mark.slow
def test_a_lifetime_cannot_end_before_its_decision(service, churn, examples, tmp_path):
    served = service(churn, log=tmp_path / "log")
    served.decide(prudent.read_table(examples / "churn.csv")[:1].assign(tenure=400))
    with pytest.raises(PrudentError, match="already reached 400"):
        served.outcomes([{"id": 1, "outcome": 30, "censored": False}])


def test_a_share_holds_when_rows_of_a_file_are_skipped(service, policy, rows):
    served = service(policy)
    decided = served.decide(rows[:100], as_file=True, skip=list(range(50, 100)))
    assert 0 < actions(decided).count("review") <= 5


def test_other_values_are_tried_at_the_prices_of_the_answer(service, counted, rows, doubtful):
    served = service(counted)
    prices = served.decide([doubtful], what_if=True)["prices"]
    served.decide([doubtful] * 5)
    assert actions(served.decide([doubtful] * 9, what_if=True, prices=prices)) == ["review"] * 9
    assert served.decide([doubtful], what_if=True)["prices"] == {"review": None}
    assert "review" not in actions(served.decide(rows, what_if=True, prices={"review": None}))


@pytest.fixture
def day(service, counted, rows, tmp_path):
    """Thirty decisions, with references L0 to L29."""
    served = service(counted, log=tmp_path / "log")
    served.decide(rows[:30], as_file=True, references=[f"L{n}" for n in range(30)])
    return served


def test_past_decisions_are_found(day, rows, monkeypatch):
    monkeypatch.setattr("prudent.server.log._READ_AT_A_TIME", 7)

    def ids(**options):
        return [row["id"] for row in day.find(**options)["rows"]]

    assert ids() == list(range(30, 0, -1))
    assert (ids(count=2, before=9), day.find(count=2)["more"]) == ([8, 7], True)
    assert (ids(reference="L2"), ids(search="l29"), ids(reference="L")) == ([3], [30], [])
    assert ids(search="RENT") == [n for n in ids() if "rent" in str(rows[n - 1]["Home"])]
    first, *rest = ids(action="review", state="unreviewed")
    day.reviews([{"id": first, "done": "approve", "note": "Señora Ruiz vouched"}])
    assert (len(rest), ids(action="review", state="unreviewed")) == (4, rest)
    assert ids(state="overruled") == ids(search="SEÑORA") == [first]
    day.outcomes([{"reference": "L29", "outcome": "bad"}])
    assert ids(state="no_outcome") == ids()[1:]


def test_overruling_needs_a_note_and_counts_once_against_a_limit(day):
    number = day.find(action="approve")["rows"][0]["id"]
    for row, field in ({"done": "review"}, "note"), ({"done": "shred", "note": "x"}, "done"):
        with pytest.raises(PrudentError) as error:
            day.reviews([{"id": number, **row}])
        assert error.value.location == ("rows", 0, field)
    for done in "review", "decline", "review":
        day.reviews([{"id": number, "done": done, "note": "Unsure"}])
        assert (day.status()["decided"], day.status()["limits"]["review"]["used"]) == (30, 6)


def test_the_overview_prices_what_was_done(day, fresh):
    entries = day.find()["rows"][::-1]
    overruled = next(entry for entry in entries if entry["advised"] == "approve")
    day.reviews([{"id": overruled["id"], "done": "decline", "note": "Known to us"}])
    overruled["done"] = "decline"
    day.outcomes([{"id": n + 1, "outcome": y} for n, y in enumerate(fresh["Status"][:20])])
    rates = {("approve", "bad"): 0.6, ("decline", "good"): 0.15}
    realised = [
        20 if e["done"] == "review" else rates.get((e["done"], y), 0) * e["fields"]["Amount"]
        for e, y in zip(entries[:20], fresh["Status"], strict=False)
    ]
    found = day.overview(today=0)
    assert found["costs"]["realised"]["value"] == pytest.approx(np.mean(realised))
    expected = [entry["answer"][f"cost_{entry['done']}"] for entry in entries[:20]]
    assert found["costs"]["expected"] == pytest.approx(np.mean(expected))
    assert [each["done"] - each["advised"] for each in found["actions"]] == [-1, 1, 0]
    assert (found["today"], day.overview(today=time.time() + 1)["today"]) == (30, 0)


def test_drift_is_found_from_the_log(service, free, rows):
    served = service(free)
    served.decide([row | {"Age": 70} for row in rows[:200]])
    assert [c["name"] for c in served.drift()["columns"] if c["drifted"]] == ["Age"]


def test_a_file_is_read_as_the_page_says(client, free):
    post, content = client(free).post, "Made in May\nref;amount\n007;1.250\n"
    reply = post(
        "/read", params={"cases": False, "decimal": ",", "skip": 1}, content=content
    ).json()
    assert (reply["rows"][0]["amount"], reply["lines"]) == (1250, [3])
    assert reply["written"] == [{"ref": "007", "amount": "1.250"}]
