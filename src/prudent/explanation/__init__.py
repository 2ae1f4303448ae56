"""How a prediction depends on the columns."""
