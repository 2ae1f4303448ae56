"""Rows with their outcomes and roles, in memory or in batches."""
