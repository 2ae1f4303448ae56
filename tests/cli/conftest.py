import contextlib
import io
import json
import sys
from dataclasses import dataclass
from unittest import mock

import pandas as pd
import pytest

from prudent.cli import main


@dataclass
class Result:
    code: int
    out: str
    err: str

    def table(self, **options):
        return pd.read_csv(io.StringIO(self.out), **options)

    def json(self):
        return json.loads(self.out)


class Terminal(io.TextIOWrapper):
    def isatty(self):
        return True


@pytest.fixture(scope="session")
def run():
    """Runs a command in this process, and checks its exit code."""

    def call(*arguments, code=0, piped=b"", terminal=False):
        out, err = (
            (Terminal if terminal else io.TextIOWrapper)(io.BytesIO(), "utf-8") for _ in "oe"
        )
        with (
            contextlib.redirect_stdout(out),
            contextlib.redirect_stderr(err),
            mock.patch.object(sys, "stdin", io.TextIOWrapper(io.BytesIO(piped))),
        ):
            ended = main([str(argument) for argument in arguments])
        result = Result(ended, *(stream.detach().getvalue().decode() for stream in (out, err)))
        assert result.code == code, result.err
        return result

    return call


@pytest.fixture(scope="session")
def fitted(run, examples, tmp_path_factory):
    """A quick model of an example's table, with its costs, and what `fit` printed."""
    folder, made = tmp_path_factory.mktemp("models"), {}
    targets = {"credit": "Status", "bikes": "bikers", "iris": "Species"}

    def fit(name):
        if name not in made:
            path = folder / f"{name}.prudent"
            given = examples / f"{name}.csv", "--costs", examples / f"{name}.toml", "-o", path
            made[name] = path, run("fit", *given, "--target", targets[name], "--model", "linear")
        return made[name]

    return fit


@pytest.fixture
def credit(fitted):
    return fitted("credit")[0]


@pytest.fixture
def bikes(fitted):
    return fitted("bikes")[0]


@pytest.fixture
def write(tmp_path, monkeypatch):
    """Writes text or a frame in a scratch folder, which is the current one."""
    monkeypatch.chdir(tmp_path)

    def put(name, content):
        text = content if isinstance(content, str) else content.to_csv(index=False)
        (tmp_path / name).write_text(text, encoding="utf-8")
        return name

    return put
