"""How the program behaves in a shell, whatever the command."""

import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from prudent.cli import options
from prudent.cli.app import COMMANDS
from prudent.tables import Reading
from prudent.tables.terminal import for_reading
from prudent.tables.writing import Appender
from prudent.training import fitting

PROGRAM = [sys.executable, "-m", "prudent"]
MANUAL = Path(__file__).parents[2] / "docs" / "commands.md"


def test_help_loads_nothing_heavy():
    command = [sys.executable, "-X", "importtime", *PROGRAM[1:], "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert all(command.__name__ in done.stdout for command in COMMANDS)
    assert not re.search(r"\| +(numpy|pandas|sklearn)$", done.stderr, re.MULTILINE)


@pytest.mark.parametrize("command", [command.__name__ for command in COMMANDS])
def test_the_manual_names_every_option(command, run):
    flags = set(re.findall(r"--[a-z][a-z-]+", run(command, "--help").out)) - {"--output"}
    assert flags
    assert flags <= set(re.findall(r"--[a-z][a-z-]+", MANUAL.read_text(encoding="utf-8")))


def test_every_way_of_reading_has_a_flag():
    assert vars(options.Reading()) == vars(Reading())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("fitt", 'Did you mean "fit"'),
        ("fit t.csv -o m", "Give a value for --target"),
        ("show m --jsn", "Did you mean --json"),
        ("show", "Give a value for MODEL"),
        ("explore t.csv --ignore a b", "'b' is one argument too many"),
        ("show ~$lock", "Cannot read the model"),
        ("fit t.csv --target y -o -", "such as model.prudent"),
    ],
)
def test_bad_arguments(arguments, message, run):
    assert message in run(*arguments.split(), code=2).err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("fit t.csv --target Status -o t.csv", "also an input"),
        ("fit t.csv --target Status -o link", "also an input"),
        ("fit t.csv --target Status --costs c -o c", "also an input"),
        ("fit t.csv --target Status -o new --report ./new", "Two outputs"),
        ("fit t.csv --target Status -o absent/m", "no folder"),
        ("fit t.csv --target Status -o new --report .", "is a folder"),
        ("fit t.csv --target Status -o other.csv", "such as model.prudent"),
        ("decide m t.csv -o m", "also an input"),
        ("decide --probabilities t.csv --costs c -o c", "also an input"),
        ("predict m t.csv --conformal c -o c", "also an input"),
        ("evaluate m t.csv --report m", "also an input"),
        ("curve t.csv --x Age --y Time --report link", "also an input"),
        ("explore t.csv -o out.docx", "Cannot tell what format"),
    ],
)
def test_outputs_are_checked_before_anything_is_read(arguments, message, run, write):
    names = [write(name, "unreadable") for name in ("t.csv", "m", "c", "other.csv")]
    Path("link").symlink_to("t.csv")
    assert message in run(*arguments.split(), code=2).err
    assert {file.name: file.read_text() for file in Path().iterdir()} == dict.fromkeys(
        [*names, "link"], "unreadable"
    )


def test_names_are_never_markup_or_terminal_codes(run, write):
    x = np.arange(40) % 7
    table = pd.DataFrame({"[/red]:smile:": x, "y": np.where(x > 3, "\x1b[2Jhigh", "[b]")})
    table.to_parquet("t.parquet")
    fitted = run("fit", "t.parquet", "--target", "y", "--model", "linear", "-o", "m", terminal=True)
    shown = run("show", "m").out
    assert "[b]" in fitted.out
    assert "[/red]:smile:" in shown
    assert "\x1b" not in shown + fitted.out
    assert "'[/x]'" in run("fit", "t.parquet", "--target", "[/x]", "-o", "m", code=2).err


def test_progress_shows_on_a_terminal_but_never_over_rows(
    run, credit, examples, write, monkeypatch
):
    monkeypatch.setenv("TERM", "xterm")
    given = "predict", credit, examples / "credit-new.csv"
    assert "Predicting" in run(*given, "-o", "out.csv", terminal=True).err
    assert "Predicting" not in run(*given, "-o", "out.csv").err
    assert "Predicting" not in run(*given, terminal=True).err


def test_results_are_short_on_a_terminal_and_whole_in_a_pipe(run, credit, examples, write):
    rows = pd.read_csv(examples / "credit-new.csv", nrows=30).assign(ref="0.12345678901234567")
    given = "decide", credit, write("rows.csv", rows)
    shown, piped = (run(*given, terminal=each).table(dtype=str) for each in (True, False))
    run(*given, "-o", "out.csv", terminal=True)
    assert pd.read_csv("out.csv", dtype=str).equals(piped)
    assert shown[[*rows, "action"]].equals(piped[[*rows, "action"]])
    assert set(shown["ref"]) == {"0.12345678901234567"}
    assert shown["p_bad"].str.len().max() <= 8 < piped["p_bad"].str.len().min()
    assert np.allclose(shown["p_bad"].astype(float), piped["p_bad"].astype(float), rtol=5e-4)


def test_rounding_for_a_terminal_keeps_what_matters():
    given = [123456.789, 1234.25, 1 / 3, 0.9999912, 1.23456e-9, -2 / 3, np.inf, np.nan, 0.0]
    wanted = [123457, 1234.25, 0.3333, 0.999991, 1.235e-9, -0.6667, np.inf, np.nan, 0.0]
    np.testing.assert_array_equal(for_reading(pd.DataFrame({"x": given}))["x"], wanted)


@pytest.fixture
def interruptible():
    """A shell's background job starts with Ctrl-C ignored, and under nohup a hang-up too."""
    earlier = signal.signal(signal.SIGINT, signal.default_int_handler)
    hang_up = signal.signal(signal.SIGHUP, signal.SIG_DFL)
    yield
    signal.signal(signal.SIGHUP, hang_up)
    signal.signal(signal.SIGINT, earlier)


@pytest.mark.usefixtures("interruptible")
@pytest.mark.parametrize(
    ("number", "code"), [(signal.SIGINT, 130), (signal.SIGTERM, 143), (signal.SIGHUP, 129)]
)
def test_a_signal_ends_quietly_and_leaves_the_earlier_file(
    number, code, run, credit, examples, write, monkeypatch
):
    monkeypatch.setattr(Appender, "write", lambda *_: signal.raise_signal(number))
    output = write("out.csv", "earlier")
    assert run("decide", credit, examples / "credit-new.csv", "-o", output, code=code).err == ""
    assert [file.read_text() for file in Path().iterdir()] == ["earlier"]


@pytest.mark.usefixtures("interruptible")
def test_a_hang_up_under_nohup_is_ignored(run, credit, examples, write, monkeypatch):
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    monkeypatch.setattr(Appender, "write", lambda *_: signal.raise_signal(signal.SIGHUP))
    assert "Wrote 454 rows" in run("decide", credit, examples / "credit-new.csv", "-o", "o.csv").err


def test_running_out_of_memory_is_one_line(run, examples, write, monkeypatch):
    monkeypatch.setattr(fitting, "train", lambda *_, **__: bytearray(2**60))
    result = run("fit", examples / "iris.csv", "--target", "Species", "-o", "m", code=2)
    assert result.err.startswith("Error: The memory ran out")


@pytest.mark.slow
def test_a_closed_pipe_ends_quietly(credit, examples):
    reader, writer = os.pipe()
    os.close(reader)
    command = [*PROGRAM, "decide", credit, examples / "credit-new.csv"]
    done = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE, check=False)
    os.close(writer)
    assert (done.returncode, done.stderr) == (141, b"")


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
@pytest.mark.slow
def test_a_full_disk_is_one_line(credit):
    with Path("/dev/full").open("w") as full:
        done = subprocess.run(
            [*PROGRAM, "show", credit], stdout=full, stderr=subprocess.PIPE, text=True, check=False
        )
    assert done.returncode == 2
    assert re.fullmatch(r"Error: .*No space left on device.*\n", done.stderr)
