"""A series as the contents of a model file."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, fields
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from polytorch import __version__
from polytorch.dma.prony.maxwell.consistency import Contradiction
from polytorch.dma.prony.maxwell.model import Model
from polytorch.dma.prony.maxwell.spectrum import Spectrum
from polytorch.dma.prony.superposition.shifts import ShiftCurve
from polytorch.dma.prony.superposition.verdict import Verdict
from polytorch.dma.prony.superposition.vertical import VerticalShift
from polytorch.io.container import Contents

TASK = "prony"

Record = TypeVar("Record", Spectrum, ShiftCurve, VerticalShift, Verdict)


def contents(
    model: Model[ShiftCurve],
    verdict: Verdict,
    contradictions: Sequence[Contradiction],
    rows: pd.DataFrame,
    info: Mapping[str, Any],
) -> Contents:
    """The names of the records' fields are part of the file format."""
    records = asdict(model) | {"verdict": asdict(verdict)}
    arrays = {
        f"{record}.{field}": np.asarray(value, dtype=np.float64)
        for record, values in records.items()
        for field, value in values.items()
    }
    arrays |= {"contradictions": np.reshape(contradictions, (-1, 3)), "rows": rows.to_numpy()}
    header = {"table": dict(info), "columns": list(rows), "versions": {"polytorch": __version__}}
    return Contents(TASK, arrays, header)


def parts(
    stored: Contents,
) -> tuple[Model[ShiftCurve], Verdict, list[Contradiction], pd.DataFrame, dict[str, Any]]:
    """The inverse of `contents`."""

    def record(kind: type[Record], name: str) -> Record:
        arrays = (stored.arrays[f"{name}.{field.name}"] for field in fields(kind))
        values: list[Any] = [array if array.ndim else float(array) for array in arrays]
        return kind(*values)

    spectrum, shift = record(Spectrum, "spectrum"), record(ShiftCurve, "shift")
    return (
        Model(spectrum, shift, record(VerticalShift, "vertical")),
        record(Verdict, "verdict"),
        [Contradiction(*row) for row in stored.arrays["contradictions"]],
        pd.DataFrame(stored.arrays["rows"], columns=stored.info["columns"]),
        stored.info["table"],
    )
