"""The page of `order`."""

from matplotlib.artist import Artist
from matplotlib.figure import Figure

from prudent.phrases import number
from prudent.report.canvas import (
    BLUE,
    GREEN,
    ORANGE,
    add_legend,
    canvas,
    in_percent,
    reference_line,
)
from prudent.report.page import Grid, Page, Panel, Section, Tile
from prudent.stock.verdict import OrderVerdict, Performance

_MAX_STOCK = 2.5  # times the largest of the tuned rules', as the far settings only crowd the rest


def order_page(verdict: OrderVerdict) -> Page:
    sections = [Section("What was assumed", [Panel("The costs", "", lines=verdict.description)])]
    tiles = []
    if ours := verdict.orders:
        best = verdict.rules[0]
        tiles = [
            Tile(
                f"Cost a {verdict.period}",
                number(ours.cost.value),
                f"against {number(best.cost.value)} for the best simple rule",
            ),
            Tile("Fill rate", f"{ours.fill_rate.value:.1%}", "of demand, served from the shelf"),
            Tile("Stock", number(ours.stock.value), f"units at the end of a {verdict.period}"),
        ]
        panels = [
            Panel(
                "Service against stock",
                "Each line is one rule, from lean to generous, and each dot is where earlier "
                "periods tuned it. Higher and further left is better.",
                _plot_trade_off([ours, *verdict.rules], verdict.target_fill_rate),
            ),
            Panel("The rules", f"For a {verdict.period}.", grid=_grid([ours, *verdict.rules])),
        ]
        sections.insert(0, Section("The replay", panels))
    return Page("ordering", "What to order", tiles, verdict.sentences(), verdict.warnings, sections)


def _plot_trade_off(rules: list[Performance], target: float | None) -> Figure:
    most = _MAX_STOCK * max(each.stock.value for each in rules)
    with canvas("Units left at the end of a period", "Fill rate") as (figure, axes):
        legend: list[tuple[Artist, str]] = []
        for each, colour, dashes in zip(
            rules, (BLUE, ORANGE, GREEN), ("-", "--", ":"), strict=True
        ):
            stocks = [stock for stock, _ in each.trade_off if stock <= most]
            fill_rates = [fill_rate for stock, fill_rate in each.trade_off if stock <= most]
            (line,) = axes.plot(stocks, fill_rates, dashes, color=colour)
            axes.plot(each.stock.value, each.fill_rate.value, "o", color=colour, markersize=7)
            legend.append((line, _name(each)))
        if target:
            legend.append((reference_line(axes, "across", target), "The target"))
        lowest = min(each.fill_rate.value for each in rules)
        axes.set_ylim(bottom=max(axes.get_ylim()[0], 1 - 3 * (1 - lowest) - 0.01))
        in_percent(axes.yaxis)
        add_legend(figure, legend)
    return figure


def _grid(rules: list[Performance]) -> Grid:
    rows = [
        [
            _name(each),
            number(each.cost.value),
            f"{each.fill_rate.value:.1%}",
            number(each.stock.value),
            number(each.waste.value),
        ]
        for each in rules
    ]
    return Grid(["Orders by", "Cost", "Fill rate", "Stock", "Waste"], rows)


def _name(rule: Performance) -> str:
    return rule.rule[:1].upper() + rule.rule[1:]
