"""`prudent refit`."""

from dataclasses import asdict
from typing import Annotated

from cyclopts import Parameter

from prudent.cli import console, options, summaries
from prudent.cli.options import Data, File, Jobs, Json, ModelFile, OtherCosts, Reading, Report

KEPT_OLD = 4
"""The exit code when the new model is worse."""


def refit(
    model: ModelFile,
    data: Data,
    /,
    *,
    output: Annotated[File, Parameter(alias="-o")],
    costs: OtherCosts = None,
    related: options.Related = None,
    report: Report = None,
    jobs: Jobs = None,
    scheduler: options.Scheduler = None,
    json: Json = False,
    reading: Reading = options.AS_FOUND,
) -> None:
    """Repeat a model's fit on new data; but if the result is worse, keep it and exit with 4.

    Parameters
    ----------
    output
        Where to save the new model. It may be the old one's file.
    """
    options.check_outputs(data, costs, *options.places_of(related), model=output, report=report)
    options.check_outputs(model, report=report)

    import prudent

    run = {"output": output, "report": report, "jobs": jobs, "scheduler": scheduler}
    found = prudent.refit(model, data, costs, related=related, **run, **asdict(reading))
    if found.policy:
        console.note(f"Saved the model to {output}.")
    if json:
        facts = {"kept_old": found.kept_old, "rows": found.rows, "measure": found.measure}
        saving = asdict(found.saving) if found.saving else None
        verdict = found.policy.verdict_.to_dict() if found.policy else None
        console.print_json(
            facts | {"saving": saving, "sentences": found.sentences(), "verdict": verdict}
        )
    elif found.policy:
        summaries.print_verdict(found.policy.verdict_, found.sentences(), json=False)
    else:
        console.print_text(*found.sentences())
    if found.kept_old:
        raise SystemExit(KEPT_OLD)
