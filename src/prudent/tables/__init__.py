"""Files to frames and back, and the types of their columns."""

from prudent.tables.column import Column, as_numbers
from prudent.tables.frames import as_frame, find_column
from prudent.tables.labels import match_labels
from prudent.tables.options import Reading
from prudent.tables.schema import Schema
from prudent.tables.source import Batch, Source, read_table
from prudent.tables.writing import appending, write_table

__all__ = [
    "Batch",
    "Column",
    "Reading",
    "Schema",
    "Source",
    "appending",
    "as_frame",
    "as_numbers",
    "find_column",
    "match_labels",
    "read_table",
    "write_table",
]
