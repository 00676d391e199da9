"""Finished runs as one table."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from polytorch.errors import InputError
from polytorch.training.runs import scores
from polytorch.training.runs.record import RECORD, data_label
from polytorch.training.runs.run_folder import CONFIG, METRICS, settings_in

STATISTICS = ["fitness", "training_mse", "test_mse", "training_R", "test_R"]
ONE_CASE = ("seed", "mbfo.runs", "mbfo.first_run", "cv.", "trainer.")  # may differ within a case


@dataclass(frozen=True)
class Run:
    folder: Path
    settings: dict[str, Any]  # under their overrides' keys, and the table's name under "data"
    metrics: dict[str, Any]


def find_runs(folders: Iterable[Path]) -> tuple[list[Run], list[Path]]:
    """The finished runs in or below the folders, and the folders of the unfinished ones."""
    found: dict[Path, Path] = {}
    for folder in folders:
        if not folder.is_dir():
            raise InputError(
                f"{folder}: no such folder. Name run folders, or folders that hold some."
            )
        for path in sorted((record.parent for record in folder.rglob(RECORD)), key=_natural):
            if (path / CONFIG).is_file():
                found.setdefault(path.resolve(), path)
    finished = [path for path in found.values() if (path / METRICS).exists()]
    return list(map(read_run, finished)), [path for path in found.values() if path not in finished]


def read_run(folder: Path) -> Run:
    """The records of a finished run, of this or an earlier version."""
    try:
        metrics = json.loads((folder / METRICS).read_bytes())
        settings = settings_in((folder / CONFIG).read_text(encoding="utf-8"))
        data = data_label(metrics["sources"], metrics["data_sha256"])
        # A user's own key may have the name of one of the table's columns.
        taken = ("run", *scores.all_scores(metrics))
        settings = {f"given_{k}" if k in taken else k: value for k, value in settings.items()}
        return Run(folder, settings | {"data": data}, metrics)
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(f"{folder}: its records are damaged ({error}). Leave it out.") from error


def score_table(runs: Sequence[Run]) -> pd.DataFrame:
    """A row for each run: the settings in which the runs differ, and its main scores."""
    keys = _differing(runs)
    labels = [{"run": str(run.folder)} | {k: run.settings.get(k) for k in keys} for run in runs]
    table = pd.DataFrame([scores.main_scores(run.metrics) for run in runs])
    names = [name for name in dict.fromkeys([*scores.NAMES, *table]) if name in table]
    return pd.DataFrame(labels, dtype=object).join(table[names])


def table_1(runs: Sequence[Run]) -> pd.DataFrame:
    """Table 1 of Epure et al. (2021): the best, worst and average mBFO run of each case.

    A case pools the jobs that have the same data and search, however its runs were shared out.
    """
    if not (runs := [run for run in runs if run.metrics.get("runs")]):
        raise InputError("Table 1 describes mBFO runs, and none of these is one.")
    keys = [key for key in _differing(runs) if not key.startswith(ONE_CASE)]
    cases: dict[tuple[Any, ...], list[Run]] = {}
    for run in runs:
        cases.setdefault(tuple(run.settings.get(key) for key in keys), []).append(run)
    lines = [
        {"case": number, **dict(zip(keys, values, strict=True)), **line}
        for number, (values, jobs) in enumerate(cases.items(), 1)
        for line in _statistics(jobs)
    ]
    return pd.DataFrame(lines, dtype=object).astype(dict.fromkeys(STATISTICS, float))


def _statistics(jobs: Sequence[Run]) -> list[dict[Any, Any]]:
    lines = [
        {**line, "seed": job.settings["seed"], "run": str(job.folder)}
        for job in jobs
        for line in job.metrics["runs"]
    ]
    runs = pd.DataFrame(lines).reindex(columns=[*STATISTICS, "architecture", "seed", "run"])
    runs = runs.drop_duplicates(["seed", "training_mse", "architecture"])  # computed by two jobs
    runs = runs.sort_values("training_mse", kind="stable")
    counts = {"runs": len(runs), "splits": runs["seed"].nunique()}
    ranked = runs.drop(columns="seed").to_dict("records")
    average = runs[STATISTICS].astype(float).mean().to_dict()
    statistics = {"best": ranked[0], "worst": ranked[-1], "average": average}
    return [{**counts, "statistic": name, **line} for name, line in statistics.items()]


def _differing(runs: Sequence[Run]) -> list[str]:
    """The settings with several values among the runs that have them."""
    values: dict[str, set[Any]] = {}
    for run in runs:
        for key, value in run.settings.items():
            values.setdefault(key, set()).add(value)
    return [key for key, seen in values.items() if len(seen) > 1]


def _natural(path: Path) -> list[str]:
    """Job 10 comes after job 9."""
    return [part.zfill(12) if part.isdigit() else part for part in path.parts]
