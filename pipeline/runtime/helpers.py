"""Helper processes, for work whose Python would keep the GIL from the threads that feed a GPU.

`multiprocessing` does not serve. It runs the caller's script again unless that has a `__main__`
guard, and it takes all results through one small pipe, or through /dev/shm, which containers cap.
"""

import os
import pickle
import subprocess
import sys
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import ExitStack, suppress
from queue import SimpleQueue
from typing import IO, Any

from pipeline.errors import HistoshiftError

_PIPE_BYTES = 1 << 20


def in_order[Task, Result](
    pool: Executor, work: Callable[[Task], Result], tasks: Iterable[Task], ahead: int
) -> Generator[Result]:
    """Yield `work(task)` for each task, with at most `ahead` more under way. It ends `pool`."""
    running: deque[Future[Result]] = deque()
    try:
        for task in tasks:
            running.append(pool.submit(work, task))
            if len(running) > ahead:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def in_helpers[Result](calls: Iterable[Callable[[], Result]], count: int) -> Generator[Result]:
    """Yield the result of each call in order, from `count` processes. The calls must pickle."""
    idle: SimpleQueue[subprocess.Popen[bytes]] = SimpleQueue()

    def ask(call: Callable[[], Result]) -> Result:
        helper = idle.get()
        assert helper.stdin and helper.stdout
        try:
            _send(call, helper.stdin)
            answer: Result | Exception = pickle.load(helper.stdout)
        except (OSError, EOFError, pickle.UnpicklingError):
            raise HistoshiftError(
                "A helper process was ended, perhaps for lack of memory. Run the same command "
                "again. The finished work is kept."
            ) from None
        finally:
            idle.put(helper)
        if isinstance(answer, Exception):
            raise answer
        return answer

    with ExitStack() as started:
        for _ in range(count):
            started.callback(_end, helper := _start())
            idle.put(helper)
        yield from in_order(ThreadPoolExecutor(count), ask, calls, count)


def _start() -> subprocess.Popen[bytes]:
    """Start a helper. It ends when its input does, so it never outlives us; Ctrl-C is for us."""
    helper = subprocess.Popen(
        [sys.executable, "-P", "-m", __name__],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env={**os.environ, "PYTHONPATH": os.pathsep.join(sys.path), "OPENBLAS_NUM_THREADS": "1"},
        start_new_session=True,
    )
    if sys.platform == "linux" and helper.stdout:
        import fcntl

        with suppress(PermissionError):  # past the user's allowance, a small pipe is only slower
            fcntl.fcntl(helper.stdout, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)
    return helper


def _end(helper: subprocess.Popen[bytes]) -> None:
    with suppress(BrokenPipeError), helper:  # a dead helper's input may still hold a call
        helper.kill()


def _send(message: object, pipe: IO[bytes]) -> None:
    pickle.dump(message, pipe, protocol=5)
    pipe.flush()


def _serve() -> None:
    with suppress(EOFError, BrokenPipeError), os.fdopen(os.dup(1), "wb") as answers:
        os.dup2(2, 1)  # so that whatever a library prints stays out of the answers
        while True:
            call: Callable[[], Any] = pickle.load(sys.stdin.buffer)
            try:
                answer = call()
            except Exception as error:
                answer = error
            _send(answer, answers)


if __name__ == "__main__":
    _serve()
