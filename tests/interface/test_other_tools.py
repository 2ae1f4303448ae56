"""The page on other tools works, in the parts that the manual's own test does not run."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

pytestmark = pytest.mark.slow

PAGE = (Path(__file__).parents[2] / "docs" / "other-tools.md").read_text(encoding="utf-8")
BLOCKS = dict(re.findall(r"^```(\w+)\n(.*?)^```", PAGE, re.MULTILINE | re.DOTALL))


@pytest.fixture
def names(examples, tmp_path, monkeypatch):
    shutil.copytree(examples, tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    found = {"__name__": "page"}
    exec(BLOCKS["python"], found)
    return found


@pytest.mark.filterwarnings("ignore")
def test_mlflow_gives_the_policy_s_decisions(names, tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    monkeypatch.setenv("MLFLOW_ALLOW_FILE_STORE", "true")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", (tmp_path / "runs").as_uri())
    pytest.importorskip("mlflow")
    exec(BLOCKS["py"], names)
    assert list(names["served"]["action"]) == list(names["decided"]["action"])


@pytest.mark.skipif(not shutil.which("sh"), reason="needs a POSIX shell")
def test_the_cron_script_is_silent_and_writes_the_decisions(names):
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    script = ["sh", "-c", BLOCKS["sh"]]
    done = subprocess.run(script, env=os.environ | {"PATH": path}, capture_output=True, check=False)
    assert (done.returncode, done.stdout, done.stderr) == (0, b"", b"")
    written = names["prudent"].read_table("decisions.xlsx")
    assert (written["action"] == pd.Series(names["decided"]["action"])).mean() > 0.98
