"""What the commands print. Results go to standard output, and all else to standard error.

Nothing here passes through rich's markup, so a column called `[red]` stays `[red]`.
"""

import json
import re
import shutil
import sys
import textwrap
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import partial
from pathlib import Path
from typing import Any

from prudent.errors import PrudentWarning
from prudent.notebook import format_cell as format_cell
from prudent.runtime.progress import Advance, watched_by

# Control characters are escaped, or a name in an untrusted file could drive the terminal.
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def print_text(*paragraphs: str) -> None:
    _print(paragraphs, sys.stdout)


def note(*paragraphs: str) -> None:
    _print(paragraphs, sys.stderr)


def print_json(summary: dict[str, Any]) -> None:
    from prudent.evaluation.verdict.result import plain

    print(json.dumps(plain(summary), indent=2, allow_nan=False, default=str))


def print_lines(lines: Iterable[str]) -> None:
    """Indented lines, never wrapped."""
    _print([f"  {line}".rstrip() for line in lines], sys.stdout, wrap=False)


def print_table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Aligned columns: numbers to the right, and text to the left."""
    from rich.cells import cell_len

    def aligned(name: str, *values: Any) -> list[str]:
        cells, is_text = [name, *map(format_cell, values)], any(isinstance(v, str) for v in values)
        width, pad = max(map(cell_len, cells)), str.ljust if is_text else str.rjust
        return [pad(cell, width + len(cell) - cell_len(cell)) for cell in cells]

    print_lines(map("  ".join, zip(*map(aligned, header, *rows), strict=True)))


def print_records(rows: Sequence[dict[str, Any]]) -> None:
    print_table([name.replace("_", " ") for name in rows[0]], (list(row.values()) for row in rows))


@contextmanager
def reporting() -> Iterator[None]:
    """Shows each of prudent's warnings once, as a plain line, and progress on a terminal."""
    shown: set[str] = set()
    watcher = partial(_progress_bar, _display()) if sys.stderr.isatty() else None

    def show(message: Warning | str, category: type[Warning], *location: Any) -> None:
        if not issubclass(category, PrudentWarning):
            default_show(message, category, *location)
        elif str(message) not in shown:
            shown.add(str(message))
            note(f"Warning: {message}")

    with warnings.catch_warnings(), watched_by(watcher):
        warnings.simplefilter("always", PrudentWarning)
        default_show, warnings.showwarning = warnings.showwarning, show  # type: ignore[assignment]
        yield


def hiding_progress(output: Path | str | None) -> AbstractContextManager[None]:
    """Hides progress while rows go to the terminal, where a bar would be drawn over them."""
    from prudent.tables.terminal import on_screen

    return watched_by(None) if on_screen(output) else nullcontext()


@contextmanager
def _progress_bar(display: Any, label: str, total: int | None) -> Iterator[Advance]:
    """Nested tasks share one display, which is cleared when the last of them ends."""
    display.start()
    task = display.add_task(label, total=total)
    try:
        yield partial(display.advance, task)
    finally:
        display.remove_task(task)
        if not display.tasks:
            display.stop()


def _display() -> Any:
    from rich import progress
    from rich.console import Console

    return progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(text_format_no_percentage="{task.completed:,.0f}"),
        progress.TimeElapsedColumn(),
        console=Console(file=sys.stderr, markup=False, emoji=False, highlight=False),
        transient=True,
        redirect_stdout=False,
    )


def _print(paragraphs: Sequence[str], stream: Any, *, wrap: bool = True) -> None:
    text = _CONTROL.sub(lambda match: repr(match[0])[1:-1], "".join(f"{p}\n" for p in paragraphs))
    if wrap and stream.isatty():
        width = min(shutil.get_terminal_size().columns, 100)
        wrapper = textwrap.TextWrapper(
            width, subsequent_indent="  ", break_long_words=False, break_on_hyphens=False
        )
        text = "\n".join(map(wrapper.fill, text.split("\n")))
    encoding = stream.encoding or "utf-8"
    stream.write(text.encode(encoding, "backslashreplace").decode(encoding))
    stream.flush()
