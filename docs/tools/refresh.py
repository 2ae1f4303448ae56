"""Run the manual's code, and rewrite the output and the figures that its pages show.

    python docs/tools/refresh.py [PAGE...]

Each page runs from the top, in a temporary folder that holds a copy of `examples/`.
docs/writing.md says how a page asks for output, for rows of a file, or for a figure.
"""

import contextlib
import difflib
import html
import io
import re
import runpy
import shlex
import shutil
import sys
import tempfile
from pathlib import Path

import pandas as pd

from prudent import cli
from prudent.report.canvas import as_svg

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "examples" / "README.md", *sorted(ROOT.glob("docs/*.md"))]
OMITTED = "..."
PART = re.compile(
    r'^```(?P<language>\w*)(?: title="(?P<title>[^"]*)")?\n(?P<body>.*?)^```$'
    r"|^<!-- \$ (?P<hidden>[^\n]*) -->$"
    r'|^!\[[^\]]*\]\((?P<figure>[\w./-]+\.svg)(?: "(?P<panel>[^"]*)")?\)$',
    re.MULTILINE | re.DOTALL,
)


class Run:
    """One run of a page. `text` is the page with today's output, and `figures` its SVG by path."""

    def __init__(self, page: Path):
        self.page, self.names, self.figures, self.printed = page, {}, {}, []
        self.text = PART.sub(self._part, page.read_text(encoding="utf-8"))

    def _part(self, part: re.Match) -> str:
        body = part["body"]
        if part["hidden"]:
            self.printed = run_command(part["hidden"])
        elif part["figure"]:
            path = self.page.parent / part["figure"]
            self.figures[path] = draw(path.name, part["panel"])
        elif part["language"] == "python":
            with captured() as self.printed:
                exec(compile(body, self.page.name, "exec"), self.names)
        elif part["language"] == "console":
            body = console(body)
        elif part["title"] == "Output":
            body = joined(excerpt(body.splitlines(), self.printed))
        elif part["language"] == "text" and part["title"]:
            body = first_rows(part["title"], body.splitlines())
        if body is None:
            return part[0]
        fence = part[0].splitlines()[0]
        return f"{fence}\n{body}```"


@contextlib.contextmanager
def captured():
    """A list that gets the lines of both output streams, in the order a terminal shows them."""
    lines, stream = [], io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True)
    with contextlib.redirect_stdout(stream), contextlib.redirect_stderr(stream):
        yield lines
    printed = stream.buffer.getvalue().decode()
    lines.extend(line.rstrip() for line in printed.strip("\n").splitlines())


def run_command(command: str) -> list[str]:
    program, *arguments = shlex.split(command)
    if program != "prudent":
        raise ValueError(f"Only prudent's commands are run. Put this in an `sh` block: {command}")
    with captured() as lines:
        code = cli.main(arguments)
    if code != 0:
        raise RuntimeError(f"`{command}` ended with {code}:\n{joined(lines)}")
    return lines


def console(body: str) -> str:
    lines = []
    for command, shown in re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", body, re.MULTILINE):
        printed = run_command(command)
        lines.append(f"$ {command}")
        if shown:
            lines += excerpt(shown.splitlines(), printed)
    return joined(lines)


def excerpt(shown: list[str], printed: list[str]) -> list[str]:
    """The printed lines, less those that the page left out with a line of three dots."""
    passages = [[]]
    for line in shown:
        if line == OMITTED:
            passages.append([])
        else:
            passages[-1].append(line)
    lines, end = [], 0
    for position, passage in enumerate(passages):
        if not passage or end == len(printed):
            continue
        start = 0 if position == 0 else most_like(passage[0], printed, end)
        if start > end:
            lines.append(OMITTED)
        is_last = position == len(passages) - 1
        end = len(printed) if is_last else most_like(passage[-1], printed, start) + 1
        lines += printed[start:end]
    return lines if end == len(printed) else [*lines, OMITTED]


def most_like(line: str, printed: list[str], start: int) -> int:
    """The position, from `start` on, of the line that opens most nearly as this one does."""

    def likeness(position: int) -> float:
        ours, theirs = (re.sub(r"[\d.,]+", "0", each) for each in (line, printed[position]))
        return difflib.SequenceMatcher(None, ours, theirs[: len(ours)], autojunk=False).ratio()

    return max(range(start, len(printed)), key=likeness)


def first_rows(path: str, shown: list[str]) -> str:
    """As many of a CSV file's rows as are shown, in the columns that the first line names."""
    table = pd.read_csv(path)[re.split(r" {2,}", shown[0].strip())]
    if "action" in table:
        # So that even a few rows show each action.
        table = table.loc[table.groupby("action").cumcount().sort_values(kind="stable").index]
    table = table.head(len(shown) - 1).sort_index()
    columns = []
    for name, values in table.items():
        if pd.api.types.is_numeric_dtype(values):
            cells = [f"{value:.0f}" if abs(value) >= 100 else f"{value:.3g}" for value in values]
            justify = str.rjust
        else:
            cells, justify = list(values.fillna("")), str.ljust
        width = max(map(len, [name, *cells]))
        columns.append([justify(cell, width) for cell in [name, *cells]])
    return joined(["  ".join(row).rstrip() for row in zip(*columns, strict=True)])


def draw(name: str, panel: str | None) -> str:
    """The figure that figures.py draws under this name, or else a panel of the latest report."""
    drawings = runpy.run_path(str(Path(__file__).with_name("figures.py")))["DRAWINGS"]
    if name in drawings:
        return as_svg(drawings[name](), name)
    reports = sorted(Path().glob("*.html"), key=lambda path: path.stat().st_mtime_ns)
    if not reports:
        raise ValueError(f"{name} needs a command with --report earlier on its page.")
    pattern = r'<div role="img" aria-label="([^"]*)">(.*?)</div>'
    found = re.findall(pattern, reports[-1].read_text(encoding="utf-8"), re.DOTALL)
    panels = {html.unescape(title): svg for title, svg in reversed(found)}
    if panel and panel not in panels:
        raise ValueError(f"{reports[-1]} has no figure {panel!r}, only {list(panels)}.")
    return panels[panel] if panel else found[0][1]


def joined(lines: list[str]) -> str:
    return "".join(f"{line}\n" for line in lines)


def refresh(page: Path) -> None:
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        shutil.copytree(ROOT / "examples", "examples")
        run = Run(page)
        runpy.run_path(str(Path(__file__).with_name("screenshots.py")))["take"](page)
    page.write_text(run.text, encoding="utf-8")
    for path, svg in run.figures.items():
        path.write_text(svg, encoding="utf-8")


if __name__ == "__main__":
    failures = 0
    for page in [Path(name).resolve() for name in sys.argv[1:]] or PAGES:
        try:
            refresh(page)
            print(f"Refreshed {page.name}.", flush=True)
        # One broken page should not cost the minutes that the others take.
        except Exception as error:
            failures += 1
            print(f"Left {page.name} as it was. {type(error).__name__}: {error}", flush=True)
    sys.exit(failures > 0)
