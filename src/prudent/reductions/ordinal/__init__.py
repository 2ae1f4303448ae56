"""Ordered outcomes: classes with an order, and numbers that take only the values seen."""
