"""An export's rows as arrays, before they are added up by period."""

from dataclasses import dataclass, fields
from typing import Annotated, Self

import numpy as np
import pandas as pd

from prudent.numerics.arrays import Bools, Floats, Ints, Shape


@dataclass(frozen=True)
class Entries:
    """`series` are places in a panel, and a value is NaN where the target is empty."""

    series: Annotated[Ints, Shape("rows")]
    times: Annotated[Floats, Shape("rows")]
    values: Annotated[Floats, Shape("rows")]
    censored: Annotated[Bools, Shape("rows")]
    known: Annotated[Floats, Shape("known", "rows")]

    def take(self, rows: Bools) -> Self:
        if rows.all():
            return self
        return type(self)(*(vars(self)[field.name][..., rows] for field in fields(self)))

    def after(self, earlier: Self | None) -> Self:
        """These rows, and the earlier ones for whose series and time these have no target."""
        if earlier is None:
            return self
        given = self.take(~np.isnan(self.values))
        old, new = (pd.MultiIndex.from_arrays([e.series, e.times]) for e in (earlier, given))
        both = earlier.take(~old.isin(new)), self
        joined = (np.hstack([vars(each)[field.name] for each in both]) for field in fields(self))
        return type(self)(*joined)
