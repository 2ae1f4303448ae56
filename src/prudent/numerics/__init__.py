"""Numerical building blocks that know nothing of tables, models or costs."""
