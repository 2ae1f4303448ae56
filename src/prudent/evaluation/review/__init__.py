"""A verdict by group, and paired comparisons with the decisions really made or another model's."""
