"""Which column of a table an argument's values came from."""

from typing import Any

import pandas as pd

from prudent.numerics.arrays import Table
from prudent.tables.frames import as_frame, has_names, match_column


def source_column(values: Any, table: Table) -> str | None:
    """The name under which later tables may hold these values, which may be given by that name.

    pandas keeps a column's name on whatever is computed from it, so a series that differs from the
    table's column of its name did not come from that column.
    """
    if not isinstance(name := getattr(values, "name", values), str):
        return None
    if isinstance(values, str) or not has_names(table):
        return name
    frame = as_frame(table)
    if (found := match_column(name, frame.columns)) is None:
        return name
    given, held = (pd.Index(list(each), dtype=object) for each in (values, frame[found]))
    return name if given.equals(held) else None
