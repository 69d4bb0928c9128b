"""Running a command in a process of its own, and making something go wrong at a chosen point."""

import multiprocessing
import os
import resource
import signal
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from threading import Timer

_FILE_EVENTS = ("open", "os.rename", "os.remove", "os.mkdir", "os.rmdir")
_PROCESSES = multiprocessing.get_context("forkserver")
_PROCESSES.set_forkserver_preload(
    [
        "pipeline.commands.main",
        "h5py",
        "zarr",
        "torch._dynamo",
        *(
            f"pipeline.stages.{name}"
            for name in ("compare", "extract", "fetch", "normalize", "report")
        ),
    ]
)


@dataclass(frozen=True)
class Fault:
    kind: str = "none"  # or kill, interrupt, or full
    event: int | None = None  # it strikes at this use of a file in the output's folder,
    seconds: float | None = None  # or this long after the first
    real_disk: bool = False  # fill that folder's disk, rather than limit the size of files


@dataclass(frozen=True)
class Ended:
    status: int
    text: str  # all that it printed
    events: int
    struck: bool


def in_process(work: Callable, *arguments: object, timeout: float = 600) -> object:
    """Return what `work` returns, or None if its process dies or hangs."""
    ours, theirs = _PROCESSES.Pipe(duplex=False)
    process = _PROCESSES.Process(target=_send, args=(theirs, work, arguments))
    process.start()
    theirs.close()
    result = None
    with suppress(EOFError):
        result = ours.recv() if ours.poll(timeout) else None
    process.kill()
    process.join()
    return result


def command(arguments: Sequence[object], folder: Path, fault: Fault) -> Ended:
    """Run a command whose output is in `folder`."""
    ours, theirs = _PROCESSES.Pipe(duplex=False)
    events, struck = _PROCESSES.RawValue("i"), _PROCESSES.RawValue("b")
    process = _PROCESSES.Process(
        target=_run, args=(list(map(str, arguments)), str(folder), fault, theirs, events, struck)
    )
    process.start()
    theirs.close()
    with open(os.dup(ours.fileno()), errors="replace") as stream:
        text = stream.read()
    process.join()
    Path(folder, "ballast").unlink(missing_ok=True)
    return Ended(process.exitcode, text, events.value, bool(struck.value))


def _send(pipe, work: Callable, arguments: tuple) -> None:
    pipe.send(work(*arguments))


def _run(arguments: list[str], folder: str, fault: Fault, pipe, events, struck) -> None:
    import torch

    from pipeline.cache import layout
    from pipeline.commands.main import main

    for stream in (1, 2):
        os.dup2(pipe.fileno(), stream)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    torch.set_num_threads(1)
    layout.block_rows = lambda *_: 6  # so that a tiny cache has several blocks
    numbers = count(1)

    def strike() -> None:
        struck.value = 1
        if fault.kind != "full":
            os.kill(os.getpid(), signal.SIGKILL if fault.kind == "kill" else signal.SIGINT)
        elif fault.real_disk:
            with suppress(OSError), open(Path(folder, "ballast"), "wb", buffering=0) as file:
                while file.write(bytes(1 << 20)):
                    pass
        else:
            resource.setrlimit(resource.RLIMIT_FSIZE, (100, resource.RLIM_INFINITY))

    def watch(event: str, details: tuple) -> None:
        if event in _FILE_EVENTS and str(details[0]).startswith(folder) and not struck.value:
            events.value = number = next(numbers)
            if number == fault.event:
                strike()
            elif number == 1 and fault.seconds is not None:
                timer = Timer(fault.seconds, strike)
                timer.daemon = True
                timer.start()

    sys.addaudithook(watch)
    main(arguments)
