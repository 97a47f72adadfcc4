"""The list of subcommands, and how a run ends.

A subcommand prints its result and raises `pgm.Error` for a user's mistake; `main` does the rest.
"""

import atexit
import gc
import os
import sys
from collections.abc import Sequence
from typing import Annotated

import typer

from pgm.cli.console import announcing_compilation, say
from pgm.cli.demo import demo
from pgm.cli.denoise import denoise
from pgm.cli.fit import fit
from pgm.cli.infer import infer
from pgm.cli.info import info
from pgm.errors import Error

BROKEN_PIPE, MISTAKE, INTERRUPTED = 1, 2, 130

app = typer.Typer(add_completion=False, context_settings={"help_option_names": ["-h", "--help"]})
app.command()(demo)
app.command()(denoise)
app.command()(fit)
app.command()(infer)
app.command()(info)


@app.callback(invoke_without_command=True)
def _pgm(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    """Markov networks: restore pictures, learn models and answer questions about them."""
    if version:
        from importlib import metadata

        print("pgm", metadata.version("pgm-mrf"))
        raise typer.Exit
    if context.invoked_subcommand is None:
        print(context.get_help())


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command, by default with the process's arguments, and return its exit status."""
    if arguments is None:  # each collection of the imported objects would take a tenth of a second
        gc.freeze()
        atexit.register(gc.freeze)
    command = typer.main.get_command(app)
    try:
        with announcing_compilation():
            status = command.main(arguments, prog_name="pgm", standalone_mode=False)
        print(end="", flush=True)  # fail here, not while the interpreter shuts down
    except typer.TyperException as error:
        return _refuse(" ".join(error.format_message().split()))
    except Error as error:
        return _refuse(str(error))
    except MemoryError:
        return _refuse("memory ran out")
    except KeyboardInterrupt:
        return INTERRUPTED
    except BrokenPipeError:
        _discard_output()
        return BROKEN_PIPE
    except OSError as error:  # such as a full disk behind stdout
        _discard_output()
        return _refuse(str(error))
    return status or 0


def _refuse(problem: str) -> int:
    say(f"error: {problem}")
    return MISTAKE


def _discard_output() -> None:
    """Keep Python from trying to flush stdout again as it exits."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
