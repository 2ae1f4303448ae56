"""The stored names of column types and encoders."""

from prudent.storage.names.stored import Stored

STORED = {
    "Column": Stored("tables.column.Column"),
    "Pretrained": Stored("pretrained.encoder.Pretrained"),
    "Schema": Stored("tables.schema.Schema"),
}
