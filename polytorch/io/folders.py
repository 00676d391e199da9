"""Folders for results, and the names of files to read."""

import glob
import os
import re
import shutil
import time
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from polytorch.errors import InputError


@contextmanager
def output_folder(chosen: Path | None, name: str) -> Iterator[Path]:
    """The chosen folder, or one under runs/ that no other run has and that goes if left empty."""
    if chosen:
        yield chosen
        return
    stem = f"{name}-{time.strftime('%Y%m%d-%H%M%S')}"
    names = (stem if attempt == 1 else f"{stem}-{attempt}" for attempt in count(1))
    folder = next(filter(make_folder, (Path("runs", name) for name in names)))
    try:
        yield folder
    finally:
        if is_empty(folder):
            shutil.rmtree(folder, ignore_errors=True)


def make_folder(folder: Path) -> bool:
    """Whether the folder is new."""
    try:
        folder.mkdir(parents=True)
    except OSError as error:
        if folder.is_dir():
            return False
        raise InputError(f"{folder}: cannot be made a folder ({error.strerror}).") from error
    return True


def is_empty(folder: Path) -> bool:
    return not any(folder.glob("[!.]*"))


def expand_wildcards(words: Iterable[str]) -> list[str]:
    """Replaces `*.csv` by the files that it matches, which the shells of Windows do not do.

    A word that names a file, or matches none, stays as it is. Brackets are part of a name.
    """
    expanded = []
    for word in words:
        is_pattern = ("*" in word or "?" in word) and not os.path.lexists(word)
        matches = glob.glob(word.replace("[", "[[]")) if is_pattern else []  # noqa: PTH207
        expanded += natural_order([name for name in matches if Path(name).name[:2] != "~$"]) or [
            word
        ]
    return expanded


def natural_order(names: Collection[str]) -> list[str]:
    """The names by the values of their numbers: `T-20`, `T-10`, `T5`, `T10`.

    A hyphen is a minus after a separator, or where another name has a number without it. So
    `run-1` still comes before `run-2`.
    """
    unsigned = {name[: found.start()] for name in names for found in re.finditer(r"\+?\d+", name)}

    def key(name: str) -> list[tuple[str, float]]:
        parts, end = [], 0
        for found in re.finditer(r"([-+]?)(\d+(?:\.\d+)?)", name):
            before = name[: found.start()]
            is_minus = found[1] == "-" and (before in unsigned or not before[-1:].isalnum())
            parts.append(
                (before[end:].lower().rstrip("-"), float(found[2]) * (-1 if is_minus else 1))
            )
            end = found.end()
        return [*parts, (name[end:].lower(), 0)]

    return sorted(sorted(names), key=key)
