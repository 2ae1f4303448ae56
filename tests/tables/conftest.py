import pytest

from prudent import read_table


@pytest.fixture
def saved(tmp_path):
    """Saves text as a file and gives its path."""

    def save(text, name="table.csv", encoding="utf-8"):
        path = tmp_path / name
        path.write_bytes(text.encode(encoding))
        return path

    return save


@pytest.fixture
def read(saved):
    """Reads text as a file, giving each column as a list with None for a gap."""

    def columns(text, schema=None, **options):
        frame = read_table(saved(text), schema, **options)
        return frame.astype(object).where(frame.notna(), None).to_dict("list")

    return columns
