"""`prudent.refit`: a champion–challenger test on the latest rows, and then the same fit again."""

import os
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from prudent.data import Dataset, Roles
from prudent.data.scan import Scan
from prudent.decisions import Costs
from prudent.decisions.costs import as_costs
from prudent.decisions.guarantees import uncalibrated
from prudent.errors import PrudentError
from prudent.estimators.adapter import as_predictor
from prudent.estimators.predictor import Predictor
from prudent.numerics.arrays import Bools, Ints
from prudent.phrases import counted, number
from prudent.policy.policy import Policy, cases_for, costs_of, model_of
from prudent.related import Recipe
from prudent.runtime.cluster import connected
from prudent.storage import load
from prudent.streaming import evaluate_file
from prudent.tables import Source, write_table
from prudent.training.fitting import fit, prepare_cases
from prudent.training.learning import read_cases, train
from prudent.training.options import Options
from prudent.validation.estimates import Estimate
from prudent.validation.splits import time_ranks

_MIN_ROWS = 30
# Half of the new rows, so that the challenger learns from new rows too; but not too many in all.
_SHARE_OF_NEW, _SHARE_OF_ALL = 0.5, 0.25


@dataclass(frozen=True)
class Refit:
    """What `refit` did.

    Attributes
    ----------
    policy : fitted to all the rows, with its `verdict_`; None if the old model was kept
    saving : how much lower the new model's `measure` is, for each of the `rows` compared; None if
        too few rows were new
    """

    policy: Policy | None
    rows: int = 0
    measure: str = ""
    saving: Estimate | None = None

    @property
    def kept_old(self) -> bool:
        return self.policy is None

    def sentences(self) -> list[str]:
        if self.saving is None:
            return ["Too few rows are new to compare the old model with a new one."]
        saving, way = self.saving, "lower"
        if saving.value < 0:
            saving, way = -saving, "higher"
        interval = f"95% interval {number(saving.lower)} to {number(saving.upper)}"
        if not np.isfinite(saving.lower):
            interval = "too uncertain for an interval"
        found = (
            f"On the latest {counted(self.rows, 'row')}, which neither learnt from, a new model's "
            f"{self.measure} is {number(saving.value)} {way} than the old one's ({interval})."
        )
        if self.kept_old:
            return [found, "The new model is worse, so the old one stays. Check the new rows."]
        return [found, "The new model is not shown to be worse, so it was fitted to all the rows."]


def refit(model: object, source: Any, costs: Any = None, **options: Any) -> Refit:
    """Repeat a fit on new data, unless the result would be worse than the old model.

    Parameters
    ----------
    model : a model file, or what `prudent.fit` or `prudent.load` gave
    source : as for `prudent.fit`
        All the rows to learn from, old and new. Without a `time`, the last are the latest.
    costs : optional
        In place of the old policy's.
    **options
        As for `prudent.fit`, in place of the recorded ones. `output` may be the old model's file.
    """
    old = load(model) if isinstance(model, str | os.PathLike) else model
    if (provenance := as_predictor(old).record().provenance) is None:
        raise PrudentError(
            "The model does not record how it was fitted, so that cannot be repeated. Fit it once "
            "with `prudent fit` or prudent.fit; for a forecaster, run `prudent forecast` again."
        )
    options = provenance.options | {name: v for name, v in options.items() if v not in (None, ())}
    target = options.pop("target")
    if costs is None and provenance.priced:
        costs = costs_of(old)
    stated, chosen = None if costs is None else as_costs(costs), Options.of(options)
    if isinstance(old, Policy) and old.recipe:
        options["related"] = old.recipe.restated(chosen.related)
        chosen = replace(chosen, related=options["related"])
    if isinstance(source, str | os.PathLike):
        source = Source(source, chosen.reading)  # A pipe can be opened only once.
    with connected(chosen.scheduler):
        found = _compare(old, source, target, stated, chosen)
    if found.saving and found.saving.upper < 0:
        return found
    return replace(found, policy=fit(source, target, stated, **options))


def _compare(old: object, source: Any, target: str, costs: Costs | None, options: Options) -> Refit:
    cases = prepare_cases(source, target, options)
    scan = Scan(cases.data, options.jobs)
    roles = cases.roles.among(scan.names)
    frame, whole = read_cases(scan, roles, costs, options.seed)
    rows = roles.labelled(frame)
    if options.entity:
        assert isinstance(old, Policy)
        assert cases.recipe
        test, earlier = _last_period(old, source, rows, cases.recipe, options)
    else:
        as_old = rows
        if cases.recipe:  # The old model may have summarised the tables in other ways.
            as_old = cases_for(old, rows.drop(columns=cases.recipe.columns), options.related)
        latest = _latest(rows, roles, _unseen(as_old, roles, as_predictor(old)))
        test, earlier = _joined(rows[latest], as_old[latest]), rows[~latest]
    if min(len(test), len(earlier)) < _MIN_ROWS:
        return Refit(None)
    if options.outcome == "auto":
        options = replace(options, outcome=cases.outcome)
    with tempfile.TemporaryDirectory(prefix="prudent-") as folder:
        # A challenger that saw only the sample of a long table would lose for that alone.
        learnt = earlier if whole or options.entity else _all_before(test, scan, roles, folder)
        new = train(Scan(learnt, options.jobs), roles, costs, options).model
    challenger: object = new
    champion = model_of(old)
    if costs:
        challenger = Policy(new, uncalibrated(costs))
        champion = Policy(champion, costs, old.measurements if isinstance(old, Policy) else None)
    named: dict[str, Any] = {role: roles.named.get(role) for role in ("weight", "group")}
    one_period = options.entity or (roles.time and test[roles.time].nunique() == 1)
    named["time"] = None if one_period else roles.time
    verdict = evaluate_file(
        challenger, Source(test), str(roles.target), None, against=champion, **named
    )
    (paired,) = verdict.comparisons
    if costs is None and paired.score:
        return Refit(None, paired.rows, paired.score.name, paired.score.gain)
    return Refit(None, paired.rows, paired.loss, paired.saving)


def _all_before(test: pd.DataFrame, scan: Scan, roles: Roles, folder: str) -> Source:
    """The rows of a long table that come before the `test` rows, as a folder of Parquet."""
    if not (roles.time or isinstance(scan.data, Source)):
        raise PrudentError(
            "A Dask DataFrame has no latest rows unless the fit has a time. Give one."
        )
    typing = scan.typing(None, None)

    def before(cells: pd.DataFrame, places: Ints) -> pd.DataFrame:
        frame = typing(cells)
        if roles.time:
            return frame[frame[roles.time] < test[roles.time].min()]
        return frame[places < test.index.min()]

    for part, frame in enumerate(filter(len, scan.map(before, "Setting rows aside"))):
        write_table(frame, Path(folder, f"{part:09}.parquet"))
    return Source(folder)


def _unseen(rows: pd.DataFrame, roles: Roles, old: Predictor) -> Bools:
    """The rows that the old model did not learn from, as far as its hashes can tell."""
    record = old.record()
    prints = record.fingerprints
    if prints is None or prints.repeat_rate > 0.5:
        # Where rows often repeat, a match shows nothing; but new rows come after the old ones.
        assert record.provenance
        return _order(rows, roles) >= record.provenance.rows
    positions = np.arange(len(rows))
    data = Dataset(rows, rows[roles.target].to_numpy(), np.ones(len(rows)), positions)
    unseen = ~prints.matches(record.schema, data)
    if roles.censoring:  # A censored count is hashed as the fit read it.
        data = old.as_observed(replace(data, censored=roles.censoring.mask(rows)))
        unseen[data.rows[prints.matches(record.schema, data)]] = False
    return unseen


def _order(rows: pd.DataFrame, roles: Roles) -> Ints:
    """How many rows are earlier than each."""
    if not roles.time:
        return np.arange(len(rows))
    ranks = time_ranks(rows[roles.time])
    return np.searchsorted(np.sort(ranks), ranks)


def _latest(rows: pd.DataFrame, roles: Roles, unseen: Bools) -> Bools:
    count = int(min(_SHARE_OF_NEW * unseen.sum(), _SHARE_OF_ALL * len(rows)))
    if not count:
        return np.zeros(len(rows), dtype=bool)
    order = _order(rows, roles)
    return unseen & (order >= np.sort(order[unseen])[-count])


def _last_period(
    old: Policy, log: Any, rows: pd.DataFrame, recipe: Recipe, options: Options
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A log's last whole period, and the cases whose labels were known before it.

    The first is empty if the old model's labels reach into that period.
    """
    assert old.recipe
    assert recipe.time
    assert recipe.label
    tables = [each.apply(log, options.related, labelled=True) for each in (recipe, old.recipe)]
    test = _joined(*(each.read().frame if isinstance(each, Source) else each for each in tables))
    time, provenance = recipe.time.name, old.record().provenance
    known_by = pd.to_datetime(test[time]).min() - pd.Timedelta(microseconds=recipe.label.within)
    assert provenance
    assert provenance.latest
    if pd.Timestamp(provenance.latest) > known_by:
        test = test[:0]
    return test, rows[pd.to_datetime(rows[time]) <= known_by]


def _joined(first: pd.DataFrame, second: pd.DataFrame) -> pd.DataFrame:
    """The columns of two tables of the same rows."""
    return first.assign(**{name: second[name].array for name in second if name not in first})
