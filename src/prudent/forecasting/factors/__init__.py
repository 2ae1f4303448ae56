"""Prior adjustment: the factors of known columns, holidays and shared seasons.

They are divided out of the history before the members see it, and multiplied into the forecasts.
"""
