"""The names of the months in the languages of western Europe, whole or shortened."""

from collections import defaultdict
from collections.abc import Collection

_LANGUAGES = [
    names.split()
    for names in (
        "january february march april may june july august september october november december",
        "januar februar märz april mai juni juli august september oktober november dezember",
        "janvier février mars avril mai juin juillet août septembre octobre novembre décembre",
        "enero febrero marzo abril mayo junio julio agosto septiembre octubre noviembre diciembre",
        "gennaio febbraio marzo aprile maggio giugno luglio agosto settembre ottobre novembre "
        "dicembre",
        "januari februari maart april mei juni juli augustus september oktober november december",
        "janeiro fevereiro março abril maio junho julho agosto setembro outubro novembro dezembro",
        "januari februari mars april maj juni juli augusti september oktober november december",
    )
]
_SHORTEST = 3


def _prefixes() -> dict[str, int]:
    months = defaultdict(set)
    for names in _LANGUAGES:
        for month, name in enumerate(names, 1):
            for length in range(_SHORTEST, len(name) + 1):
                months[name[:length]].add(month)
    unique = {prefix: found.pop() for prefix, found in months.items() if len(found) == 1}
    return unique | {"mrz": 3, "mrt": 3}


_MONTHS = _prefixes()


def month_of(word: str) -> int:
    """The month from 1, or 0 if the word names none."""
    return _MONTHS.get(_bare(word), 0)


def all_months(words: Collection[str]) -> tuple[str, ...]:
    """Twelve names: these words, and the other months in the same language and style."""
    seen = {month_of(word): word for word in words if month_of(word)}

    def matches(names: list[str]) -> int:
        return sum(names[month - 1].startswith(_bare(word)) for month, word in seen.items())

    names = max(_LANGUAGES, key=matches)
    shortened = [word for month, word in seen.items() if _bare(word) != names[month - 1]]
    example = (shortened or list(seen.values()))[0]
    if shortened:
        names = [_shortened(name) + ("." if example.endswith(".") else "") for name in names]
    case = str.upper if example.isupper() else str.lower if example.islower() else str.title
    return tuple(seen.get(month, case(name)) for month, name in enumerate(names, 1))


def _shortened(name: str) -> str:
    return name[:_SHORTEST] if name[:_SHORTEST] in _MONTHS else name[: _SHORTEST + 1]


def _bare(word: str) -> str:
    return word.casefold().removesuffix(".")
