"""`prudent.fit` does what the command does."""

import inspect
import json
from dataclasses import fields

import numpy as np
import pandas as pd
import pytest

import prudent
from prudent.cli import fit as command
from prudent.cli import main, options
from prudent.estimators.provenance import fingerprint
from prudent.training.options import Options


def test_every_flag_is_an_option():
    flags = {*inspect.signature(command.fit).parameters, *(f.name for f in fields(options.Reading))}
    printing = {"data", "target", "costs", "reading", "json", "verbose"}
    assert flags - printing == {field.name for field in fields(Options)}


def test_a_mistyped_option_is_named():
    with pytest.raises(prudent.PrudentError, match=r"no option 'models'. Did you mean 'model'"):
        prudent.fit("absent.csv", "y", models=["linear"])


@pytest.mark.slow
def test_a_file_a_frame_and_the_command_give_one_verdict(examples, tmp_path, capsys):
    data, costs = examples / "iris.csv", examples / "iris.toml"
    flags = ["--target", "Species", "--costs", costs, "--model", "linear", "--json"]
    assert main(list(map(str, ["fit", data, *flags, "-o", tmp_path / "m"]))) == 0
    printed = json.loads(capsys.readouterr().out)
    for source in data, prudent.read_table(data):
        policy = prudent.fit(source, "species", str(costs), model="linear")
        assert policy.verdict_.to_dict()["costs"] == printed["costs"]
    saved = prudent.load(tmp_path / "m")
    assert saved.record().provenance == policy.record().provenance
    assert saved.record().provenance.options == {"target": "Species", "model": ["linear"]}
    assert not hasattr(saved, "verdict_")


def test_a_fingerprint_follows_the_cells_and_not_their_order():
    rows = pd.DataFrame({"a": np.arange(5.0), "b": list("vwxyz")})
    assert fingerprint(rows) == fingerprint(rows.iloc[::-1, ::-1])
    assert fingerprint(rows) != fingerprint(rows.assign(b=list("wvxyz")))
