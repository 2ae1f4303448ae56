"""Related tables and logs of events, summarised as of each case's time."""

from prudent.related.preparing import Prepared, prepare
from prudent.related.recipe import Joiner, Recipe
from prudent.related.statement import Related, parse_related

__all__ = ["Joiner", "Prepared", "Recipe", "Related", "parse_related", "prepare"]
