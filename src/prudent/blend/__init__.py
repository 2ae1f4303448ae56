"""Stacked generalisation: folds, members, their weights and calibration."""
