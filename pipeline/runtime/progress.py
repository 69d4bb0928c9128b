"""Messages and progress, on standard error. Raising the `histoshift` log level hides both."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn

log = logging.getLogger("histoshift")
console = Console(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True)
SECONDS_BETWEEN_LINES = 10


@contextmanager
def progress(title: str, total: int, unit: str) -> Iterator[Callable[[int], None]]:
    """Give a function to call with each amount done. A terminal gets a bar; a log file, lines."""
    shown = log.level <= logging.INFO
    bar = Progress(
        TextColumn(title, markup=False),
        BarColumn(),
        TextColumn("{task.description}", markup=False),
        console=console,
        transient=True,
    )
    task = bar.add_task("", total=total)
    start = last_line = time.perf_counter()
    done = 0

    def advance(amount: int) -> None:
        nonlocal done, last_line
        done += amount
        now = time.perf_counter()
        rate = done / (now - start)
        left = timedelta(seconds=round((total - done) / rate))
        state = f"{done:,}/{total:,} {unit}, {rate:,.1f} a second, {left} left"
        bar.update(task, completed=done, description=state)
        if shown and not console.is_terminal and now - last_line > SECONDS_BETWEEN_LINES:
            last_line = now
            console.print(f"{title}: {state}")

    if shown and console.is_terminal:
        with bar:
            yield advance
    else:
        yield advance
    if done:
        seconds = time.perf_counter() - start
        log.info(f"{title}: {done:,} {unit} in {seconds:.1f} s, {done / seconds:,.1f} a second")
