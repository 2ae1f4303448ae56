"""Replaces the names of rare levels by their hashes in a model that is being saved."""

from typing import Any

from prudent.storage.migrations import objects
from prudent.tables.labels import concealed_labels


def conceal_rare_levels(root: Any) -> None:
    """In place: in each schema, in the background and in the names of indicators."""
    hidden: dict[str, dict[str, str]] = {}
    for node in objects(root):
        if node["kind"] == "Encoder" and node["state"]["rare"]:
            columns = node["state"]["schema"]["state"]["columns"]["tuple"]
            levels = {each["state"]["name"]: each["state"]["levels"]["tuple"] for each in columns}
            for name, places in node["state"]["rare"]["dict"]:
                hidden.setdefault(name, {}).update(concealed_labels(levels[name], places))
    if not hidden:
        return
    indicators = {
        f"{name} = {level}": f"{name} = {token}"
        for name, tokens in hidden.items()
        for level, token in tokens.items()
    }
    for node in objects(root):
        match node["kind"], node["state"]:
            case "Column", {"name": name, "levels": {"tuple": levels}} if name in hidden:
                _replace(levels, hidden[name])
            case "Background", {"cells": {"dict": columns}}:
                for name, cells in columns:
                    _replace(cells.get("labels", []), hidden.get(name, {}))
            case _, {"names": {"tuple": names}}:
                _replace(names, indicators)


def _replace(texts: list[Any], tokens: dict[str, str]) -> None:
    texts[:] = [tokens.get(text, text) for text in texts]
