"""Linear and generalised linear models, on the columns or on a basis."""
