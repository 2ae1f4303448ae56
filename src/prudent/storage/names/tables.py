"""The stored names of column types, encoders and the recipes for related tables."""

from prudent.storage.names.stored import Stored

STORED = {
    "Column": Stored("tables.column.Column"),
    "EventLabel": Stored("related.events.Label"),
    "Link": Stored("related.links.Link"),
    "Recipe": Stored("related.recipe.Recipe"),
    "RelatedSummary": Stored("related.summaries.Summary"),
    "Pretrained": Stored("pretrained.encoder.Pretrained"),
    "TextSettings": Stored("pretrained.text_settings.TextSettings"),
    "Schema": Stored("tables.schema.Schema"),
}
