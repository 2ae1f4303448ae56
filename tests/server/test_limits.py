"""Limits over a stream of requests."""

from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

import prudent
from prudent import Costs, PrudentError, PrudentWarning
from prudent.decisions import allocate
from prudent.server import Service
from prudent.server.limits import Limits, Usage
from prudent.server.schedule import Schedule

DAY = 86_400
NOON = datetime(2025, 3, 5, 12, tzinfo=UTC).timestamp()


def stated(*limits):
    limited = {f"a{place}": {"cost": 0, **limit} for place, limit in enumerate(limits)}
    return Costs({"actions": {"free": {"cost": 0}, **limited}})


def simulated(rows, limits=1, seed=0):
    """Expected costs by which most rows gain something from each limited action."""
    gains = np.random.default_rng(seed).exponential(size=(rows, limits)) - 0.2
    return np.column_stack([np.zeros(rows), -gains])


def stream(limits, expected, size=1, times=None):
    usage, chosen = Usage(0), []
    for start in range(0, len(expected), size):
        now, part = 1.0 if times is None else times[start], expected[start : start + size]
        chosen += (taken := limits.choose(part, usage, now).chosen.tolist())
        limits.observe(part)
        for place in taken:
            usage.add(limits.costs.actions[place], 1, now)
    return np.array(chosen)


def share_of_hindsight(chosen, expected, costs):
    best, rows = allocate(lambda: [expected], len(expected), costs).chosen, np.arange(len(chosen))
    return expected[rows, chosen].sum() / expected[rows, best].sum()


@pytest.mark.parametrize(("size", "sample"), [(1, 2000), (7, 2000), (1, 0)])
def test_a_share_holds_after_every_request_and_goes_to_the_best(size, sample):
    costs, expected = stated({"max_share": 0.1}), simulated(1050)
    chosen = stream(Limits(costs, None, simulated(sample, seed=1)), expected, size)
    ends = np.arange(size, 1051, size)
    assert (np.cumsum(chosen)[ends - 1] <= ends // 10).all()
    # In order of arrival it would be 0.32.
    assert share_of_hindsight(chosen, expected, costs) > 0.85


@pytest.mark.slow
def test_two_counts_go_to_the_best_rows_of_a_period():
    costs, expected = stated({"max_count": 30}, {"max_count": 10}), simulated(400, 2)
    chosen = stream(Limits(costs, Schedule(DAY, 400), simulated(2000, 2, 1)), expected)
    assert (np.bincount(chosen)[1:] <= [30, 10]).all()
    assert share_of_hindsight(chosen, expected, costs) > 0.9


@pytest.mark.parametrize(
    ("times", "least"),
    [
        (np.linspace(1, DAY - 1, 200), 0.7),  # half the traffic that was expected
        (np.linspace(DAY - 60, DAY - 50, 400), 0.9),  # all of it in the last minute
        (np.r_[np.linspace(1, 30_000, 15), np.linspace(32_400, 61_200, 385)], 0.9),  # a quiet night
    ],
)
def test_slots_are_neither_hoarded_nor_squandered(times, least):
    costs, expected = stated({"max_count": 20}), simulated(len(times))
    limits = Limits(costs, Schedule(DAY, 400), simulated(2000, seed=1))
    chosen = stream(limits, expected, times=times)
    assert 16 <= chosen.sum() <= 20
    assert share_of_hindsight(chosen, expected, costs) > least


def test_rows_that_tie_still_fill_the_slots():
    costs, alike = stated({"max_share": 0.2}), np.tile([0.0, -1.0], (500, 1))
    assert 85 <= stream(Limits(costs, None, alike), alike).sum() <= 100


def test_a_whole_period_in_one_request_is_decided_as_a_file_is(service, counted, fresh):
    answers = service(counted, period="1d", expect=len(fresh)).decide(fresh)["rows"]
    assert [row["action"] for row in answers] == counted.decide(fresh)["action"].tolist()


def test_aversion_to_risk_chooses_under_limits_too(service, counted, fresh):
    averse = counted.with_costs({**counted.costs.statement, "risk": {"tail": 0.1, "weight": 0.5}})
    actions = [row["action"] for row in service(averse).decide(fresh)["rows"]]
    assert actions == averse.decide(fresh)["action"].tolist()
    assert actions != counted.decide(fresh)["action"].tolist()


def test_a_saved_policy_prices_its_first_slot_from_held_out_rows(
    counted, rows, fresh, free, tmp_path
):
    prudent.save(counted, tmp_path / "model")
    saved = prudent.load(tmp_path / "model")
    with Service(saved, log=tmp_path / "log", period="1d", expect=len(rows)) as served:
        price = served.status()["limits"]["review"]["price"]
        assert price == pytest.approx(counted.decide(fresh).attrs["slot_values"]["review"], rel=0.2)
        assert free.decide(fresh[:8])["action"].eq("review").sum() >= 5
        assert not any(reviews(served, row, 1)[0] for row in rows[:8])


def reviews(served, row, times, **options):
    return [served.decide([row], **options)["rows"][0]["action"] == "review" for _ in range(times)]


def test_a_count_with_no_period_goes_in_order_over_the_logs_life(counted, doubtful, tmp_path):
    for wanted in [True] * 3, [True, True, False], [False] * 3:
        with pytest.warns(PrudentWarning, match="order of arrival"):
            served = Service(counted, log=tmp_path / "log")
        with served:
            assert reviews(served, doubtful, 3) == wanted


def test_a_count_starts_afresh_each_period_but_not_at_a_restart(
    service, counted, doubtful, tmp_path
):
    for now, wanted in (NOON, 5), (NOON + 3600, 0), (NOON + DAY / 2, 5), (NOON, 0):
        served = service(counted, log=tmp_path / "log", period="1d", expect=7)
        served.decider.clock = lambda now=now: now
        assert sum(reviews(served, doubtful, 7)) == wanted
    served.decider.clock = lambda: NOON + 2 * DAY
    assert sum(reviews(served, doubtful, 7)) == 5


def test_threads_and_servers_that_share_a_log_share_its_slots(service, counted, doubtful, tmp_path):
    servers = [service(counted, log=tmp_path / "log") for _ in range(2)]
    with ThreadPoolExecutor(4) as pool:
        taken = list(pool.map(lambda served: sum(reviews(served, doubtful, 5)), servers * 2))
    assert sum(taken) == 5
    assert servers[0].status()["decided"] == 20


def each(policy, per, **limit):
    statement = policy.costs.with_limits({}).statement
    statement["actions"]["review"] |= {"per": per, **limit}
    return policy.with_costs(statement)


@pytest.mark.parametrize(
    ("per", "same", "next_one"),
    [("hour", 3599, 3600), ("day", 40_000, DAY), ("month", 26 * DAY, 27 * DAY)],
)
@pytest.mark.slow
def test_a_count_holds_in_each_period_of_arrival(
    per, same, next_one, service, policy, doubtful, tmp_path
):
    for later, wanted in (0, 3), (same, 0), (next_one, 3), (0, 0):
        served = service(each(policy, per, max_count=3), log=tmp_path / "log", expect=5)
        served.decider.clock = lambda later=later: NOON + later
        assert sum(reviews(served, doubtful, 5)) == wanted
    assert served.status()["limits"]["review"]["used"] == 3
    # A case that names its own period counts there, whenever it comes.
    assert sum(reviews(served, doubtful | {per: "first"}, 5)) == 3
    assert served.drift()["sentences"]
    logged = prudent.read_table(tmp_path / "log")
    assert logged["action"].eq("review").groupby(logged[per]).sum().tolist() == [3, 3, 3]


def test_each_branch_has_its_own_places_however_it_is_spelt(service, policy, doubtful, tmp_path):
    model, options = each(policy, "branch", max_count=2), {"period": "1d", "expect": 1}
    served, other = (service(model, log=tmp_path / "log", **options) for _ in range(2))
    served.decider.clock = other.decider.clock = lambda: NOON
    taken = [reviews(served, doubtful | {"branch": b}, 1)[0] for b in ("Ash", 7, " ash", "7", 7.0)]
    assert taken == [True, True, True, True, False]
    assert reviews(other, doubtful | {"branch": "ASH"}, 1) == [False]
    other.decide([doubtful | {"branch": "elm", "Amount": 10}], references=["small"])
    other.reviews([{"reference": "small", "done": "review", "note": "Odd"}])
    assert reviews(served, doubtful | {"branch": "elm"}, 2) == [True, False]
    assert {name: g["review"]["rows"] for name, g in other.status()["groups"].items()} == {
        "7": 3,
        "ash": 3,
        "elm": 3,
    }
    assert served.explain(id=5)["rows"][0]["action"] != "review"
    served.decider.clock = lambda: NOON + DAY
    assert reviews(served, doubtful | {"branch": "elm"}, 3) == [True, True, False]
    with pytest.raises(PrudentError, match="'branch', row 0: The limits hold for each branch"):
        served.decide([doubtful | {"branch": None}])


@pytest.mark.parametrize("limit", [{"max_count": 4}, {"max_share": 0.1}])
@pytest.mark.parametrize("per", ["Home", "branch"])
def test_a_file_of_groups_is_decided_as_by_decide(per, limit, service, policy, fresh):
    model, cases = (
        each(policy, per, **limit),
        fresh.dropna().assign(branch=fresh.index.to_series() % 7),
    )
    answers = service(model).decide(cases, as_file=True)["rows"]
    assert [row["action"] for row in answers] == model.decide(cases)["action"].tolist()


def test_limits_by_day_take_no_other_period(policy):
    with pytest.raises(PrudentError, match="Leave out --period"):
        Service(each(policy, "day", max_count=1), period="8h", expect=5)


def test_a_what_if_takes_no_slot(service, counted, doubtful):
    served = service(counted)
    assert all(reviews(served, doubtful, 7, what_if=True))
    assert served.status()["decided"] == 0
    assert sum(reviews(served, doubtful, 6)) == 5
    assert not any(reviews(served, doubtful, 1, what_if=True))


@pytest.mark.parametrize(
    ("costs", "message"),
    [
        ({"actions": {"a0": {"cost": 0, "min_share": 0.1}}}, "min_share"),
        ({"actions": {"a0": {"cost": 0, "min_count": 1}}}, "min_count"),
        ({"actions": {"a": {"cost": 0, "max_share": 0.5}}}, "Every action has a limit"),
        ({**stated({}).statement, "budget": {"use": {"a0": 1}, "max": 5}}, r"\[budget\]"),
    ],
)
def test_what_cannot_hold_is_refused_by_name(costs, message, policy):
    with pytest.raises(PrudentError, match=message):
        Service(policy.with_costs(costs))


@pytest.mark.parametrize(
    ("period", "seconds"),
    [("1d", DAY), ("1.5 hours", 5400), ("30min", 1800), (timedelta(weeks=1), 7 * DAY)],
)
def test_periods(period, seconds):
    assert Schedule.of(period, 1).seconds == seconds


def test_a_month_is_the_calendars():
    month = Schedule.of(None, 1, "month")
    firsts = [datetime(2025, number, 1, tzinfo=UTC).timestamp() for number in (3, 4)]
    assert [month.start(NOON), month.end(NOON)] == firsts


def test_a_week_starts_on_monday():
    assert Schedule.of("1w", 1).start(NOON) == datetime(2025, 3, 3, tzinfo=UTC).timestamp()


@pytest.mark.parametrize(
    ("period", "expect"),
    [("1M", 5), ("10ms", 5), ("7", 5), ("0d", 5), ("1d", 0), ("1d", 2.5), ("1d", None), (None, 5)],
)
def test_a_bad_schedule_names_its_option(period, expect):
    with pytest.raises(PrudentError, match=r"--period|--expect"):
        Schedule.of(period, expect)
