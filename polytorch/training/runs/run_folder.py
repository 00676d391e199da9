"""The folder of one training run. Nothing that another run left is ever overwritten."""

import json
import math
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd
import yaml
from filelock import FileLock, Timeout

from polytorch.errors import InputError
from polytorch.io.csv_output import to_csv
from polytorch.io.files import PARTIALS, write_whole
from polytorch.io.folders import is_empty, make_folder
from polytorch.io.model_file import FILE_NAME, StoredModel
from polytorch.training.runs.record import RECORD
from polytorch.training.settings import NOT_OF_THE_FIT, dotted

CONFIG, METRICS, LOCK = "config.yaml", "metrics.json", ".lock"
HASH_LINE = "# table sha256: "  # heads config.yaml, so that one write claims a folder


class AlreadyFinished(InputError):
    """The folder holds the very run that was asked for."""


@contextmanager
def claim(folder: Path, config: str) -> Iterator[None]:
    """Hold a folder that is empty, or has an unfinished run with this very `config`."""
    _check(folder, config)  # before the lock, which would add a file to someone else's folder
    with locked(folder):
        _check(folder, config)
        for partial in list(folder.rglob(PARTIALS)):
            partial.unlink()
        write_whole(folder / CONFIG, config)
        try:
            yield
        except InputError:
            if not any(folder.glob("checkpoints/*.pt")):  # free it for the corrected command
                for name in ("tensorboard", "checkpoints"):
                    shutil.rmtree(folder / name, ignore_errors=True)
                for name in (RECORD, CONFIG):
                    (folder / name).unlink(missing_ok=True)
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
    except (yaml.YAMLError, AttributeError, TypeError) as error:
        raise ValueError(f"{CONFIG} holds no settings") from error
    kept = {key: value for key, value in settings.items() if key not in NOT_OF_THE_FIT}
    return {key: str(value) if isinstance(value, list) else value for key, value in kept.items()}


def write_results(
    folder: Path,
    model: StoredModel,
    predictions: pd.DataFrame,
    report: str,
    metrics: dict[str, Any],
) -> None:
    model.save(folder / FILE_NAME)
    write_whole(folder / "predictions.csv", to_csv(predictions))
    write_whole(folder / "report.html", report)
    # Last, because this file marks the run as finished.
    write_whole(folder / METRICS, json.dumps(_without_nan(metrics), indent=2) + "\n")


def _check(folder: Path, config: str) -> None:
    if is_empty(folder):
        return
    try:
        theirs = settings_in((folder / CONFIG).read_text(encoding="utf-8"))
    except (OSError, ValueError):
        raise InputError(f"{folder}: already holds other files. Choose another --out.") from None
    difference = _difference(theirs, settings_in(config))
    if (folder / METRICS).exists():
        error = InputError if difference else AlreadyFinished
        raise error(f"{folder}: already holds a finished run{difference}. Choose another --out.")
    if difference:
        raise InputError(
            f"{folder}: already holds an unfinished run{difference}. Repeat its command to "
            "continue it, or choose another --out."
        )


def _difference(theirs: dict[str, Any], ours: dict[str, Any]) -> str:
    keys = [key for key in ours | theirs if theirs.get(key) != ours.get(key)]
    if not keys:
        return ""
    key = keys[0]
    if key == "data":
        return " of other data"
    return f" with other settings ({key} is {theirs.get(key)} there and {ours.get(key)} here)"


def _without_nan(value: Any) -> Any:
    """JSON has null, but neither NaN nor infinity."""
    if isinstance(value, dict):
        return {key: _without_nan(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_without_nan(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
