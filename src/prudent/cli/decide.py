"""`prudent decide`."""

from functools import partial
from typing import TYPE_CHECKING, Annotated, TypeAlias

from cyclopts import Parameter

from prudent.cli import console, options, summaries
from prudent.cli.options import (
    Data,
    Jobs,
    ModelFile,
    OtherCosts,
    Output,
    Reading,
    Scheduler,
    Switch,
    Verbatim,
)
from prudent.errors import PrudentError

if TYPE_CHECKING:
    from prudent.estimators.predictor import Predictor
    from prudent.models.base import Model

Rates: TypeAlias = Annotated[list[str], Parameter(metavar="LABEL=P")]


def decide(
    model: ModelFile | None = None,
    data: Data | None = None,
    /,
    *,
    costs: OtherCosts = None,
    output: Output = None,
    base_rate: Rates | None = None,
    estimate_base_rate: Switch = False,
    explore: Annotated[float | None, Parameter(metavar="SHARE")] = None,
    seed: Annotated[int | None, Parameter(metavar="N")] = None,
    probabilities: options.Place | None = None,
    quantiles: options.Place | None = None,
    trained_base_rate: Rates | None = None,
    related: options.Related = None,
    as_of: options.AsOf = None,
    verbatim: Verbatim = False,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    reading: Reading = options.AS_FOUND,
) -> None:
    """Append each row's least-cost action.

    Parameters
    ----------
    base_rate
        A class's share of rows like these, if it has changed. Can be repeated.
    estimate_base_rate
        Estimate the classes' shares from the rows themselves.
    explore
        Give this share of the rows another action than their best, at random, and write each
        row's propensity.
    seed
        Fixes the draw of --explore. By default each run differs.
    probabilities
        In place of MODEL and DATA, a table with anyone's probabilities in columns p_<label>.
    quantiles
        In place of MODEL and DATA, a table with anyone's quantiles in columns q_<level>.
    trained_base_rate
        The share that those probabilities were trained at. Can be repeated.
    """
    rates = _shares(base_rate, "--base-rate")
    trained = _shares(trained_base_rate, "--trained-base-rate")
    options.check_outputs(
        model, data, costs, probabilities, quantiles, *options.places_of(related), table=output
    )

    from prudent.runtime.cluster import connected
    from prudent.streaming import decide_file, decide_probabilities, decide_quantiles

    saved = None
    if probabilities and not (model or quantiles):
        stated = options.read_costs(costs)
        run = partial(decide_probabilities, reading.open(probabilities), stated, trained=trained)
    elif quantiles and not (model or probabilities):
        if trained:
            raise PrudentError("Quantiles have no base rate: leave out --trained-base-rate.")
        run = partial(decide_quantiles, reading.open(quantiles), options.read_costs(costs))
    elif model and data and not (probabilities or quantiles):
        if trained:
            raise PrudentError("A model knows its own base rate: leave out --trained-base-rate.")
        saved = options.load_predictor(model, costs)
        _note_default_costs(saved)
        with connected(scheduler):
            run = partial(decide_file, saved, reading.open_cases(saved, data, related, as_of))
    else:
        raise PrudentError(
            "Give either MODEL and DATA, --probabilities DATA or --quantiles DATA. See --help."
        )
    with connected(scheduler), options.using_cores(jobs, saved), console.hiding_progress(output):
        tally = run(
            output,
            base_rate=rates,
            estimate_base_rate=estimate_base_rate,
            explore=explore,
            seed=seed,
            verbatim=verbatim,
        )
    summaries.note_tally(tally, output)


def _note_default_costs(saved: "Predictor | Model") -> None:
    from prudent.estimators.adapter import as_predictor
    from prudent.policy.policy import costs_of

    record = as_predictor(saved).record()
    if costs_of(saved) is None and not record.actions:
        choice = "its mean" if record.outcome.labels is None else "its likeliest class"
        console.note(f"The model has no costs, so each row gets {choice}. Give some with --costs.")


def _shares(statements: list[str] | None, flag: str) -> dict[str, float] | None:
    shares: dict[str, float] = {}
    for statement in statements or ():
        label, _, share = statement.rpartition("=")
        if label in shares:
            raise PrudentError(f"{flag} gives {label!r} twice. Remove one.")
        try:
            shares[label] = float(share if label else "")
        except ValueError:
            raise PrudentError(
                f"{flag} takes LABEL=P, such as bad=0.1, not {statement!r}."
            ) from None
    return shares or None
