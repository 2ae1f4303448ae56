import pytest

from prudent.storage.migrations.tables import decode_levels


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
