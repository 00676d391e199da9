"""Write a small model of each kind, with its predictions, for every later version to open.

Run it once for each new `container.FORMAT`, and never change the files of an earlier one.
"""

from pathlib import Path

import pandas as pd

import polytorch
from polytorch.dma.simulation import simulate
from polytorch.io.container import FORMAT
from polytorch.io.model_file import StoredModel
from polytorch.tg.example import example_table

FOLDER = Path(__file__).parents[1] / "tests" / "io" / "models" / f"format-{FORMAT}"
SMALL_DMA = ["rbf.centres=30", "rbf.iterations=10"]
SMALL_TG = ["mbfo.runs=2", "mbfo.evaluations=2000", "mlp.first_cap=6", "mlp.second_cap=3"]
SMALL_TG += ["rbf.centres=20"]

# Within the data, beyond it, and past what the models answer.
CONDITIONS = pd.DataFrame(
    {"temperature_K": [180.0, 251.5, 380.0, 300.0, 900.0], "frequency_Hz": [1, 3, 0.7, 50, 1]}
)
POLYMERS = pd.DataFrame(
    {"smiles": ["*CC(*)c1ccc(CC)cc1", "*CCCCCCO*", "*CC(*)(C)C(=O)OCC(F)F", "*CC(*)[Ge](C)(C)C"]}
)


def keep(name: str, model: StoredModel, rows: pd.DataFrame) -> None:
    model.save(path := FOLDER / f"{name}.safetensors")
    predicted = polytorch.load(path).predict(rows).drop(columns="note", errors="ignore")
    rows.join(predicted.add_prefix("expected_")).to_csv(path.with_suffix(".csv"), index=False)


def main() -> None:
    FOLDER.mkdir(parents=True)  # which fails if this format has its files
    dma, tg = simulate(noise=0.01).iloc[::12], example_table().iloc[::2].reset_index(drop=True)
    for recipe in ("default", "paper"):
        keep(f"dma-{recipe}", polytorch.fit_dma(dma, recipe, overrides=SMALL_DMA), CONDITIONS)
        keep(f"tg-{recipe}", polytorch.fit_tg(tg, recipe, overrides=SMALL_TG), POLYMERS)
    filled = dma.assign(filler=0.2, storage_Pa=1.5 * dma["storage_Pa"])
    blends = pd.concat([dma.assign(filler=0.0), filled])
    blend = polytorch.fit_dma(blends, overrides=[*SMALL_DMA, "data.inputs=[filler]"])
    keep("dma-inputs", blend, CONDITIONS.assign(filler=0.1))
    columns = polytorch.describe(list(tg["smiles"]))[["n_C", "chi1", "density"]]
    model = polytorch.fit_tg(columns.join(tg["tg_K"]), overrides=SMALL_TG)
    keep("tg-columns", model, columns.head(4) * 1.01)


if __name__ == "__main__":
    main()
