"""How a user states a related table."""

import datetime
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, TypeAlias

from prudent.errors import PrudentError
from prudent.numerics.arrays import Table
from prudent.related.durations import duration
from prudent.tables import Reading

_EXAMPLE = "such as orders=shop.sqlite#orders,on=customer,time=date"
_LINKING = ("time", "delay", "via", "zone")
_READING = ("sheet", "decimal", "date_format", "skip", "encoding", "separator", "query")


@dataclass(frozen=True)
class Related:
    """A table that says more about the cases: a parent to join, or children to summarise.

    A fitted model remembers all but the source, so later only the source is needed.

    Parameters
    ----------
    source : path, database address, Source or frame
    on : str, list of str, or mapping
        The key that it shares with the cases. A mapping goes from their name for it to this
        table's.
    time : str, optional
        Its column of dates. A row counts only for cases that come strictly later.
    delay : str or timedelta, optional
        How long after its time a row became known, such as "2h" or "3d".
    via : str, optional
        The name of another related table, if the key is shared with that one.
    zone : str, optional
        The zone, such as "Europe/Berlin", of all the times that name none. It is needed if
        some tables' times have a zone, as Unix times do, and others' have not.
    reading : Reading, optional
        Settles what its file leaves ambiguous. A model does not remember this.
    """

    source: Table = field(repr=False)
    on: str | Sequence[str] | Mapping[str, str] | None = None
    _: KW_ONLY
    time: str | None = None
    delay: str | datetime.timedelta | None = None
    via: str | None = None
    zone: str | None = None
    reading: Reading | None = None

    def __post_init__(self) -> None:
        if self.delay is not None:
            duration(self.delay, "delay")

    @property
    def keys(self) -> dict[str, str]:
        """From each key's name among the cases to its name in this table."""
        if isinstance(self.on, Mapping):
            return dict(self.on)
        names = [self.on] if isinstance(self.on, str) else self.on or []
        return {name: name for name in names}


Sources: TypeAlias = Mapping[str, Related | Table]
"""Related tables by name. A bare source stands for `Related(source)`."""


def as_related(given: Sources | None) -> dict[str, Related]:
    if not isinstance(given, Mapping | None):
        raise PrudentError('related maps a name to each table, as in {"orders": Related(...)}.')
    return {
        str(name): table if isinstance(table, Related) else Related(table)
        for name, table in (given or {}).items()
    }


def parse_related(statements: Iterable[str] | None) -> dict[str, Related]:
    """Reads each NAME=SOURCE,on=COL[:COL][,OPTION=VALUE…]. `on` and `category` may be repeated."""
    tables: dict[str, Related] = {}
    for statement in statements or ():
        # No message repeats the source, in case it holds a password.
        head, *parts = re.split(r",\s*([\w-]+)=", statement)
        name, _, source = head.partition("=")
        if not source or not name.strip() or ":" in name:
            raise PrudentError(f"--related takes a name, a table and its key, {_EXAMPLE}.")
        if name in tables:
            raise PrudentError(f"--related names {name!r} twice. Give each table its own name.")
        keys, categories = {}, []
        options: dict[str, Any] = {}
        for written, value in zip(parts[::2], parts[1::2], strict=True):
            option = written.replace("-", "_")
            if option == "on":
                ours, _, theirs = value.partition(":")
                keys[ours] = theirs or ours
            elif option == "category":
                categories.append(value)
            elif option == "skip" and not value.isdecimal():
                raise PrudentError(f"--related {name} takes a number of lines after skip=.")
            elif option in (*_LINKING, *_READING) and option not in options:
                options[option] = int(value) if option == "skip" else value
            else:
                raise PrudentError(
                    f"--related {name} cannot take {written}= here. It takes on=, one each of "
                    f"time=, delay=, via= and zone=, and the options for reading, {_EXAMPLE}."
                )
        reading = {option: options.pop(option) for option in _READING if option in options}
        stated = Reading(**reading, category=categories) if reading or categories else None
        tables[name] = Related(source, keys, **options, reading=stated)
    return tables
