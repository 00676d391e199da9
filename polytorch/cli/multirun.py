"""Hydra's multirun from Python, with whichever sweeper and launcher the overrides choose."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.experimental.callback import Callback
from hydra.types import RunMode
from omegaconf import DictConfig

from polytorch.config import Configs, for_task, literal, private_hydra


@dataclass
class Resumable(Callback):
    """Replaces the plugins' defaults that would keep a sweep from continuing.

    YAML cannot, as other plugins lack these keys.
    """

    requeues: int  # of a Slurm job that reaches its time limit; submitit's default is none

    def on_multirun_start(self, config: DictConfig, **_: Any) -> None:
        hydra = config.hydra
        typed = " ".join(hydra.overrides.hydra)
        if hydra.launcher.get("max_num_timeout") == 0 and "max_num_timeout" not in typed:
            hydra.launcher.max_num_timeout = self.requeues
        # With a seed Optuna proposes the same trials again, and finds them finished. A study in a
        # storage remembers its trials instead.
        sampler = hydra.sweeper.get("sampler") or {}
        if sampler.get("seed", 0) is None and not hydra.sweeper.get("storage"):
            sampler["seed"] = 0


def plan(task: str, overrides: Sequence[str], configs: Configs) -> tuple[Path, list[str]]:
    """A sweep's folder, which is new each time unless the user has set it, and its swept keys."""
    with private_hydra(configs) as hydra:
        own = hydra.compose_config(configs.name, for_task(task, overrides), RunMode.MULTIRUN).hydra
        parsed = OverridesParser.create().parse_overrides(list(overrides))
        swept = [override.key_or_group for override in parsed if override.is_sweep_override()]
        return Path(own.sweep.dir), [*swept, *(own.sweeper.get("params") or ())]


def run(
    task: str,
    overrides: Sequence[str],
    configs: Configs,
    folder: Path,
    job: Callable[[DictConfig], Any],
) -> None:
    """Call `job` with each config of a sweep. `hydra.main` would too, but reads `sys.argv`."""
    place = f"hydra.sweep.dir={QuotedString(literal(str(folder)), Quote.single).with_quotes()}"
    words = [*for_task(task, overrides), place, "hydra.mode=MULTIRUN"]
    with private_hydra(configs) as hydra:
        hydra.multirun(configs.name, job, words)
