"""The entry point: parses the arguments, runs the command, and maps errors to exit codes."""

import atexit
import gc
import os
import signal
import sys
import threading
from collections.abc import Callable, Sequence
from contextlib import ExitStack

from cyclopts import App, CycloptsError, MissingArgumentError, Parameter, UnusedCliTokensError

from prudent import __version__
from prudent.cli import (
    config,
    console,
    curve,
    decide,
    drift,
    evaluate,
    experiment,
    explain,
    explore,
    export,
    fit,
    forecast,
    order,
    predict,
    refit,
    serve,
    show,
)
from prudent.errors import PrudentError

_IMPORTED_OBJECTS = 300_000

# Exit codes. A shell reports a process that a signal has ended as 128 plus the signal's number.
USER_ERROR, SIGNALLED, INTERRUPTED, PIPE_CLOSED = 2, 128, 130, 141

COMMANDS: tuple[Callable[..., None], ...] = (
    fit.fit,
    predict.predict,
    decide.decide,
    evaluate.evaluate,
    explain.explain,
    drift.drift,
    refit.refit,
    forecast.forecast,
    order.order,
    experiment.experiment,
    serve.serve,
    show.show,
    export.export,
    curve.curve,
    explore.explore,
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
    app.command(command, sort_key=position, help_epilogue=config.HELP)


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command, and return its exit code."""
    # Python would spend a third of a second at exit collecting what the libraries imported.
    atexit.register(gc.freeze)
    _put_off_collecting()
    # The parser would take a lone - for an option. As a path, ./- is the same thing.
    given = sys.argv[1:] if arguments is None else arguments
    tokens = ["./-" if token == "-" else token for token in given]
    try:
        tokens, app.config = config.split_config(tokens, {each.__name__ for each in COMMANDS})
        command, bound, _ = app.parse_args(tokens, print_error=False, exit_on_error=False)
        with console.reporting(), ExitStack() as restore:
            _exit_on_signals(restore)
            command(*bound.args, **bound.kwargs)
        sys.stdout.flush()
        return 0
    except CycloptsError as error:
        message = f"{_usage_message(error)} See --help."
    except PrudentError as error:
        message = str(error)
    except BrokenPipeError:
        _discard_output()
        return PIPE_CLOSED
    except OSError as error:
        message = f"{error.filename or 'Cannot go on'}: {error.strerror or error}."
        _discard_output()
    except MemoryError:
        message = "The memory ran out. Give fewer rows or columns, or lower --jobs."
    except KeyboardInterrupt:
        return INTERRUPTED
    except SystemExit as stop:
        return int(stop.code or 0)
    console.note(f"Error: {message}")
    return USER_ERROR


def _put_off_collecting() -> None:
    """Importing makes no garbage, so the first collection can wait until that is mostly done."""
    usual = gc.get_threshold()

    def resume(phase: str, details: object) -> None:
        gc.set_threshold(*usual)
        gc.callbacks.remove(resume)

    if usual[0] < _IMPORTED_OBJECTS:
        gc.set_threshold(_IMPORTED_OBJECTS)
        gc.callbacks.append(resume)


def _usage_message(error: CycloptsError) -> str:
    if isinstance(error, UnusedCliTokensError) and error.unused_tokens:
        return (
            f"{error.unused_tokens[0]!r} is one argument too many. Put quotes round a name with "
            "spaces, and repeat an option to give it several values."
        )
    if isinstance(error, MissingArgumentError) and error.argument and not error.unused_tokens:
        return f"Give a value for {error.argument.name}."
    return str(error).strip()


def _exit_on_signals(restore: ExitStack) -> None:
    """Makes `kill` and a closed terminal unwind the stack, so that no temporary file is left."""
    if threading.current_thread() is not threading.main_thread():
        return
    for number in signal.SIGTERM, getattr(signal, "SIGHUP", None):  # Windows has no SIGHUP
        # Under nohup the signal is ignored, and must stay so.
        if number and signal.getsignal(number) != signal.SIG_IGN:
            earlier = signal.signal(number, lambda caught, _: sys.exit(SIGNALLED + caught))
            restore.callback(signal.signal, number, earlier)


def _discard_output() -> None:
    """Python flushes standard output as it exits, and would fail a second time, noisily."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
