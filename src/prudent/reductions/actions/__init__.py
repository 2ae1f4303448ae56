"""Actions that change the outcome: a log of rows, actions and outcomes, reduced to the blend."""
