"""How a command ends: with an exit status and at most one message, whatever went wrong."""

import contextlib
import contextvars
import logging
import os
import sys
from collections.abc import Iterator, Sequence

import typer

from bregman.cli import terminal
from bregman.errors import BregmanError
from bregman.io.atomic import explain

REFUSED = 2
# What a shell reports for a process ended by SIGINT or SIGPIPE.
INTERRUPTED = 130
PIPE_CLOSED = 141


class _Notes(logging.Handler):
    """Shows the library's log as notes, and all its compiles as one."""

    compiling = False

    def emit(self, record: logging.LogRecord) -> None:
        if record.name != "bregman.compiled":
            terminal.note(record.getMessage())
        elif not self.compiling:
            self.compiling = True
            terminal.note("Compiling, first run only...")


@contextlib.contextmanager
def _showing_notes() -> Iterator[None]:
    log, handler = logging.getLogger("bregman"), _Notes()
    level = log.level
    log.setLevel(logging.INFO)
    log.addHandler(handler)
    try:
        yield
    finally:
        log.removeHandler(handler)
        log.setLevel(level)


def guarded(app: typer.Typer, arguments: Sequence[str] | None) -> int:
    """Run ``app`` and return its exit status."""
    words = list(sys.argv[1:] if arguments is None else arguments) or ["--help"]
    terminal.tolerate_any_text()
    try:
        with _showing_notes():
            contextvars.copy_context().run(_invoke, app, words)
        if sys.stdout:
            sys.stdout.flush()
    except typer.Exit as stop:
        return stop.exit_code
    except BregmanError as error:
        return _refuse(str(error))
    except typer.TyperException as error:
        context = getattr(error, "ctx", None)
        path = context.command_path if context else "bregman"
        return _refuse(f"{error.format_message()}\nSee '{path} --help'.")
    except MemoryError:
        return _refuse("There is not enough memory for this input. Split it, or free some memory.")
    except (KeyboardInterrupt, typer.Abort):
        terminal.note("Interrupted.")
        return INTERRUPTED
    except BrokenPipeError:
        _abandon_output()
        return PIPE_CLOSED
    except OSError as error:
        _abandon_output()
        return _refuse(f"Cannot use {error.filename or 'the output'}: {explain(error)}")
    return 0


def _invoke(app: typer.Typer, words: list[str]) -> None:
    command = typer.main.get_command(app)
    with command.make_context("bregman", words) as context:
        command.invoke(context)


def _refuse(message: str) -> int:
    for line in f"Error: {message}".split("\n"):
        terminal.note(line)
    return REFUSED


def _abandon_output() -> None:
    """Drop what standard output cannot take, or Python would complain of it on the way out."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
