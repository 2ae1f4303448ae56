"""Predicts and decides on tables larger than memory, a batch at a time."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import pandas as pd

from prudent.data import Spill
from prudent.data.scan import Scan, Typing, as_source
from prudent.decisions import Allocation, Costs, prediction_table
from prudent.decisions.base_rates import Rates
from prudent.decisions.costs import as_costs
from prudent.decisions.probabilities import (
    prefixed_columns,
    quantile_columns,
    read_probabilities,
    read_quantiles,
)
from prudent.distributions import Distribution, as_distribution
from prudent.distributions.checks import check_kind
from prudent.errors import PrudentError
from prudent.estimators.adapter import as_predictor, predict_dist
from prudent.numerics.settings import check_seed, check_share
from prudent.outcomes import outcome_of
from prudent.policy.policy import Policy, model_of, schema_for
from prudent.runtime.threads import n_jobs_of
from prudent.streaming.choices import BatchDecider, Claim, StatedBeliefs, settle, shares_of
from prudent.streaming.tally import Tally
from prudent.tables import Column, Schema
from prudent.tables.frames import as_frame, match_column
from prudent.tables.notes import gathering
from prudent.tables.writing import Appender, Destination, appending


def predict_file(
    model: object,
    source: Any,
    output: Destination,
    *,
    interval: float = 0.9,
    quantiles: Sequence[float] = (),
    above: Sequence[float] = (),
    extra: Callable[[pd.DataFrame], pd.DataFrame] | None = None,
    columns: Collection[str] = (),
    verbatim: bool = False,
    n_jobs: int | None = -1,
) -> Tally:
    """Write a table's rows with the columns of `prediction_table` appended.

    Parameters
    ----------
    model : fitted estimator or Policy
    source : str, path or Source
        A file, or a folder of Parquet.
    output : str, path or None
        As for `write_table`, as is `verbatim`.
    interval, quantiles, above
        As for `prediction_table`.
    extra : callable, optional
        Makes further result columns from each typed batch, such as a model's `uncertainty`.
    columns : collection of str
        The columns that `extra` needs beside the model's.
    n_jobs : int
        How many batches to work on at once, up to four. By default, the model's `n_jobs`.
    """
    check_kind("extra", extra, Callable | None, "a function of a batch of rows")
    scan, model = _scan(source, n_jobs, model), model_of(model)
    table = partial(prediction_table, interval=interval, quantiles=quantiles, above=above)
    predict = partial(_predictions, typing_for(scan, model, columns), model, table, extra)
    with appending(scan.data, output, verbatim=verbatim) as writer:
        return _write(scan.beside_cells(predict, None, "Predicting"), writer, Tally())


def decide_file(
    policy: object,
    source: Any,
    output: Destination,
    *,
    base_rate: Rates | None = None,
    estimate_base_rate: bool = False,
    explore: float | None = None,
    seed: int | None = None,
    verbatim: bool = False,
    n_jobs: int | None = -1,
) -> Tally:
    """Write a table's rows with the columns of `decide` appended. Limits hold over all the rows.

    Parameters
    ----------
    policy : Policy, or a fitted model for the default costs
    base_rate : mapping from label to share, optional
        The classes' shares among these rows, if they differ from those in training.
    estimate_base_rate : bool
        Estimate them instead, which takes one more pass.
    explore, seed
        As `explore` and `random_state` of `prudent.decide`, over all the rows.
    source, output, verbatim, n_jobs
        As for `predict_file`.
    """
    scan = _scan(source, n_jobs, policy)
    policy = policy if isinstance(policy, Policy) else Policy(policy)
    if (base_rate or estimate_base_rate) and policy.record().outcome.labels is None:
        raise PrudentError("A base rate is for classes, but this model predicts a number.")
    policy.warn_if_counted(scan.names)
    wanted = [*policy.costs.wanted, *policy.ending_columns]
    decider = BatchDecider(typing_for(scan, policy, wanted), policy, base_rate)
    return _decide(scan, decider, output, verbatim, estimate_base_rate, explore, seed)


def decide_beliefs(
    believe: Callable[[pd.DataFrame], Distribution],
    costs: Costs,
    source: Any,
    output: Destination,
    *,
    columns: Collection[str],
    base_rate: Rates | None = None,
    estimate_base_rate: bool = False,
    explore: float | None = None,
    seed: int | None = None,
    verbatim: bool = False,
    n_jobs: int | None = -1,
) -> Tally:
    """As `decide_file`, where `believe` makes each batch's distributions from these columns."""
    check_kind("believe", believe, Callable, "a function of a batch of rows")
    scan, costs = Scan(as_source(source), n_jobs), as_costs(costs)
    typing = scan.typing(Schema(()), _present([*columns, *costs.wanted], scan))
    with gathering():  # the whole pass will give these notes
        outcome = outcome_of(as_distribution(believe(typing(scan.first_row()))))
    decider = BatchDecider(typing, Policy(StatedBeliefs(believe, outcome), costs), base_rate)
    return _decide(scan, decider, output, verbatim, estimate_base_rate, explore, seed)


def decide_probabilities(
    source: Any,
    costs: Costs | None,
    output: Destination,
    *,
    trained: Rates | None = None,
    **options: Any,
) -> Tally:
    """As `decide_file` with its `options`, for a table that `read_probabilities` reads."""
    source, costs = as_source(source), as_costs(costs)
    read = partial(read_probabilities, costs=costs, trained=trained)
    columns = prefixed_columns(source.names, "p_").values()
    return decide_beliefs(read, costs, source, output, columns=columns, **options)


def decide_quantiles(
    source: Any, costs: Costs | None, output: Destination, **options: Any
) -> Tally:
    """As `decide_file` with its `options`, for a table that `read_quantiles` reads."""
    levels = quantile_columns((source := as_source(source)).names)
    tally = decide_beliefs(
        read_quantiles, as_costs(costs), source, output, columns=levels.values(), **options
    )
    tally.notes.append(
        f"The table says nothing below the level {min(levels):g} or above {max(levels):g}, so "
        "the tails are taken to be exponential."
    )
    return tally


def predict_partitions(
    model: object,
    data: Any,
    *,
    interval: float = 0.9,
    quantiles: Sequence[float] = (),
    above: Sequence[float] = (),
) -> Any:
    """A lazy Dask DataFrame of `prediction_table`'s columns, indexed like `data`."""
    table = partial(prediction_table, interval=interval, quantiles=quantiles, above=above)
    return Scan(data).lazily(partial(_predictions, as_frame, model_of(model), table, None), None)


def decide_partitions(policy: Policy, data: Any, *, base_rate: Rates | None = None) -> Any:
    """A lazy Dask DataFrame of `decide`'s columns, partitioned and indexed like `data`.

    If the costs limit an action, expected costs are computed now, so that it holds over all rows.
    """
    scan = Scan(data)
    policy = policy if isinstance(policy, Policy) else Policy(policy)
    if isinstance(base_rate, str):
        raise PrudentError("Give base_rate by label. Policy.estimate_base_rate estimates it.")
    decider = BatchDecider(as_frame, policy, base_rate)
    if policy.costs.coupled:
        with Spill[Claim]() as claims:
            allocation = settle(scan, decider, claims)
        # The result's columns are found from the first row, which alone might break a floor.
        return scan.lazily(partial(_with_share, decider, allocation[:1]), allocation)
    return scan.lazily(decider, None)


def _with_share(
    decider: BatchDecider, first: Allocation, cells: pd.DataFrame, share: Allocation | None = None
) -> pd.DataFrame:
    return decider(cells, share or first)


def _decide(
    scan: Scan,
    decider: BatchDecider,
    output: Destination,
    verbatim: bool,
    estimate: bool,
    explore: float | None,
    seed: int | None,
) -> Tally:
    if explore is not None:
        check_share("explore", explore)
        check_seed("The seed", seed)
    if isinstance(decider.base_rate, str) and decider.base_rate == "estimate":
        # Left to the policy, each batch would get an estimate of its own.
        decider, estimate = replace(decider, base_rate=None), True
    if estimate and decider.base_rate:
        raise PrudentError("State the base rate or estimate it, not both.")
    tally, settled = Tally(), None
    with appending(scan.data, output, verbatim=verbatim) as writer, Spill[Claim]() as claims:
        if estimate:
            decider, tally.notes = decider.at_estimated_rate(scan)
        if decider.policy.costs.coupled or explore:
            allocation = settle(scan, decider, claims, explore, seed)
            settled, tally.slot_values = shares_of(allocation, claims), allocation.slot_values
            tally.budget_price = allocation.budget_price
            tally.notes += allocation.notes
        return _write(scan.beside_cells(decider, settled, "Deciding"), writer, tally)


def _write(
    batches: Iterable[tuple[pd.DataFrame, pd.DataFrame]], writer: Appender, tally: Tally
) -> Tally:
    for cells, results in batches:
        writer.write(cells, results)
        tally.add(results)
    return tally


def _predictions(
    typing: Typing,
    model: object,
    table: Callable[[Any], pd.DataFrame],
    extra: Callable[[pd.DataFrame], pd.DataFrame] | None,
    cells: pd.DataFrame,
) -> pd.DataFrame:
    frame = typing(cells)
    predictor = as_predictor(model)
    # Of another library's model, a mere point is refused.
    beliefs = predictor.prediction(frame) if predictor is model else predict_dist(model, frame)
    results = table(beliefs).set_axis(cells.index)
    for name, values in extra(frame).items() if extra else ():
        results.insert(results.shape[1] - 1, name, values.array)
    return results


def _scan(source: Any, n_jobs: int | None, model: object) -> Scan:
    return Scan(as_source(source), n_jobs_of(model) if n_jobs == -1 else n_jobs)


def typing_for(scan: Scan, model: object, wanted: Collection[str], *extra: Column) -> Typing:
    """Types the model's columns and the wanted ones. An absent one is reported where used.

    Of two types for one column the first holds, and the model's own comes before any `extra`.
    """
    schema, record = schema_for(model, scan.names), as_predictor(model).record()
    columns = [] if schema is None else list(schema.columns)
    amount = [Column(str(record.roles.action), "number")] if record.responds else []
    for column in [*amount, *extra]:
        if _present([column.name], scan) and not match_column(
            column.name, [c.name for c in columns]
        ):
            columns.append(column)
    return scan.typing(Schema(tuple(columns)), None if schema is None else _present(wanted, scan))


def _present(wanted: Collection[str], scan: Scan) -> list[str]:
    return [found for name in wanted if (found := match_column(name, scan.names))]
