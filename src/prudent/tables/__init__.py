"""Files to frames and back, and the types of their columns."""

from prudent.tables.column import Column, as_numbers
from prudent.tables.frames import as_frame, find_column
from prudent.tables.labels import match_labels
from prudent.tables.schema import Schema

__all__ = ["Column", "Schema", "as_frame", "as_numbers", "find_column", "match_labels"]
