"""What every command does around its stage: --json, --quiet, and errors as plain messages."""

import functools
import json
import logging
import os
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import click

from pipeline.errors import HistoshiftError

_NO_MEMORY = (
    "There is not enough memory. Free some, or lower train.batch_size or encoder.size, and run the "
    "command again. Finished work is kept."
)


@dataclass(frozen=True)
class Result:
    data: dict[str, Any]  # for --json
    text: str  # for people
    partial: bool = False  # some slides failed, and the exit status shows it


class _ToConsole(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        from pipeline.runtime.progress import console

        console.print(
            ("Warning: " if record.levelno >= logging.WARNING else "") + record.getMessage()
        )


def verb(function: Callable[..., Result]) -> click.Command:
    """Make a command of a function that returns a Result."""

    @functools.wraps(function)
    def command(as_json: bool, quiet: bool, **given: Any) -> None:
        log, handler = logging.getLogger("histoshift"), _ToConsole()
        quiet |= os.environ.get("RANK", "0") != "0" and "LOCAL_RANK" in os.environ  # under torchrun
        log.setLevel(logging.WARNING if quiet else logging.INFO)
        log.addHandler(handler)
        # The hub's retries and notices would bury our one message about missing weights.
        logging.getLogger("huggingface_hub.utils._http").setLevel(logging.ERROR)
        try:
            result = function(**given)
        except HistoshiftError as error:
            raise click.ClickException(str(error)) from error
        except MemoryError as error:
            raise click.ClickException(_NO_MEMORY) from error
        except RuntimeError as error:
            if not re.search("out of memory|can't allocate memory", str(error)):  # as torch says it
                raise
            raise click.ClickException(_NO_MEMORY) from error
        except OSError as error:
            where = f"{error.filename}: " if error.filename else ""
            raise click.ClickException(
                f"{where}{error.strerror or error}. Mend that, and run the same command again."
            ) from error
        finally:
            log.removeHandler(handler)
        if result.text:
            click.echo(json.dumps(result.data, indent=2, default=str) if as_json else result.text)
        if result.partial:
            raise click.exceptions.Exit(1)

    made = click.command(command)
    made.params += [
        click.Option(["--json", "as_json"], is_flag=True, help="Print the result as JSON."),
        click.Option(["--quiet"], is_flag=True, help="Show no progress; only warnings and errors."),
    ]
    return made
