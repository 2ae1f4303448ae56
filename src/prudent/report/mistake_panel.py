"""The costliest mistakes, as quoted text and thumbnails."""

import base64
import io
from collections.abc import Iterator

from prudent.evaluation.verdict import Verdict
from prudent.notebook import format_cell
from prudent.phrases import number
from prudent.report.page import Grid, Panel, Thumbnail
from prudent.tables.pictures import PictureError, open_picture

_SIDE = 160  # pixels


def mistake_panels(verdict: Verdict) -> Iterator[Panel]:
    if not verdict.mistakes:
        return
    first = verdict.mistakes[0]
    # A log shows no cost for the actions that were not taken, so its mistakes are of prediction.
    priced = verdict.costs and not verdict.effects
    judged = ("Decided", "Cost") if priced else ("Predicted", verdict.scores[0].name)
    header = ("Row", *first.pictures, *first.texts, "Outcome", *judged)
    rows = [
        (
            each.row,
            *map(_thumbnail, each.pictures.values()),
            *(f"“{text}”" if text else "" for text in each.texts.values()),
            format_cell(each.outcome),
            format_cell(each.chosen),
            number(each.loss),
        )
        for each in verdict.mistakes
    ]
    yield Panel(
        "The costliest mistakes",
        "Look for a wrong label, or for a kind of case that needs more rows.",
        grid=Grid(header, rows, len(header) - 1),
    )


def _thumbnail(path: str) -> Thumbnail | str:
    try:
        picture = open_picture(path, _SIDE)
    except PictureError as error:
        return str(error)
    # Only the pixels go into the page, and not where a photo was taken.
    picture.info.clear()
    picture.save(content := io.BytesIO(), "JPEG", quality=80)
    return Thumbnail(base64.b64encode(content.getvalue()).decode(), path.rpartition("/")[2])
