"""Fitting and loading. Only fitting imports Hydra and Lightning."""

from collections.abc import Sequence
from pathlib import Path
from typing import cast

import pandas as pd
import torch

from polytorch.dma.model import DmaModel
from polytorch.errors import InputError
from polytorch.io import container
from polytorch.io.model_file import StoredModel, rebuild
from polytorch.io.tables.reading import FilePath
from polytorch.tg.model import TgModel

SHIPPED_TG = Path(__file__).parent / "tg" / "pretrained.safetensors"


def fit_dma(
    table: pd.DataFrame,
    recipe: str = "default",
    seed: int = 0,
    overrides: Sequence[str] = (),
    out: FilePath | None = None,
) -> DmaModel:
    """Fit `storage_Pa` and `loss_Pa` over `temperature_K` and `frequency_Hz`.

    `overrides` are Hydra's, such as `["rbf.outputs=3"]`. Only with `out` is a run folder written.
    """
    return cast(DmaModel, _fit("dma", table, recipe, seed, overrides, out))


def fit_tg(
    table: pd.DataFrame,
    recipe: str = "default",
    seed: int = 0,
    overrides: Sequence[str] = (),
    out: FilePath | None = None,
) -> TgModel:
    """Fit `tg_K` to `smiles`, or to ready descriptor columns.

    `overrides` are Hydra's, such as `["mbfo.runs=4"]`. Only with `out` is a run folder written.
    """
    return cast(TgModel, _fit("tg", table, recipe, seed, overrides, out))


def load(path: FilePath) -> DmaModel | TgModel:
    """Open a model file, or the one in a run folder, on the CPU."""
    file = container.locate(Path(path))
    classes: dict[str, type[StoredModel]] = {"dma": DmaModel, "tg": TgModel}
    return cast(DmaModel | TgModel, rebuild(file, container.read(file), classes))


def pretrained_tg() -> TgModel:
    """The Tg model that comes with the package. docs/tg-model-card.md describes it."""
    return cast(TgModel, load(SHIPPED_TG))


@torch.inference_mode(False)  # which also turns gradients on, whatever the caller has set
def _fit(
    task: str,
    table: pd.DataFrame,
    recipe: str,
    seed: int,
    overrides: Sequence[str],
    out: FilePath | None,
) -> StoredModel:
    from polytorch import config, tasks

    overrides = [overrides] if isinstance(overrides, str) else overrides
    settings = config.compose(task, [f"recipe={recipe}", f"seed={seed}", *overrides])
    if settings.files or settings.read:
        raise InputError(f"fit_{task} takes a table, not files. Read them with read_{task}.")
    if out is None:
        return tasks.fit_model(table, settings)
    return tasks.train(table, settings, Path(out))[0]
