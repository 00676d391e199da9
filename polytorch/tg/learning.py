"""One `TgModel` from a user's rows, the shipped measurements, or both."""

from collections import Counter
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import torch

from polytorch.io.model_file import PRIVATE
from polytorch.regression import fitting
from polytorch.tg.chemistry.chain import spell
from polytorch.tg.copolymers.training import IMPLIED
from polytorch.tg.descriptors import sets
from polytorch.tg.inputs import Inputs
from polytorch.tg.known import KnownPolymers, Polymer, Value
from polytorch.tg.model import TG, TgModel
from polytorch.tg.settings import TgSettings
from polytorch.tg.training_rows import TrainingRows
from polytorch.training.session import Session

OWN_WEIGHT = 3.0  # of a user's row beside the base's: as much as three published tables that agree
RARE = 0.01  # an element in a smaller share of the polymers puts a new one out of domain


class _Lesson(NamedTuple):
    """What the networks learn from some rows."""

    inputs: Inputs
    tg_K: np.ndarray
    weights: np.ndarray
    polymers: np.ndarray  # each row's place in `known`
    known: list[Polymer]


def learn(
    rows: TrainingRows | None,
    settings: TgSettings,
    session: Session,
    stage: str,
    base: TrainingRows | None = None,
) -> tuple[TgModel, fitting.Fitted]:
    """Fit one model to these rows and no others.

    Args:
        rows: A user's rows. They come first in the result's values by row.
        settings: The recipe.
        session: Where progress and checkpoints go.
        stage: This fit's name in the session.
        base: Published measurements of other polymers.
    """
    lessons = [] if rows is None else [_row_by_row(rows, 1.0 if base is None else OWN_WEIGHT)]
    lessons += [] if base is None else [_polymer_by_polymer(base)]
    lesson, parts = _joined(lessons), [part for part in (rows, base) if part is not None]
    features = lesson.inputs.features(redundant=parts[0].descriptors == "default")
    tg_K, weights = torch.tensor(lesson.tg_K), torch.tensor(lesson.weights)
    scaling = settings.data.scaling
    # With a further input, a polymer's other rows would flatter the intervals for a new polymer.
    has_groups = parts[0].further and len(lesson.known) >= fitting.MIN_GROUPS
    groups = lesson.polymers if has_groups else None
    fitted = fitting.fit(features, tg_K, TG, scaling, settings, session, stage, weights, groups)

    units = {row.unit for row in lesson.inputs.rows if row.unit}
    elements = Counter(element for unit in units for element in unit.elements)
    info: dict[str, Any] = {
        "recipe": settings.recipe,
        "sources": [name for part in parts for name in part.table.attrs.get("sources", [])],
        "descriptors": parts[0].descriptors,
        "descriptor_version": sets.VERSION,
        "elements": sorted(elements),
        "rare_elements": sorted(name for name, n in elements.items() if n < RARE * len(units)),
    }
    if lesson.known:
        known = KnownPolymers(lesson.known, lesson.polymers[fitted.known].tolist())
        info[PRIVATE] = {"known": known.to_plain()}
    return TgModel(fitted.regressor, info), fitted


def _row_by_row(rows: TrainingRows, weight: float) -> _Lesson:
    polymers = pd.factorize(rows.polymers)[0]
    known = _known(rows, sources=pd.factorize(rows.tg_K)[0])  # a repeated value is no second source
    return _Lesson(rows.inputs, rows.ordinary_K, weight * rows.weights, polymers, known)


def _polymer_by_polymer(rows: TrainingRows) -> _Lesson:
    """Each polymer once, with the weighted mean of its values and the sum of their weights."""
    polymers = pd.factorize(rows.polymers)[0]
    weights = np.bincount(polymers, rows.weights)
    tg_K = np.bincount(polymers, rows.weights * rows.ordinary_K) / weights
    first = np.unique(polymers, return_index=True)[1]
    known = _known(rows, sources=rows.table["source"].factorize()[0])
    return _Lesson(rows.inputs[first], tg_K, weights, polymers[first], known)


def _joined(lessons: list[_Lesson]) -> _Lesson:
    if len(lessons) == 1:
        return lessons[0]
    own, base = lessons
    return _Lesson(
        own.inputs + base.inputs,
        np.concatenate([own.tg_K, base.tg_K]),
        np.concatenate([own.weights, base.weights]),
        np.concatenate([own.polymers, base.polymers + len(own.known)]),
        own.known + base.known,
    )


def _known(rows: TrainingRows, sources: np.ndarray) -> list[Polymer]:
    """The rows' polymers, in the order of their first rows. None without descriptors."""
    known: dict[int, Polymer] = {}
    columns = rows.tg_K, rows.inputs.shifts_K, rows.weights, sources
    values = map(Value._make, zip(*(column.tolist() for column in columns), strict=True))
    implied = rows.table.get(IMPLIED, [False] * len(rows.table))
    for number, row, name, value, is_implied in zip(
        rows.polymers, rows.inputs.rows, rows.names, values, implied, strict=True
    ):
        if row.unit and row.series:
            if number not in known:
                known[number] = Polymer(
                    spell(row.unit.links), name, *row.series[:2], [], bool(is_implied)
                )
            known[number].values.append(value)
    return list(known.values())
