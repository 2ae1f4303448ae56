"""The distribution of a sum over rows, such as a portfolio's claims."""
