"""Rows with their outcomes and the roles of their columns, in memory or in batches."""

from prudent.data.dataset import Dataset
from prudent.data.roles import Roles
from prudent.data.spill import Spill

__all__ = ["Dataset", "Roles", "Spill"]
