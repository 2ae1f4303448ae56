"""The page of `fit` and `evaluate`."""

import re
from collections.abc import Iterator
from dataclasses import replace
from math import isfinite, isnan

from prudent.evaluation.verdict import Verdict
from prudent.evaluation.verdict.parts import CostChecks
from prudent.evaluation.verdict.wording import earnings, ends, span
from prudent.phrases import number, percent
from prudent.policy.regions import Regions
from prudent.report import calibration_figures, cost_figures, model_figures
from prudent.report.action_sections import effect_panels
from prudent.report.mistake_panel import mistake_panels
from prudent.report.page import Grid, Page, Panel, Section, Tile
from prudent.report.price_panels import price_panels
from prudent.report.review_sections import review_sections
from prudent.report.survival_figure import plot_survival
from prudent.validation.estimates import Estimate


def verdict_page(verdict: Verdict, regions: Regions | None) -> Page:
    task = "Deciding on" if verdict.costs else "Predicting"
    return Page(
        kind=f"judged on {verdict.judged}",
        title=f"{task} {verdict.target or 'the outcome'}",
        tiles=list(_tiles(verdict)),
        # The findings on groups stand beside their tables.
        sentences=replace(verdict, groups=()).sentences(),
        warnings=verdict.warnings,
        sections=[
            Section("Where each action is taken", [_regions(regions)] if regions else []),
            Section("What the actions do", [*effect_panels(verdict), *price_panels(verdict)]),
            Section("What the decisions cost", list(_costs(verdict))),
            *review_sections(verdict),
            Section("Can the probabilities be trusted?", list(_calibration(verdict))),
            Section("Telling the classes apart", list(_classes(verdict))),
            Section("Where it went wrong", list(mistake_panels(verdict))),
            Section("Inside the model", list(_model(verdict))),
            Section("How it was judged", list(_method(verdict))),
        ],
    )


def _tiles(verdict: Verdict) -> Iterator[Tile]:
    if costs := verdict.costs:
        name, cost, remark = "Cost", costs.realised.value, f"forecast {number(costs.forecast)}"
        if costs.has_profits:
            name, remark = "Profit" if cost < 0 else "Loss", f"forecast {earnings(costs.forecast)}"
        if costs.leaks:
            remark = "only by reading the outcome"
        elif costs.unobserved and costs.bounds:
            remark = f"if the model is right; the rows say {span(*costs.bounds)}"
        yield Tile(f"{name} per row", number(abs(cost)), remark)
    if costs and not costs.leaks:
        yield _saving_tile(costs.headline.saving, "the best simpler rule")
    for comparison in verdict.claimed if costs else ():
        yield _saving_tile(comparison.saving, comparison.other)
    score = verdict.scores[0]
    if score.skill is not None and score.gain and isfinite(score.skill):
        way = "Worse" if score.skill < 0 else "Better"
        remark = f"by {score.name}" + ("" if score.gain.excludes_zero else "; could be chance")
        yield Tile(f"{way} than {verdict.baseline}", percent(abs(score.skill)), remark)
    classes = verdict.classes
    if classes and (found := (costs and not costs.leaks and costs.detection) or classes.detection):
        precision = (
            "no row flagged" if isnan(found.precision) else f"precision {percent(found.precision)}"
        )
        yield Tile(f"Recall of {found.label}", percent(found.recall), precision)
    elif classes:
        yield Tile("Accuracy", percent(classes.accuracy), "of the most probable class")
    if verdict.censoring:
        yield Tile("Censored", percent(verdict.censoring.share), "of the predictions judged")
    if (numbers := verdict.numbers) and not numbers.unobserved:
        remark = f"against a nominal {percent(numbers.promised)}"
        yield Tile("Outcomes inside intervals", percent(numbers.covered.value), remark)
        if not costs:
            yield Tile("Width of intervals", number(numbers.width), "on average")


def _saving_tile(saving: Estimate, other: str) -> Tile:
    name, versus = "Saving per row", "over"
    if saving.value < 0:
        saving, name, versus = -saving, "Loss per row", "against"
    interval = f"; 95% interval {reach}" if (reach := ends(saving)) else ""
    doubt = "" if saving.excludes_zero or not saving.value else "; could be chance"
    return Tile(name, number(saving.value), f"{versus} {other}{interval}{doubt}")


def _costs(verdict: Verdict) -> Iterator[Panel]:
    if not (costs := verdict.costs):
        return
    yield Panel(
        "The costs, as understood",
        "Everything on this page follows from these. Check that they say what was meant.",
        lines=costs.description if costs.matrix is None else costs.matrix.notes,
        grid=_matrix(costs),
    )
    yield Panel(
        "Simpler rules",
        "What each would cost per row under the same limits, and the saving over it. A saving is "
        "over the rows that its rule applies to.",
        grid=Grid(
            ("Rule", "Cost", "Saving", "95% interval"),
            [
                (
                    each.baseline if each.attainable else f"{each.baseline} (beyond the limits)",
                    number(each.cost),
                    number(each.saving.value),
                    ends(each.saving),
                )
                for each in costs.savings
            ],
        ),
    )
    if risk := costs.risk:
        tail = f"worst {100 * risk.tail:g}%"
        pairs = {
            "Mean cost": risk.mean_costs,
            f"Mean cost of the {tail} of rows": risk.tail_costs,
            f"Forecast of each row's own {tail}": risk.forecast_tails,
        }
        yield Panel(
            "What aversion to risk buys",
            "These decisions, and those that would minimise the mean cost alone.",
            grid=Grid(("", "Averse", "Neutral"), [(n, *map(number, p)) for n, p in pairs.items()]),
        )
    close = " Forecast and realised costs per row should be close."
    yield Panel(
        "The mix of actions" if costs.actions else "The quantities chosen",
        "What was decided across the rows." + (close if costs.actions else ""),
        cost_figures.plot_actions(verdict),
        _action_costs(costs),
    )
    if not (verdict.effects or costs.response):
        yield Panel(
            "Cost against threshold",
            f"{costs.threshold.rule} At a flat minimum, errors cost little. The grey line is the "
            "cost of deciding each row by its own expected costs.",
            cost_figures.plot_threshold(verdict),
        )
    if costs.sensitivity:
        yield Panel(
            "If the costs were different",
            "Each bar runs from today's saving, over the best fixed choice, to the saving with "
            "one cost changed. Long bars mark the costs to get right.",
            cost_figures.plot_sensitivity(verdict),
        )
        yield Panel(
            "How the decisions would move",
            "Every row decided again under one changed cost. Regret is what keeping today's "
            "decisions would then waste, per row.",
            grid=_sensitivity(costs),
        )


def _matrix(costs: CostChecks) -> Grid | None:
    if costs.matrix is None:
        return None
    return Grid(("Action", *(f"If {label}" for label in costs.matrix.labels)), costs.matrix.rows)


def _action_costs(costs: CostChecks) -> Grid | None:
    used = sorted((use for use in costs.actions if use.share), key=lambda use: -use.share)
    rows = [(use.action, number(use.forecast), number(use.realised)) for use in used]
    header = "Action", "Forecast", "Realised"
    return Grid(header, rows[: cost_figures.MAX_LINES]) if rows else None


def _sensitivity(costs: CostChecks) -> Grid:
    changes = sorted(costs.sensitivity, key=lambda change: -change.regret)
    rows = [
        (
            change.change,
            number(change.quantity) if change.quantity is not None else _mix(change.shares),
            percent(change.changed),
            number(change.cost),
            number(change.regret),
        )
        for change in changes[: cost_figures.MAX_LINES]
    ]
    mix = "Actions" if costs.actions else "Mean quantity"
    return Grid(("Change", mix, "Rows moved", "Cost", "Regret"), rows, 1 + bool(costs.actions))


def _mix(shares: dict[str, float]) -> str:
    largest = sorted(shares, key=shares.__getitem__, reverse=True)[:4]
    return ", ".join(f"{name} {percent(shares[name])}" for name in shares if name in largest)


def _calibration(verdict: Verdict) -> Iterator[Panel]:
    if verdict.classes:
        with_bars = len(verdict.classes.reliability) <= calibration_figures.CURVES_WITH_BARS
        yield Panel(
            "Reliability",
            "Of the rows given 30%, about 30% should turn out so. Points belong on the diagonal, "
            + ("give or take their 95% bars." if with_bars else "give or take chance."),
            calibration_figures.plot_reliability(verdict),
        )
        yield Panel(
            "Reliability on the closest calls",
            "The same, for the closest fifth of decisions. Errors here change actions.",
            calibration_figures.plot_reliability(verdict, boundary=True),
        )
    if verdict.censoring:
        yield Panel(
            "Survival by risk group",
            "Rows are grouped by their forecast median: the shortest are at the highest risk of "
            "ending soon. Each dashed line is the forecast, and "
            "belongs in the 95% band of the solid Kaplan–Meier curve.",
            plot_survival(verdict),
        )
    # Where censoring hides the upper levels, these would show the model agreeing with itself.
    if verdict.numbers and not verdict.numbers.unobserved:
        yield Panel(
            "Where outcomes fell (PIT)",
            "Level bars are right. Tall ends mean forecasts too narrow, a hump too wide, and a "
            "slope too high or too low.",
            calibration_figures.plot_pit(verdict),
        )
        yield Panel(
            "Coverage of intervals",
            "A 90% interval should hold 90% of outcomes. Below the diagonal, the model is "
            "overconfident.",
            calibration_figures.plot_coverage(verdict),
        )
    if worst := verdict.worst_segment:
        finding = "more than chance explains" if worst.alarming else "no cause for alarm"
        header = "Where", f"How often {worst.event}", "Forecast", "95% interval", "Rows"
        observed, forecast = percent(worst.observed), percent(worst.forecast)
        low, high, rows = percent(worst.lower), percent(worst.upper), f"{worst.rows:,.0f}"
        yield Panel(
            "The worst segment",
            f"The least accurate of {worst.searched:,} checks on slices of the rows. Allowing for "
            f"that search, its gap is {finding}.",
            grid=Grid(header, [(worst.description, observed, forecast, f"{low} to {high}", rows)]),
        )


def _regions(regions: Regions) -> Panel:
    how = "The shade is the action for a row at that point. Markers are rows, by their true class."
    if regions.rejecting:
        how += " Hatching marks the rejected zone, where no class is chosen."
    return Panel(
        "Decision regions",
        " ".join([how, *regions.notes]),
        model_figures.plot_regions(regions),
    )


def _classes(verdict: Verdict) -> Iterator[Panel]:
    if not verdict.classes:
        return
    yield Panel(
        "The reject curve",
        "Set the least certain rows aside, and errors among the rest should fall. A steep start "
        "means that a little review buys a lot.",
        calibration_figures.plot_rejection(verdict),
    )
    yield Panel(
        "Which classes are confused",
        "Rows, ignoring costs. The diagonal is right. Shade is the share of a true class.",
        calibration_figures.plot_confusion(verdict),
    )
    if verdict.classes.rankings:
        yield Panel(
            "ROC",
            "Cases found against false alarms, over all thresholds. Top left is best. The area, "
            "in brackets, is 0.5 for a guess and 1 at most.",
            calibration_figures.plot_roc(verdict),
        )
        yield Panel(
            "Precision and recall",
            "How many flagged rows are right, as more of the class is found. Top right is best. "
            "The average precision is in brackets.",
            calibration_figures.plot_precision_recall(verdict),
        )
    if verdict.classes.rankings and len(verdict.classes.labels) == 2:
        yield Panel(
            "Decision curve",
            "Cases found for each row, less the false alarms at the price that each threshold "
            "implies. The model is worth using where its line is the highest.",
            calibration_figures.plot_decision_curve(verdict),
        )


def _model(verdict: Verdict) -> Iterator[Panel]:
    if verdict.members:
        scored = [(one.name, number(one.score)) for one in verdict.members if one.score is not None]
        yield Panel(
            "The members",
            "The models that were blended. One that is weak alone can earn weight by erring "
            "differently from the rest.",
            model_figures.plot_members(verdict),
            Grid(("Member", f"Its own {verdict.scores[0].name}"), scored) if scored else None,
        )
    if verdict.importance:
        shown = verdict.importance[: model_figures.MAX_COLUMNS]
        grey = any(each.loss.lower <= 0 for each in shown)
        yield Panel(
            "The columns that matter",
            f"{verdict.importance_method} Lines are 95% intervals."
            + (" A column whose line reaches 0 may matter only by chance." if grey else ""),
            model_figures.plot_importance(verdict),
        )


def _method(verdict: Verdict) -> Iterator[Panel]:
    yield Panel(
        "How the rows were split",
        "The figures hold for new rows that relate to the old ones in the same way.",
        lines=re.split(r"(?<=[a-z]\.) (?=[A-Z])", verdict.split),
    )
    rows = [
        (
            score.name,
            number(score.model.value),
            "" if score.guess is None else number(score.guess),
            ends(score.gain),
        )
        for score in verdict.scores
    ]
    yield Panel(
        "Scores",
        f"Lower is better. The baseline is {verdict.baseline}.",
        grid=Grid(("Score", "Model", "Baseline", "Gain (95%)"), rows),
    )
