"""The reduction of censored rows to periods survived, and of hazards back to a distribution."""
