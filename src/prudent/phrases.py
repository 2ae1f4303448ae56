"""Figures and lists as a sentence wants them."""

import math
from collections.abc import Sequence


def number(value: float) -> str:
    """Three significant digits, without an exponent at everyday sizes."""
    if math.isinf(value):
        return "infinite"
    if value == 0 or not 1e-5 <= abs(value) < 1e15:
        return f"{value + 0.0:.3g}"
    decimals = max(0, 2 - math.floor(math.log10(abs(value))))
    return f"{value:,.{decimals}f}".removesuffix(".0").removesuffix(".00")


def percent(share: float) -> str:
    if 0 < share < 0.0005 or 0.9995 <= share < 1:
        return "under 0.1%" if share < 0.5 else "over 99.9%"
    return f"{share:.1%}" if 0 < abs(share) < 0.095 or 0.99 < share < 1 else f"{share:.0%}"


def listed(items: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def first_few(items: Sequence[str], shown: int) -> str:
    """Such as "a, b, c", or "a, b and 5 more"."""
    text = ", ".join(items[:shown])
    return f"{text} and {len(items) - shown:,} more" if len(items) > shown else text


def counted(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"
