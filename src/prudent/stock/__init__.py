"""Inventory control: what to order today, when stock carries over from period to period."""
