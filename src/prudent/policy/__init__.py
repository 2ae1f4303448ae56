"""A fitted model with its costs: decisions, the value of a test, and decision regions."""
