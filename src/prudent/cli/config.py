"""`--config FILE`: any command's options, from a TOML file."""

import tomllib
from pathlib import Path

from cyclopts.config import Dict

from prudent.errors import PrudentError

HELP = "--config FILE reads options from a TOML file. Those on the command line win."
_FLAG = "--config"


def split_config(tokens: list[str], commands: set[str]) -> tuple[list[str], Dict | None]:
    """The arguments without `--config FILE`, and the options in that file."""
    place = next((at for at, word in enumerate(tokens) if word.partition("=")[0] == _FLAG), None)
    if place is None:
        return tokens, None
    rest = tokens[:place] + tokens[place + 1 :]
    name = tokens[place].partition("=")[2] or (rest.pop(place) if rest[place:] else "")
    if not name:
        raise PrudentError(f"Give a file after {_FLAG}.")
    try:
        stated = tomllib.loads(Path(name).expanduser().read_text("utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise PrudentError(f"{name} is not valid TOML: {error}.") from None
    sections = {key: value for key, value in stated.items() if isinstance(value, dict)}
    if unknown := sections.keys() - commands:
        raise PrudentError(f"{name} has a section [{min(unknown)}], but there is no such command.")
    command = rest[0] if rest else ""
    options = {key: stated[key] for key in stated.keys() - sections} | sections.get(command, {})
    # As text, a value is read just as it is on the command line.
    flags = {key.replace("_", "-"): _as_text(value) for key, value in options.items()}
    return rest, Dict({command: flags}, source=name)


def _as_text(value: object) -> object:
    if isinstance(value, list):
        return [str(each) for each in value]
    return value if isinstance(value, bool) else str(value)
