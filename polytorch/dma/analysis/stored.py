"""The transitions of a fitted model."""

import numpy as np
import pandas as pd

from polytorch.dma.analysis.relaxations import MIN_TEMPERATURES
from polytorch.dma.analysis.transitions import ERRORS, as_table, find_transitions
from polytorch.dma.surface.surface import Surface

GRID = 150


def transitions_of(model: Surface) -> pd.DataFrame:
    """Those that were read from the rows of its fit, or where there are none, from its surface."""
    inputs = model.info["inputs"]
    if (record := model.info.get("transitions")) is not None:
        return as_table(record, inputs)
    parts = [
        find_transitions(surface_rows(model, series), inputs) for series in model.info["series"]
    ]
    table = as_table([r for p in parts if p is not None for r in p.to_dict("records")], inputs)
    # A surface has no noise that would show how sure its peaks are.
    table[[name for name in ERRORS if not name.startswith("activation")]] = np.nan
    return table


def surface_rows(model: Surface, series: list[float]) -> pd.DataFrame:
    """The surface in the measured region; nothing if too few temperatures were measured."""
    count = GRID * (model.info["isotherms"] >= MIN_TEMPERATURES)
    coldest, hottest = model.region.box[:, 0].tolist()
    temperature = np.linspace(coldest, hottest, count).tolist()
    grid = pd.MultiIndex.from_product(
        [model.info["frequencies"], temperature], names=["frequency_Hz", "temperature_K"]
    ).to_frame(index=False)
    grid = grid.assign(**dict(zip(model.info["inputs"], series, strict=True)))
    return grid.join(model.predict(grid)).query("in_range and storage_Pa > 0 and loss_Pa > 0")
