import json
import zipfile
from dataclasses import fields
from importlib.metadata import version
from pathlib import Path

import pytest

import prudent
from prudent.storage.migrations import FORMAT
from prudent.storage.names import STORED, stored_class, stored_name

RELEASED = Path(__file__).with_name("released")


@pytest.mark.parametrize("name", STORED)
def test_a_stored_name_leads_to_one_class_and_back(name):
    kind = stored_class(name)
    assert stored_name(kind) == name
    if renamed := STORED[name].renamed:
        assert set(renamed.values()) <= {field.name for field in fields(kind)}


def test_a_migrated_file_is_saved_in_the_present_format_under_its_stored_names(tmp_path):
    prudent.save(prudent.load(RELEASED / "0.1.0" / "Regressor.prudent"), tmp_path / "model")
    with zipfile.ZipFile(tmp_path / "model") as archive:
        manifest = json.loads(archive.read("model.json"))
    assert (manifest["format"], manifest["prudent"]) == (FORMAT, version("prudent"))
    assert prudent.__version__ == version("prudent")
    calibration = manifest["model"]["state"]["reduction_"]["state"]["blend"]["state"]["calibration"]
    assert calibration["kind"] == "QuantileCalibration"
    assert calibration["state"]["form"]["kind"] == "Form"
    assert "pull" in calibration["state"]["form"]["state"]
