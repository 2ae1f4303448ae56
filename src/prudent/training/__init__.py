"""Whole fits: from a table and the command's options to a policy with its verdict."""
