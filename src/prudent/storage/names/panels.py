"""The stored names of how an export was read."""

from prudent.storage.names.stored import Stored

STORED: dict[str, Stored] = {}
