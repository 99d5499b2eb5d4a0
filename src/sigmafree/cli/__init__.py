"""The command line. Its modules import NumPy, Numba and the extras inside their commands, so that help is instant."""

import atexit
import gc
import io
import sys

from sigmafree.extras import MissingExtra, require

FOUND, NOT_FOUND, BAD_INPUT, CRASHED = 0, 1, 2, 3


def main() -> None:
    # Imports make a great many objects that never die. Searching them for cycles is a third of a small fit's time.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        require("typer", "cli")
        from sigmafree.cli.app import app

        app(prog_name="sigmafree")
    except (MissingExtra, OSError, ValueError) as error:
        print(f"sigmafree: {describe(error)}", file=sys.stderr)
        sys.exit(BAD_INPUT)
    except Exception:  # Python's own exit code would read as "no model".
        sys.excepthook(*sys.exc_info())
        sys.exit(CRASHED)


def describe(error: Exception) -> str:
    """One line, in which nothing from a file can control the terminal."""
    text = f"{error.filename}: {error.strerror}" if isinstance(error, OSError) and error.filename else str(error)
    return printable(text)


def printable(text: str) -> str:
    return "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in text)
