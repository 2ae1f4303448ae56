"""The joint distribution of several targets, and the expected value of a formula in them."""
