"""`prudent.export_sql`: all that `prudent export` does."""

from collections.abc import Sequence

from prudent.blend.class_blend import ClassBlend
from prudent.decisions.costs import as_costs
from prudent.errors import PrudentError
from prudent.estimators.adapter import is_fitted
from prudent.estimators.classifier import Classifier
from prudent.models.linear.scorecard.classifier import ScorecardClassifier
from prudent.numerics.arrays import Table
from prudent.policy.policy import Policy, model_of
from prudent.sql.actions import check_row_by_row, decision
from prudent.sql.cells import Cells
from prudent.sql.probabilities import (
    EXPORTABLE,
    FIT_ANOTHER,
    blend_probabilities,
    model_probabilities,
    total_points,
)
from prudent.sql.query import Query, refuse
from prudent.tables.frames import as_frame


def export_sql(
    model: object, costs: object = None, *, keep: Sequence[str] = (), data: Table = None
) -> str:
    """One SELECT from a table named `cases` that gives `decide`'s answers.

    It runs on SQLite from 3.35 and PostgreSQL from 12. Its columns are `action`, `expected_cost`,
    `cost_<action>`, `p_<label>` and, for a scorecard, `points`.

    Parameters
    ----------
    model : Policy or fitted classifier
        A scorecard, a linear model or a tree, or a `Classifier` with only such members.
    costs : Costs, path or mapping, optional
        By default a policy's own.
    keep : list of str
        Columns of `cases` to put first, such as a key.
    data : table, optional
        Rows that have the rare levels whose names a model file conceals.
    """
    fitted, keep = model_of(model), [keep] if isinstance(keep, str) else keep
    if not isinstance(fitted, Classifier | EXPORTABLE):
        refuse(f"a model of the kind {type(fitted).__name__}", FIT_ANOTHER)
    if not is_fitted(fitted) or fitted.encoder_ is None:
        raise PrudentError("A query needs a model that is fitted to a table with named columns.")
    policy = model if isinstance(model, Policy) else Policy(fitted)
    if policy.recipe:
        refuse("summaries of related tables or of a log")
    stated = (policy if costs is None else policy.with_costs(as_costs(costs))).costs
    check_row_by_row(stated)
    cells = Cells(Query(), fitted.encoder_, None if data is None else as_frame(data))
    if not isinstance(fitted, Classifier):
        chances = model_probabilities(fitted, cells)
    elif isinstance(fitted.blend_, ClassBlend):
        chances = blend_probabilities(fitted.blend_, cells)
    else:
        refuse("classes with an order", "Fit without --order.")
    answers = decision(stated, fitted.classes_, chances, cells)
    answers |= {f"p_{label}": own for label, own in zip(fitted.classes_, chances, strict=True)}
    readable = fitted.readable_ if isinstance(fitted, Classifier) else fitted
    if isinstance(readable, ScorecardClassifier):
        answers["points"] = f"CAST({total_points(readable, cells)} AS INTEGER)"
    if clashes := answers.keys() & keep:
        raise PrudentError(
            f"keep names {min(clashes)!r}, which is one of the answers. Leave it out."
        )
    return cells.query.select(keep, answers)
