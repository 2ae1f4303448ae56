"""The manual's code and the example scripts run, and the manual's links lead somewhere."""

import re
import runpy
import shutil
from pathlib import Path
from xml.etree import ElementTree

import pytest

import prudent

ROOT = Path(__file__).parents[1]
REFRESH = runpy.run_path(str(ROOT / "docs" / "tools" / "refresh.py"))
PAGES = REFRESH["PAGES"]


def has_code(page):
    return re.search(r"^```(python|console)$", page.read_text(encoding="utf-8"), re.MULTILINE)


@pytest.fixture
def scratch(examples, tmp_path, monkeypatch):
    shutil.copytree(examples, tmp_path / "examples")
    monkeypatch.chdir(tmp_path)


@pytest.mark.slow
@pytest.mark.usefixtures("scratch")
@pytest.mark.parametrize("page", list(filter(has_code, PAGES)), ids=lambda page: page.name)
def test_a_pages_code_runs_in_order(page):
    for svg in REFRESH["Run"](page).figures.values():
        assert ElementTree.fromstring(svg).findall(".//{*}path")


@pytest.mark.slow
@pytest.mark.usefixtures("scratch")
@pytest.mark.parametrize("script", sorted(ROOT.glob("examples/*.py")), ids=lambda p: p.name)
def test_an_example_runs(script, capsys):
    runpy.run_path(f"examples/{script.name}", run_name="__main__")
    assert capsys.readouterr().out


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    links = re.findall(r'\]\(([\w./-]*)#?([\w-]*)(?: "[^"]*")?\)', page.read_text(encoding="utf-8"))
    for path, anchor in links:
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            slugs = [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]
            assert anchor in slugs, f"{path}#{anchor}"


def test_the_api_reference_has_every_public_name():
    pages = "".join(page.read_text(encoding="utf-8") for page in ROOT.glob("docs/api/*.md"))
    listed = set(re.findall(r"^::: prudent\.(\w+)$", pages, re.MULTILINE))
    assert listed | {"PrudentError", "PrudentWarning"} == set(prudent.__all__)


@pytest.mark.parametrize(
    ("shown", "wanted"),
    [
        ("old", "Read 9 rows.|It costs 2.5.|A new line.|It saves 10.|Done."),
        ("Read 7 rows.|It costs 31.|...", "Read 9 rows.|It costs 2.5.|..."),
        ("...|It costs|It saves 4.|...", "...|It costs 2.5.|A new line.|It saves 10.|..."),
        ("Read|...|It saves|Gone.", "Read 9 rows.|...|It saves 10.|Done."),
    ],
)
def test_an_excerpt_keeps_to_the_same_passages(shown, wanted):
    printed = ["Read 9 rows.", "It costs 2.5.", "A new line.", "It saves 10.", "Done."]
    assert REFRESH["excerpt"](shown.split("|"), printed) == wanted.split("|")
