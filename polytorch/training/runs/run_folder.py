"""The folder of one training run. Nothing that another run left is ever overwritten."""

import io
import json
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
import yaml
from filelock import FileLock, Timeout

from polytorch.errors import InputError
from polytorch.io.container import FILE_NAME
from polytorch.io.csv_output import to_csv
from polytorch.io.files import PARTIALS, patiently, write_whole
from polytorch.io.folders import is_empty, make_folder
from polytorch.io.model_file import StoredModel
from polytorch.training.settings import NOT_OF_THE_FIT, dotted, is_within

CONFIG, METRICS, PREDICTIONS, LOCK = "config.yaml", "metrics.json", "predictions.csv", ".lock"
# Two comments head config.yaml, so that one write claims a folder. Raise the format's number when
# settings, their defaults or a search change, as earlier runs can then not continue exactly.
HASH_LINE = "# table sha256: "
FORMAT_LINE = "# run format: 2"
COMPUTED = ["row", "set", "tan_delta"]  # columns of the predictions, whose names a table may have


class HoldsFinishedRun(InputError):
    """The folder holds a finished run, which may be the very one that was asked for.

    Attributes:
        differing: The keys of the settings in which the two differ, and "data" if their tables do.
        outdated: Whether the run is of another format, whose keys and defaults were not today's.
    """

    def __init__(
        self, message: str, differing: tuple[str, ...] = (), outdated: bool = False
    ) -> None:
        super().__init__(message)
        self.differing, self.outdated = differing, outdated


def config_text(sha256: str, settings_yaml: str) -> str:
    """The content of config.yaml."""
    return f"{HASH_LINE}{sha256}\n{FORMAT_LINE}\n{settings_yaml}"


@contextmanager
def claim(folder: Path, config: str) -> Iterator[None]:
    """Hold a folder that is empty, or has an unfinished run with this very `config`."""
    _check(folder, config)  # before the lock, which would add a file to someone else's folder
    with locked(folder):
        _check(folder, config)
        for leftover in list(folder.rglob(PARTIALS)):
            patiently(leftover.unlink)
        found = set(folder.iterdir())
        write_whole(folder / CONFIG, config)
        try:
            yield
        except InputError:
            if not any(folder.glob("checkpoints/*.pt")):  # free it for the corrected command
                for added in set(folder.iterdir()) - found:
                    remove = partial(shutil.rmtree, added) if added.is_dir() else added.unlink
                    patiently(remove)
            raise


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Keep other processes out. The system lifts the lock when this one ends, however it does."""
    make_folder(folder)
    try:
        lock = FileLock(folder / LOCK).acquire(blocking=False)
    except Timeout:
        raise InputError(
            f"{folder}: in use by a running job. Wait for it to end, or choose another --out."
        ) from None
    except OSError as error:
        raise InputError(f"{folder}: cannot be written ({error.strerror}).") from error
    with lock:
        yield


def settings_in(config: str) -> dict[str, Any]:
    """The settings that shape the model in a config.yaml, and the hash of its table."""
    try:
        first, _, rest = config.partition("\n")
        settings = dotted(yaml.safe_load(rest)) | {"data": first.removeprefix(HASH_LINE)}
        if objective := settings.get("objective"):  # its rows shape the fit, but not its score
            settings["objective"] = objective.partition("_")[0]
    except (yaml.YAMLError, AttributeError, TypeError) as error:
        raise ValueError(f"{CONFIG} holds no settings") from error
    kept = {key: value for key, value in settings.items() if not is_within(key, NOT_OF_THE_FIT)}
    return {key: str(value) if isinstance(value, list) else value for key, value in kept.items()}


def has_rows(folder: Path, table: pd.DataFrame) -> bool:
    """Whether a finished run's predictions are of the table's rows, in the columns that both have.

    The table's hash cannot tell that, if another version read the files into other columns.
    """
    try:
        both = [pd.read_csv(text) for text in (folder / PREDICTIONS, io.StringIO(to_csv(table)))]
    except (OSError, ValueError):
        return False
    shared = both[0].columns.intersection(both[1].columns).difference(COMPUTED)
    theirs, ours = (rows[shared].to_csv(index=False, float_format="%.10g") for rows in both)
    return len(shared) > 0 and sorted(theirs.splitlines()) == sorted(ours.splitlines())


def write_results(folder: Path, model: StoredModel, files: Mapping[str, str]) -> None:
    """Finish a run with its model, the text of further files by their names, and its metrics."""
    model.save(folder / FILE_NAME)
    for name, text in files.items():
        write_whole(folder / name, text)
    # Last, because this file marks the run as finished.
    write_whole(folder / METRICS, json.dumps(model.metrics, indent=2) + "\n")


def _check(folder: Path, config: str) -> None:
    if is_empty(folder):
        return
    try:
        stored = (folder / CONFIG).read_text(encoding="utf-8")
        theirs, ours = settings_in(stored), settings_in(config)
        if not stored.startswith(HASH_LINE):
            raise ValueError(f"{CONFIG} is another program's")
    except (OSError, ValueError):
        raise InputError(f"{folder}: already holds other files. Choose another --out.") from None
    outdated = stored.splitlines()[1] != FORMAT_LINE
    differing = tuple(key for key in ours | theirs if theirs.get(key) != ours.get(key))
    other = " of another version of polytorch" if outdated else _difference(differing, theirs, ours)
    if (folder / METRICS).exists():
        message = f"{folder}: already holds a finished run{other}. Choose another --out."
        raise HoldsFinishedRun(message, differing, outdated)
    if outdated:
        raise InputError(
            f"{folder}: holds an unfinished run{other}, which this one cannot continue exactly. "
            "It is left as it is. Finish it with the version that began it, or start anew: move "
            "the folder away, or choose another --out."
        )
    if differing:
        raise InputError(
            f"{folder}: already holds an unfinished run{other}. Repeat its command to "
            "continue it, or choose another --out."
        )


def _difference(keys: tuple[str, ...], theirs: Mapping[str, Any], ours: Mapping[str, Any]) -> str:
    if not keys:
        return ""
    if (key := keys[0]) == "data":
        return " of other data"
    return f" with other settings ({key} is {theirs.get(key)} there and {ours.get(key)} here)"
