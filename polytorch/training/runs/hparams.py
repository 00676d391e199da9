"""A run's line in TensorBoard's HParams table.

TensorBoard takes the table's columns from whichever run it meets first, so every run declares the
same ones: the settings of both tasks. A column holds numbers or text, never both, and has no way
to say "none". A setting that is null, or belongs to the other task, is therefore 0 or empty.
"""

from collections.abc import Iterable, Mapping
from dataclasses import is_dataclass
from typing import Any, get_type_hints

from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.plugins.hparams import api_pb2, metadata
from tensorboard.plugins.hparams.plugin_data_pb2 import HParamsPluginData
from tensorboard.plugins.hparams.summary_v2 import hparams_pb

from polytorch.training.runs import scores
from polytorch.training.runs.board import Board
from polytorch.training.settings import NOT_OF_THE_FIT, dotted

NUMBERS = (int, float, int | None, float | None)
SHOWN = ("recipe", "seed", "data", "task", "cv.folds")


def log_settings(
    board: Board, values: Mapping[str, Any], schemas: Iterable[type], swept: Iterable[str]
) -> None:
    """Add the line, with a column for each field of the dataclasses in `schemas`.

    The table opens with five columns, and the `swept` keys are to be among them.
    """
    hints = {"data": str} | {
        key: hint for schema in schemas for key, hint in dotted(_hints(schema)).items()
    }
    numeric = {key: hint in NUMBERS for key, hint in hints.items() if key not in NOT_OF_THE_FIT}
    row = {key: _cell(values.get(key), number) for key, number in numeric.items()}
    shown = [key for key in dict.fromkeys([*swept, *SHOWN]) if key in numeric][: len(SHOWN)]
    board.add(_columns(numeric, shown))
    board.add(hparams_pb(row, trial_id=_text(board.folder.parent)))  # or equal rows are merged


def log_scores(board: Board, metrics: Mapping[str, Any]) -> None:
    board.log_metrics({f"scores/{k}": v for k, v in scores.main_scores(metrics).items()})


def _hints(schema: type) -> dict[str, Any]:
    hints = get_type_hints(schema)
    return {key: _hints(hint) if is_dataclass(hint) else hint for key, hint in hints.items()}  # type: ignore[arg-type]


def _cell(value: Any, number: bool) -> float | str:
    if number:
        return float(value or 0)
    return "" if value is None else _text(value)


def _text(value: Any) -> str:
    """Protocol buffers take only valid Unicode, which a file's name need not be."""
    text = ", ".join(map(str, value)) if isinstance(value, list | tuple) else str(value)
    return text.encode(errors="replace").decode()


def _columns(numeric: Mapping[str, bool], shown: list[str]) -> Summary:
    kinds = {True: api_pb2.DATA_TYPE_FLOAT64, False: api_pb2.DATA_TYPE_STRING}
    experiment = api_pb2.Experiment(
        hparam_infos=[
            {"name": key, "type": kinds[number], "differs": key in shown}
            for key, number in numeric.items()
        ],
        metric_infos=[{"name": {"tag": f"scores/{n}"}, "display_name": n} for n in scores.NAMES],
    )
    about = metadata.create_summary_metadata(HParamsPluginData(experiment=experiment))
    return Summary(
        value=[{"tag": metadata.EXPERIMENT_TAG, "metadata": about, "tensor": metadata.NULL_TENSOR}]
    )
