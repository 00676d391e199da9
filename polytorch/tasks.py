"""The two tasks, and the one training path that Python, the command line and Hydra share."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, cast

import pandas as pd
import yaml

import polytorch.dma.fit
import polytorch.dma.report.training
import polytorch.tg.fit
import polytorch.tg.report.training
from polytorch.dma.reading.files import read_dma
from polytorch.dma.settings import DmaSettings
from polytorch.dma.simulation import simulate
from polytorch.errors import InputError
from polytorch.io.arrays import require_columns
from polytorch.io.model_file import StoredModel
from polytorch.report.page import Report, render
from polytorch.tg.example import example_table
from polytorch.tg.reading import read_tg_files
from polytorch.tg.settings import TgSettings
from polytorch.training import threads
from polytorch.training.runs import hparams, record, run_folder
from polytorch.training.runs.board import Board
from polytorch.training.session import Session
from polytorch.training.settings import RunSettings, dotted


@dataclass(frozen=True)
class Task:
    settings: type[RunSettings]
    read: Callable[..., pd.DataFrame]
    example: Callable[[Any], pd.DataFrame]
    fit: Callable[[pd.DataFrame, Any, Session], Any]  # gives model, predictions and metrics
    report: Callable[[Any, Any], Report]


TASKS = {
    "dma": Task(
        DmaSettings,
        read_dma,
        lambda settings: simulate(**asdict(settings.example)),
        polytorch.dma.fit.fit,
        polytorch.dma.report.training.report,
    ),
    "tg": Task(
        TgSettings,
        read_tg_files,
        lambda _: example_table(),
        polytorch.tg.fit.fit,
        polytorch.tg.report.training.report,
    ),
}


def read_table(settings: RunSettings) -> pd.DataFrame:
    """The table in `settings.files`, or without files the built-in example."""
    task = TASKS[settings.task]
    if not settings.files and settings.read:
        raise InputError(f"No file was given for the reading options {', '.join(settings.read)}.")
    return task.read(*settings.files, **settings.read) if settings.files else task.example(settings)


@threads.within_allocation()
def fit_model(table: pd.DataFrame, settings: RunSettings) -> StoredModel:
    """Fit without writing anything."""
    return TASKS[settings.task].fit(table, settings, Session(settings.trainer)).model


@threads.within_allocation()
def train(
    table: pd.DataFrame, settings: RunSettings, folder: Path, swept: Sequence[str] = ()
) -> tuple[StoredModel, Report]:
    """Fit into a run folder, continuing an unfinished run of the same table and settings.

    `swept` names the settings in which the other runs of a sweep differ.
    """
    task, session = TASKS[settings.task], Session(settings.trainer, folder)
    board = cast(Board, session.board)
    # "auto" is resolved, as a run would not resume exactly on another kind of device.
    settings = replace(settings, trainer=replace(settings.trainer, accelerator=session.device.type))
    sha256, sources = _sha256(table), table.attrs.get("sources", [])
    config = f"{run_folder.HASH_LINE}{sha256}\n{as_yaml(settings)}"
    about = {"task": settings.task, "recipe": settings.recipe, "seed": settings.seed}
    about |= {"sources": sources, "data_sha256": sha256, "device": session.device.type}

    with run_folder.claim(folder, config):
        record.note_start(folder, about, session.device)
        values = dotted(asdict(settings)) | {"data": record.data_label(sources, sha256)}
        hparams.log_settings(board, values, (task.settings for task in TASKS.values()), swept)
        fit = task.fit(table, settings, session)
        report = task.report(fit, settings)
        page = render(report, table, config)
        for section in report.sections:
            if section.png:
                board.log_image(f"report/{section.title}", section.png)
        hparams.log_scores(board, fit.metrics)
        board.save()
        run_folder.write_results(folder, fit.model, fit.predictions, page, about | fit.metrics)
    return fit.model, report


def as_yaml(settings: RunSettings) -> str:
    """The settings that shape a fit, which leaves out where its table came from."""
    fields = {key: value for key, value in asdict(settings).items() if key not in ("files", "read")}
    return yaml.safe_dump(fields, sort_keys=False)


def _sha256(table: pd.DataFrame) -> str:
    require_columns(table, [])
    return hashlib.sha256(table.to_csv(index=False).encode(errors="replace")).hexdigest()
