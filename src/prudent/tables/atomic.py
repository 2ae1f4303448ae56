"""Atomic writes: an output file is complete or absent."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from prudent.errors import PrudentError


def as_path(path: str | os.PathLike[str], role: str = "The output") -> Path:
    """The path with ~ expanded. `role` names the argument, should it be no path."""
    if not isinstance(path, str | os.PathLike):
        table = " Models and policies take a frame directly." if hasattr(path, "columns") else ""
        raise PrudentError(
            f"{role} should be the path of a file, not {type(path).__name__}. Give it as text or "
            f"a Path.{table}"
        )
    return Path(os.path.expanduser(path))  # noqa: PTH111  (Path's own fails on ~$book.xlsx)


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a temporary path that takes the place of `path` once the block has succeeded.

    Whatever goes wrong, an earlier file at `path` stays whole.
    """
    given = as_path(path)
    check_writable(given)
    # Renaming over a device or a pipe, such as /dev/null, would destroy it.
    if given.exists() and not given.is_file():
        yield given
        return
    target = given.resolve()
    temporary = target.with_name(f".{target.name[:100]}.{secrets.token_hex(4)}.part")
    try:
        temporary.touch(exist_ok=False)
        if target.exists():
            shutil.copymode(target, temporary)
        yield temporary
        with temporary.open("rb+") as written:
            os.fsync(written.fileno())
        temporary.replace(target)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise PrudentError(
            f"Cannot write {given}: {error.strerror or error}. Any earlier file is unchanged."
        ) from error
    finally:
        temporary.unlink(missing_ok=True)


def check_writable(path: Path) -> None:
    if path.is_dir():
        raise PrudentError(f"Cannot write {path}: it is a folder. Name a file.")
    if not path.parent.is_dir():
        raise PrudentError(f"Cannot write {path}: there is no folder {path.parent}. Make it.")


def refuse_overwriting(output: str | os.PathLike[str], *inputs: str | os.PathLike[str]) -> None:
    """Raise if `output` is one of `inputs` under any name, or a table in a folder that is one."""
    written = as_path(output)
    # The table shop.sqlite#orders is in the file shop.sqlite.
    files = [as_path(os.fspath(place).rpartition("#")[0]) for place in inputs if "#" in str(place)]
    for source in [*map(as_path, inputs), *filter(Path.is_file, files)]:
        if source.is_dir() and written.suffix.lower() == ".parquet":
            if source.resolve() in written.resolve().parents:
                raise PrudentError(
                    f"The output {written} would join the input folder {source}. "
                    "Write it somewhere else."
                )
        elif source.is_file() and written.is_file() and written.samefile(source):
            raise PrudentError(f"The output {written} is also an input. Choose another name.")
