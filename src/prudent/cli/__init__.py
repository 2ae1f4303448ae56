"""The command line: arguments in, one workflow, a table out.

Commands import the library inside their functions, so that `--help` answers at once.
"""

from prudent.cli.app import main

__all__ = ["main"]
