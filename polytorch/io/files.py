"""Writing that leaves a file either whole or as it was."""

import errno
import os
import secrets
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, TypeVar

from polytorch.errors import InputError

PARTIALS = ".*.partial"  # what a kill during `write_whole` leaves behind
_PAUSES_S = [0.01 * 2**attempt for attempt in range(9)]  # five seconds in all

Result = TypeVar("Result")


def write_whole(path: Path, content: bytes | str) -> None:
    """Write beside the target, then move into place."""
    partial = path.parent / PARTIALS.replace("*", secrets.token_hex(8))
    try:
        with writing(path):
            with partial.open("xb") as file:
                _store(file, content)
            patiently(lambda: partial.replace(path))
    finally:
        with suppress(OSError):
            partial.unlink()


def append(path: Path, content: bytes) -> None:
    with writing(path), patiently(lambda: path.open("ab")) as file:
        _store(file, content)


def patiently(action: Callable[[], Result]) -> Result:
    """Repeats an action on a file for a few seconds, as long as it is refused.

    On Windows a virus scanner or an indexer locks each new file for a moment.
    """
    for pause in _PAUSES_S:
        with suppress(PermissionError):
            return action()
        time.sleep(pause)
    return action()


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Make the file's folder, and turn the system's refusals into a message."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield
    except OSError as error:
        full = error.errno in (errno.ENOSPC, errno.EDQUOT)
        remedy = " Free some space, and repeat the command." if full else ""
        raise InputError(f"{path}: cannot be written ({error.strerror}).{remedy}") from error


def _store(file: BinaryIO, content: bytes | str) -> None:
    file.write(content.encode(errors="replace") if isinstance(content, str) else content)
    file.flush()
    os.fsync(file.fileno())
