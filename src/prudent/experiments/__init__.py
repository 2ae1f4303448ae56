"""A/B tests: whether to ship an arm, keep the present one, or go on testing."""
