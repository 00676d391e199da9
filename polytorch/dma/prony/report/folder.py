"""Writing a run's files so that a failure leaves none of them."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

from polytorch.io.files import patiently, writing

UNFINISHED = ".unfinished"  # hidden, so that a folder with only this in it counts as empty


@contextmanager
def all_or_nothing(folder: Path) -> Iterator[Path]:
    """A place to write to, whose contents move into `folder` once all are written."""
    staging, moved = folder / UNFINISHED, []
    shutil.rmtree(staging, ignore_errors=True)  # what a killed run left
    try:
        yield staging
        for path in sorted(staging.iterdir()):
            with writing(folder / path.name):
                patiently(partial(path.rename, folder / path.name))
            moved.append(folder / path.name)
    except BaseException:
        for path in moved:
            with suppress(OSError):
                path.rename(staging / path.name)
        raise
    finally:
        shutil.rmtree(staging, ignore_errors=True)
