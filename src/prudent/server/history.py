"""What the log shows: past decisions on request, and how the recent ones are going."""

from collections import Counter
from dataclasses import asdict
from itertools import islice

import numpy as np
import pandas as pd

from prudent.errors import PrudentError
from prudent.evaluation.verdict.result import plain
from prudent.server.bodies import Find, Record
from prudent.server.deciding import Decider
from prudent.server.log import Log, seconds
from prudent.tables.decision_log import CENSORED, Entry
from prudent.validation.estimates import amount_estimate

RECENT = 10_000
"""How many of the latest decisions an overview covers."""


def find(log: Log, wanted: Find) -> Record:
    """The matching decisions, and whether there are `more` before them."""
    if wanted.name is None:
        candidates = log.newest_first(wanted.before)
    else:
        with log.transaction(writing=False) as now:
            numbers = now.numbers(*wanted.name)[::-1]
            numbers = [n for n in numbers if wanted.before is None or n < wanted.before]
            candidates = iter([now.entry(Find(id=n)) for n in numbers[: wanted.count + 1]])
    matching = (each for each in candidates if _matches(each, wanted, log.target))
    found = list(islice(matching, wanted.count + 1))
    rows = [_described(entry, log.target) for entry in found[: wanted.count]]
    return {"rows": rows, "more": len(found) > wanted.count, "notes": []}


def _matches(entry: Entry, wanted: Find, target: str) -> bool:
    in_state = {
        "all": True,
        "unreviewed": entry.reviewed is None,
        "overruled": entry.done != entry.advised,
        "no_outcome": entry.facts.get(target) is None,
    }
    if not in_state[wanted.state] or wanted.action not in (None, entry.advised):
        return False
    sought = wanted.search.strip().casefold()
    texts = entry.reference, entry.note, *entry.fields.values()
    if not sought or sought == str(entry.id):
        return True
    return any(sought in str(text).casefold() for text in texts if text is not None)


def _described(entry: Entry, target: str) -> Record:
    return {
        "id": entry.id,
        "time": entry.time,
        "reference": entry.reference,
        "fields": entry.fields,
        "answer": entry.answer,
        "advised": entry.advised,
        "done": entry.done,
        "reviewed": entry.reviewed is not None,
        "note": entry.note,
        "outcome": entry.facts.get(target),
        "censored": bool(entry.facts.get(CENSORED)),
    }


def overview(decider: Decider, recent: list[Entry], today: float) -> Record:
    """The mix of actions and the costs. `today` is when the reader's day began."""
    todays = [entry for entry in recent if seconds(entry.time) >= today]
    mix = {
        "advised_today": Counter(entry.advised for entry in todays),
        "done_today": Counter(entry.done for entry in todays),
        "advised": Counter(entry.advised for entry in recent),
        "done": Counter(entry.done for entry in recent),
        "unreviewed": Counter(entry.advised for entry in recent if entry.reviewed is None),
    }
    actions = [
        {"action": action} | {name: counts[action] for name, counts in mix.items()}
        for action in decider.policy.costs.actions
    ]
    return decider.status() | {
        "recent": len(recent),
        "today": len(todays),
        "overruled": sum(entry.done != entry.advised for entry in recent),
        "actions": actions,
    }


def costs_so_far(decider: Decider, recent: list[Entry]) -> Record:
    """Realised against expected cost, both over the same decisions: those with an outcome."""
    target = decider.log.target
    ended = [entry for entry in recent if entry.facts.get(target) is not None]
    found: Record = {"rows": len(ended), "notes": []}
    if not ended:
        return found
    try:
        if any(entry.facts.get(CENSORED) for entry in ended):
            return found | _censored_costs(decider)
        return found | _complete_costs(decider, ended)
    except PrudentError as error:  # such as a log of other costs
        return found | {"notes": [str(error)]}


def _complete_costs(decider: Decider, ended: list[Entry]) -> Record:
    costs, notes = decider.policy.costs, []
    if costs.quantity:
        followed = [entry for entry in ended if entry.done == entry.advised]
        if len(followed) < len(ended):
            notes.append("Overruled quantities are left out, as their cost was not forecast.")
        if not followed:
            return {"rows": 0, "notes": notes}
        ended = followed
    frame = pd.DataFrame([entry.fields for entry in ended])
    outcomes = [entry.facts[decider.log.target] for entry in ended]
    realised = costs.realised([entry.done for entry in ended], outcomes, frame)
    expected = np.array([e.answer.get(f"cost_{e.done}", e.answer["expected_cost"]) for e in ended])
    return {
        "rows": len(ended),
        "realised": plain(asdict(amount_estimate(realised))),
        "expected": float(expected.mean()),
        "notes": notes,
    }


def _censored_costs(decider: Decider) -> Record:
    """A case that is still running has no cost yet, so the verdict weights the others."""
    from prudent.streaming import evaluate_file

    verdict = evaluate_file(decider.policy, decider.log.file.path, decider.log.target)
    assert verdict.costs
    return {
        "rows": verdict.rows,
        "realised": plain(asdict(verdict.costs.realised)),
        "expected": verdict.costs.forecast,
        "notes": ["These are estimates for the model's choices, as some cases are still running."],
    }
