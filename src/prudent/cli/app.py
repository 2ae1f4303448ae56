"""Finds the command, runs it, and turns whatever goes wrong into a line and an exit code."""

import atexit
import gc
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from cyclopts import App, CycloptsError, MissingArgumentError, Parameter, UnusedCliTokensError

from prudent import __version__
from prudent.cli import console, curve, decide, evaluate, explore, fit, predict, show
from prudent.errors import PrudentError

MISTAKE = 2
# As a shell reports a process that SIGINT, SIGPIPE or SIGTERM has ended.
INTERRUPTED, PIPE_CLOSED, TERMINATED = 130, 141, 143

COMMANDS: tuple[Callable[..., None], ...] = (
    *(fit.fit, predict.predict, decide.decide, evaluate.evaluate),
    *(show.show, curve.curve, explore.explore),
)

app = App(
    name="prudent",
    help="Predictive distributions for a table, and the actions with the least expected cost.",
    help_epilogue=(
        "For example:\n"
        "  prudent fit past.csv --target Status --costs costs.toml -o model.prudent\n"
        "  prudent decide model.prudent new.csv\n"
        "`prudent COMMAND --help` lists a command's options."
    ),
    version=__version__,
    # Markdown would load a parser and a highlighter just to print the help.
    help_format="plaintext",
    default_parameter=Parameter(negative=(), json_dict=False, json_list=False),
)
for position, command in enumerate(COMMANDS):
    app.command(command, sort_key=position, help_epilogue="")


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command, and give its exit code."""
    # Python would spend a third of a second at exit collecting what the libraries imported.
    atexit.register(gc.freeze)
    # The parser would take a lone - for an option. As a path, ./- is the same thing.
    given = sys.argv[1:] if arguments is None else arguments
    words = ["./-" if word == "-" else word for word in given]
    try:
        command, bound, _ = app.parse_args(words, print_error=False, exit_on_error=False)
        with console.reporting(), _terminating_gently():
            command(*bound.args, **bound.kwargs)
        sys.stdout.flush()
    except CycloptsError as error:
        console.error(f"{_in_plain_words(error)} See --help.")
    except PrudentError as error:
        console.error(str(error))
    except BrokenPipeError:
        _discard_output()
        return PIPE_CLOSED
    except OSError as error:
        console.error(f"{error.filename or 'Cannot go on'}: {error.strerror or error}.")
        _discard_output()
    except MemoryError:
        console.error("The memory ran out. Give fewer rows or columns, or lower --jobs.")
    except KeyboardInterrupt:
        return INTERRUPTED
    except _Terminated:
        return TERMINATED
    else:
        return 0
    return MISTAKE


def _in_plain_words(error: CycloptsError) -> str:
    if isinstance(error, UnusedCliTokensError) and error.unused_tokens:
        return (
            f"{error.unused_tokens[0]!r} is one argument too many. Put quotes round a name with "
            "spaces, and repeat an option to give it several values."
        )
    if isinstance(error, MissingArgumentError) and error.argument and not error.unused_tokens:
        return f"Give a value for {error.argument.name}."
    return str(error).strip()


class _Terminated(BaseException):
    """What `KeyboardInterrupt` is to Ctrl-C."""


def _terminate(number: int, frame: object) -> None:
    raise _Terminated


@contextmanager
def _terminating_gently() -> Iterator[None]:
    """Makes a plain `kill` unwind as Ctrl-C does, so that no half-written file is left behind."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    earlier = signal.signal(signal.SIGTERM, _terminate)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, earlier)


def _discard_output() -> None:
    """Python flushes standard output as it exits, and would fail a second time, noisily."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
