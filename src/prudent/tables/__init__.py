"""Files to frames and back, and the types of their columns."""

from prudent.tables.column import Column
from prudent.tables.options import Reading
from prudent.tables.schema import Schema
from prudent.tables.source import Batch, Source, read_table
from prudent.tables.writing import write_table

__all__ = [
    "Batch",
    "Column",
    "Reading",
    "Schema",
    "Source",
    "read_table",
    "write_table",
]
