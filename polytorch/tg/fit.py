"""A Tg fit from table to scores."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import torch

from polytorch.io.results import beside
from polytorch.regression import fitting
from polytorch.regression.evaluation import Evaluation, evaluate, run_scores
from polytorch.regression.splits import Groups, Splits, split, whole_groups
from polytorch.tg.descriptors import sets
from polytorch.tg.model import TG, TgModel
from polytorch.tg.settings import TgSettings
from polytorch.tg.training_rows import TrainingRows, conflicts, training_rows
from polytorch.training.session import Session


@dataclass(frozen=True)
class TgFit:
    model: TgModel
    rows: TrainingRows
    evaluation: Evaluation[TgModel]
    predictions: pd.DataFrame
    metrics: dict[str, Any]
    conflicts: pd.DataFrame


def fit(table: pd.DataFrame, settings: TgSettings, session: Session) -> TgFit:
    rows = training_rows(table, settings, progress=bool(session.folder))
    conflicting, parts = conflicts(rows), splits(rows, settings)
    evaluation = evaluate(
        lambda kept, stage: learn(rows[kept], settings, session, stage),
        lambda model, asked: model.estimate(rows.inputs[asked]),
        rows.tg_K,
        parts,
        settings.split.refit,
        session,
    )
    metrics = evaluation.metrics
    metrics["conflicting_polymers"] = len(conflicting)
    metrics["runs"] = run_scores(evaluation.scored, rows.features, rows.tg_K, parts.sets)
    predictions = beside(rows.table, evaluation.predictions)
    return TgFit(evaluation.model, rows, evaluation, predictions, metrics, conflicting)


def splits(rows: TrainingRows, settings: TgSettings) -> Splits:
    """The rows of one polymer stay together. `cv.column=family` needs no such column."""
    table, polymers, test = rows.table, Groups(rows.polymers, "polymer"), None
    if settings.cv.column == "family" and "family" not in table:
        table = table.assign(family=rows.families())
    if families := settings.split.families:
        test = whole_groups(np.isin(rows.families(), families), polymers, "split.families")
    return split(table, polymers, settings, test)


def learn(
    rows: TrainingRows, settings: TgSettings, session: Session, stage: str
) -> tuple[TgModel, fitting.Fitted]:
    """One model from these rows alone."""
    tg_K, scaling = torch.tensor(rows.tg_K), settings.data.scaling
    fitted = fitting.fit(rows.features, tg_K, TG, scaling, settings, session, stage)
    units = [row.unit for row in rows.inputs.rows if row.unit]
    info = {
        "recipe": settings.recipe,
        "sources": rows.table.attrs.get("sources", []),
        "descriptors": rows.descriptors,
        "descriptor_version": sets.VERSION,
        "elements": sorted({element for unit in units for element in unit.elements}),
    }
    return TgModel(fitted.regressor, info), fitted
