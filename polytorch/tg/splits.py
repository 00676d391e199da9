"""The rows that a Tg fit holds out. The rows of one polymer always stay on one side."""

import logging

import numpy as np
import pandas as pd

from polytorch.errors import InputError
from polytorch.io.arrays import require_columns
from polytorch.tg.settings import TgSettings
from polytorch.tg.training_rows import TrainingRows
from polytorch.training import validation
from polytorch.training.validation import Mask

_TEST = {"1", "1.0", "true", "yes", "test"}
_TRAINING = {"0", "0.0", "false", "no", "train", "training", ""}


def held_out(rows: TrainingRows, settings: TgSettings) -> Mask:
    """The test rows."""
    split = settings.split
    if split.column is not None:
        marked, chooser = _marked(rows.table, split.column), f"The column {split.column}"
    elif split.families:
        marked, chooser = np.isin(rows.families(), split.families), "split.families"
    else:
        return validation.hold_out(rows.polymers, split.test, settings.seed)
    test = np.isin(rows.polymers, rows.polymers[marked])
    _report_moved(test != marked, "the test set")
    if test.all() or not test.any():
        extent = "every" if test.any() else "no"
        raise InputError(f"{chooser} holds out {extent} polymer. It must leave some on each side.")
    return test


def folds(rows: TrainingRows, settings: TgSettings) -> list[Mask]:
    """The held-out rows of each fold. `cv.column=family` needs no such column."""
    table, column = rows.table, settings.cv.column
    if column == "family" and column not in table:
        table = table.assign(family=rows.families())
    masks = validation.folds(table, rows.polymers, settings.cv, settings.seed)
    if not masks:
        return []
    given = np.argmax(masks, axis=0)
    fold = pd.Series(given).groupby(rows.polymers).transform("first").to_numpy()
    _report_moved(fold != given, "the fold")
    if len(set(fold)) < 2:
        raise InputError(f"Every fold of the column {column} holds the same polymers.")
    return [fold == i for i in np.unique(fold)]


def _marked(table: pd.DataFrame, column: str) -> Mask:
    require_columns(table, [column])
    words = table[column].astype("string").fillna("").str.strip().str.lower()
    if len(unknown := words[~words.isin(_TEST | _TRAINING)]):
        raise InputError(
            f"The column {column} has the value {unknown.iloc[0]!r}. Mark the test rows with 1, "
            "true or test, and the others with 0, false or train."
        )
    return words.isin(_TEST).to_numpy(bool)


def _report_moved(moved: Mask, place: str) -> None:
    if moved.any():
        logging.getLogger(__name__).warning(
            f"Moved {moved.sum()} row(s) to {place} of another row of the same polymer, which "
            "would otherwise be both learned and scored."
        )
