"""From a table on disk and the roles of its columns to a fitted model."""
