"""MkDocs hooks, so that the same pages serve a git host and the site."""

import inspect
import posixpath
import re
import runpy
from pathlib import Path

from mkdocs.plugins import event_priority
from mkdocs.structure.files import File, InclusionLevel

import prudent

ROOT = Path(__file__).parents[2]
SHOWN = runpy.run_path(str(ROOT / "tests/interface/surface.py"))["shown_words"](ROOT)
PACKAGE = re.compile(r"^::: prudent\.(\w+)$", re.MULTILINE)
LINK = re.compile(r'(?:(?<=\]\()|(?<=src="))(?![a-z]+:)[\w./-]+(?=[)#" ])')
# A README is the index of its folder.
OUTSIDE_PAGES = {
    "README.md": "index.md",
    "CHANGELOG.md": "changelog.md",
    "examples/README.md": "examples/index.md",
}


# Before mkdocstrings reads its options.
@event_priority(100)
def on_config(config):
    """Keep the API reference to the names that the manual shows, as only those are public."""
    public = "|".join(sorted(word for word in SHOWN if not word.startswith("_")))
    options = config.plugins["mkdocstrings"].config["handlers"]["python"]["options"]
    options["filters"] = [f"^({public})$"]


def on_files(files, config):
    """Add the pages outside docs/, and the files there that any page links to."""
    outside = set(OUTSIDE_PAGES)
    for page in [*(ROOT / name for name in OUTSIDE_PAGES), *ROOT.glob("docs/*.md")]:
        for link in LINK.findall(page.read_text(encoding="utf-8")):
            target = _resolved(link, page)
            if (ROOT / target).is_file() and not target.startswith("docs/"):
                outside.add(target)
    for name in sorted(outside):
        source, included = str(ROOT / name), InclusionLevel.INCLUDED
        files.append(
            File.generated(config, _on_site(name), abs_src_path=source, inclusion=included)
        )


def on_page_markdown(markdown, page, **_):
    """Point each link at where its target lies on the site, and list each package's names."""
    folder = posixpath.dirname(page.file.src_uri) or "."

    def moved(link):
        target = _resolved(link[0], Path(page.file.abs_src_path))
        return posixpath.relpath(_on_site(target), folder)

    return PACKAGE.sub(_with_members, LINK.sub(moved, markdown))


def _with_members(directive):
    """List a package's names one by one, as a lazy package has no `__all__` until it is run."""
    package = getattr(prudent, directive[1])
    if not inspect.ismodule(package) or not hasattr(package, "__all__"):
        return directive[0]
    names = [name for name in package.__all__ if name in SHOWN and name not in prudent.__all__]
    entries = [f"{directive[0]}\n    options: {{members: false}}"]
    entries += [f"{directive[0]}.{name}\n    options: {{heading_level: 3}}" for name in names]
    return "\n\n".join(entries)


def _resolved(link, page):
    return posixpath.normpath(posixpath.join(page.parent.relative_to(ROOT).as_posix(), link))


def _on_site(name):
    return OUTSIDE_PAGES.get(name, name.removeprefix("docs/"))
