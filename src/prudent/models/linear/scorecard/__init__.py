"""A scorecard: whole points for the bins of a few columns."""
