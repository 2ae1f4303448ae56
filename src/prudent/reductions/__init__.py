"""Reductions: each turns one kind of table into rows that the blend learns, and back."""
