"""The signals that end a job, put off until its work is saved."""

import signal
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, NoReturn

from polytorch.training import slurm

POLL_SECONDS = 30
_ENDINGS = [getattr(signal, n) for n in ("SIGUSR2", "SIGINT", "SIGTERM") if hasattr(signal, n)]


@contextmanager
def deferred() -> Iterator[set[int]]:
    """Collect the signals that arrive in the block, and pass them to their handlers after it.

    SIGUSR2 is submitit's warning of a time limit or pre-emption. Its handler requeues the job and
    exits at once, so it has to wait for the checkpoint too, and then has to come first. SIGTERM
    ends the process whatever its handler does.
    """
    numbers = [number for number in _ENDINGS if callable(signal.getsignal(number))]
    received: set[int] = set()
    with _handling({*numbers, signal.SIGTERM}, lambda number, _: received.add(number)):
        yield received
    for number in numbers:
        if number in received:
            signal.raise_signal(number)
    if signal.SIGTERM in received:
        _terminate()


@contextmanager
def exit_on_sigterm() -> Iterator[None]:
    """submitit ignores SIGTERM, which would keep a requeued or cancelled job at work."""
    with _handling([signal.SIGTERM], _terminate):
        yield


def install(numbers: Iterable[int], handler: Any) -> dict[int, Any]:
    """Set the signals' handler, and return their previous ones."""
    in_main_thread = threading.current_thread() is threading.main_thread()  # no other gets signals
    return {number: signal.signal(number, handler) for number in numbers if in_main_thread}


def _terminate(*_: Any) -> NoReturn:
    # A job that exits within its grace time counts as failed, and Slurm would not requeue it.
    while slurm.in_grace_time():
        time.sleep(POLL_SECONDS)
    sys.exit(128 + signal.SIGTERM)


@contextmanager
def _handling(numbers: Iterable[int], handler: Callable[[int, Any], Any]) -> Iterator[None]:
    previous = install(numbers, handler)
    try:
        yield
    finally:
        for number, old in previous.items():
            signal.signal(number, old)
