"""Model files: mathematical state in one zip, with nothing in it to execute."""

from prudent.storage.files import load, save

__all__ = ["load", "save"]
