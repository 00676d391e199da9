"""The loggers and callbacks that the settings describe, each by a `_target_` and its arguments."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar

from hydra.errors import InstantiationException
from hydra.utils import instantiate
from lightning.pytorch import Callback
from lightning.pytorch.loggers import Logger
from torch.utils._pytree import tree_map_only

from polytorch.errors import InputError
from polytorch.training.settings import RUN_FOLDER, RunSettings

Component = TypeVar("Component")


def loggers(settings: RunSettings, folder: Path | None) -> list[Logger]:
    return _built("logger", settings.logger, Logger, folder)  # type: ignore[type-abstract]


def callbacks(settings: RunSettings, folder: Path | None) -> list[Callback]:
    return _built("callbacks", settings.callbacks, Callback, folder)


def _built(
    group: str, configs: Mapping[str, Any], kind: type[Component], folder: Path | None
) -> list[Component]:
    """Without a run folder, those that would write into it are left out."""
    built = []
    for name, config in configs.items():
        if not folder and RUN_FOLDER in str(config):
            continue
        placed = tree_map_only(str, lambda text: _placed(text, folder), config)
        try:
            component = instantiate(placed, _convert_="all")
        except InstantiationException as error:
            raise InputError(
                f"{group}.{name}: {config['_target_']} cannot be made: {error.__cause__ or error}"
            ) from error
        if not isinstance(component, kind):
            raise InputError(
                f"{group}.{name}: {config['_target_']} is no {kind.__name__} of lightning.pytorch."
            )
        built.append(component)
    return built


def _placed(text: str, folder: Path | None) -> str | Path:
    placed = text.replace(RUN_FOLDER, str(folder))
    # In text, Hydra would expand a `${...}` in the folder's name, escaped or not.
    return Path(placed) if placed != text and "${" in placed else placed
