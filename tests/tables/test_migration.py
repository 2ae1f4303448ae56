import pandas as pd
import pytest

from prudent import PrudentWarning, read_table
from prudent.storage.migrations.format_1 import decode_levels
from prudent.storage.migrations.format_2 import keep_durations_in_seconds
from prudent.tables import Column, Schema


@pytest.mark.parametrize(
    ("stored", "lifted"),
    [
        (["b'Paris'", str("Köln".encode()), str(b"L'Aquila")], ["Paris", "Köln", "L'Aquila"]),
        (["b'Paris'", "Rome"], ["b'Paris'", "Rome"]),
        (["b'a b'", "b'a  b'"], ["b'a b'", "b'a  b'"]),
    ],
)
def test_levels_that_were_stored_as_bytes_become_their_text(stored, lifted):
    node = {"kind": "Column", "state": {"levels": {"tuple": stored}}}
    decode_levels(node)
    assert node["state"]["levels"]["tuple"] == lifted


def test_durations_are_days_but_for_a_model_that_learnt_them_as_seconds(tmp_path):
    frame = pd.DataFrame({"wait": pd.to_timedelta(["36h", "3D"])})
    frame.to_parquet(tmp_path / "waits.parquet")
    with pytest.warns(PrudentWarning, match="read as days"):
        assert read_table(tmp_path / "waits.parquet")["wait"].tolist() == [1.5, 3]
    assert Schema.learn(frame).arrays(frame)["wait"].tolist() == [1.5, 3]
    node = {"kind": "Column", "state": {"name": "wait", "kind": "number"}}
    keep_durations_in_seconds(node)
    earlier = Schema((Column(**node["state"]),))
    assert earlier.arrays(frame)["wait"].tolist() == [129_600, 259_200]
    assert read_table(tmp_path / "waits.parquet", earlier)["wait"].tolist() == [129_600, 259_200]
