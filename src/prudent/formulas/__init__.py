"""Formulas in a row's columns, as costs and tests for censored rows are written."""
