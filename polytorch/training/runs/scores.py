"""The scores by which runs are compared, in `polytorch summary` and in TensorBoard."""

from collections.abc import Mapping
from typing import Any

SETS = ("test", "cv", "validation", "training")
SCORES = (
    "mae_K",
    "aae_percent",
    "storage_error_percent",
    "loss_error_percent",
    "tan_delta_error_percent",
    "R",
)
NAMES = tuple(f"{rows}_{score}" for rows in SETS for score in SCORES)


def main_scores(metrics: Mapping[str, Any]) -> dict[str, float]:
    """Those of `NAMES` that a run's metrics have."""
    sets = {**metrics, "cv": metrics.get("cv", {}).get("mean", {})}
    found = {f"{rows}_{s}": sets.get(rows, {}).get(s) for rows in SETS for s in SCORES}
    return {name: value for name, value in found.items() if value is not None and value == value}
