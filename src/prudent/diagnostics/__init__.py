"""What a fit notices in its rows, and what later rows are compared with."""
