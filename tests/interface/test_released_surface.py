"""A program written against a release keeps working."""

import runpy
from pathlib import Path

import pytest

SURFACE = runpy.run_path(str(Path(__file__).with_name("surface.py")))
RELEASES = sorted(SURFACE["RELEASED"].glob("*.txt"))


@pytest.mark.parametrize(
    ("part", "starts"),
    [
        ("python_surface", ("prudent.",)),
        pytest.param(
            "result_surface",
            ("summary_", "held_out_", "evaluate()", "fit_curve()", "explore()"),
            marks=pytest.mark.slow,
        ),
        pytest.param("shell_surface", ("$",), marks=pytest.mark.slow),
    ],
)
def test_all_that_was_released_is_still_there(part, starts):
    lines = [line for path in RELEASES for line in path.read_text("utf-8").splitlines()]
    released = [line for line in lines if line.startswith(starts)]
    assert released
    assert SURFACE["broken"](released, SURFACE[part]()) == []


@pytest.mark.parametrize(
    ("now", "holds"),
    [
        ("f(a, b=1, *, c=2, d=3)", True),
        ("f(a, b=1, e=0, *, c=2)", True),
        ("f(a, e=0, b=1, *, c=2)", False),
        ("f(a, b=2, *, c=2)", False),
        ("f(a, b=1, *, c=2, d)", False),
        ("f(a, *, b=1, c=2)", False),
        ("f(a, b=1)", False),
        ("g(a, b=1, *, c=2)", False),
    ],
)
def test_only_new_optional_arguments_keep_a_call_working(now, holds):
    assert (not SURFACE["broken"](["f(a, b=1, *, c=2)"], [now])) == holds


def test_only_what_the_manual_shows_is_promised():
    facts = ["p.f(a, b=1, c=2, d=3, *, e=4)", "p.f", "p.g", "p.f.h(a)"]
    assert list(SURFACE["promised"](facts, {"p", "f", "c"})) == ["p.f(a, b=1, c=2)", "p.f"]
