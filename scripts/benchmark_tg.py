"""Print the tables of docs/tg-accuracy.md: python scripts/benchmark_tg.py TABLE

POLYTORCH_DATA must point to the reference measurements. The random forest needs the `bench` extra.
"""

import argparse
import os
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import cast

import numpy as np
import pandas as pd
import torch
from rdkit import Chem
from rdkit.Chem import rdFingerprintGenerator

import polytorch
from polytorch import config
from polytorch.nn import ACTIVATIONS, GenomeLayout, masked_mlp
from polytorch.regression.refinement import Refinement
from polytorch.regression.scaling import fit_scalers
from polytorch.tg import splits
from polytorch.tg.chemistry.chain import spell
from polytorch.tg.fit import scores
from polytorch.tg.learning import learn
from polytorch.tg.repeat_unit import parse
from polytorch.tg.settings import TgSettings
from polytorch.tg.training_rows import TrainingRows, training_rows
from polytorch.training.session import Session

Method = Callable[[TrainingRows, TrainingRows, TgSettings], pd.DataFrame]

PUBLISHED = "cv.column=fold"
NO_MLP = "rbf.share=1 mbfo.runs=1 mbfo.evaluations=1 refine.epochs=1"


def recipe(train: TrainingRows, test: TrainingRows, settings: TgSettings) -> pd.DataFrame:
    return learn(train, settings, Session(settings.trainer), "").model.estimate(test.inputs)


def relu_committee(train: TrainingRows, test: TrainingRows, settings: TgSettings) -> pd.DataFrame:
    """What one would write without evolution: one full layer of ReLUs, from random weights."""
    varies = train.inputs.values.nunique() > 1
    x, new = (torch.tensor(rows.inputs.values.loc[:, varies].to_numpy()) for rows in (train, test))
    inputs, output = fit_scalers("standard", x, tg_K := torch.tensor(train.tg_K))
    layout = GenomeLayout(x.shape[1], settings.mlp.first_cap, 0, True, settings.mlp.weight_bound)
    random = torch.Generator().manual_seed(settings.seed)
    draws = torch.rand(settings.mbfo.runs, layout.genes, generator=random)
    genomes = torch.lerp(*layout.bounds(), draws)
    layout.split(genomes).sizes[:, 0] = layout.first_cap
    layout.split(genomes).activation[:, :-1] = list(ACTIVATIONS).index("relu")
    rows = inputs(x).float(), output(tg_K).float()
    descent = Refinement("", layout, genomes, rows, settings.refine, settings.seed)
    Session(settings.trainer).run(descent)
    outputs = masked_mlp(inputs(new), layout.decode(descent.genomes.detach().double()))
    return without_interval(output.inverse(outputs.quantile(0.5, dim=0)).numpy())


def forest(train: TrainingRows, test: TrainingRows, settings: TgSettings) -> pd.DataFrame:
    from sklearn.ensemble import RandomForestRegressor

    morgan = rdFingerprintGenerator.GetMorganGenerator(radius=2).GetCountFingerprintAsNumPy
    x, new = ([morgan(Chem.MolFromSmiles(s)) for s in r.table["smiles"]] for r in (train, test))
    model = RandomForestRegressor(200, max_features=1 / 3, random_state=settings.seed)
    return without_interval(model.fit(x, train.tg_K).predict(new))


def without_interval(tg_K: np.ndarray) -> pd.DataFrame:
    return pd.DataFrame({"tg_K": tg_K, "tg_low_K": np.nan, "tg_high_K": np.nan, "in_domain": True})


def cross_validate(table: pd.DataFrame, method: Method, overrides: str) -> pd.DataFrame:
    """Each row's held-out estimate, and the CPU seconds of its fold."""
    settings = cast(TgSettings, config.compose("tg", overrides.split()))
    rows, parts = training_rows(table, settings), []
    for fold in splits.folds(rows, settings):
        start = time.process_time()
        estimates = method(rows[~fold], rows[fold], settings).set_axis(rows.table.index[fold])
        parts.append(estimates.assign(seconds=time.process_time() - start))
    return pd.concat(parts).join(rows.table.rename(columns={"tg_K": "given_K"}))


def line(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def accuracy(data: Path, seed: int) -> None:
    line("Table, folds", "Rows", "No number", "MAE", "Forest", "Coverage", "Out of domain",
         "MAE in, out", "Width in, out")  # fmt: skip
    for name, folds in (
        ("bicerano", PUBLISHED),
        ("tang", "cv.folds=5"),
        ("membranes", "cv.folds=5"),
        ("openpoly_noisy", "cv.folds=5"),
        ("bicerano", "cv.column=family"),
    ):
        rows, peer = (
            cross_validate(pd.read_csv(data / f"{name}.csv"), method, f"{folds} seed={seed}")
            for method in (recipe, forest)
        )
        total, answered = scores(rows), rows.dropna(subset="tg_K")
        sides = [answered[answered["in_domain"] == inside] for inside in (True, False)]
        line(
            f"`{name}.csv`, `{folds}`",
            total["rows"],
            total["unanswered"],
            f"{total['mae_K']:.1f} K",
            f"{scores(peer.loc[answered.index])['mae_K']:.1f} K",
            f"{total['coverage_percent']:.1f}%",
            f"{len(sides[1]) / len(answered):.0%}",
            ", ".join(f"{scores(side)['mae_K']:.0f}" for side in sides) + " K",
            ", ".join(f"{(s['tg_high_K'] - s['tg_low_K']).mean():.0f}" for s in sides) + " K",
        )


def ablation(data: Path, seed: int) -> None:
    """The budgets are set so that each fit but the last takes about as long as the default's."""
    variants: dict[str, tuple[Method, str]] = {
        "The paper's recipe": (recipe, "recipe=paper mbfo.runs=5 mbfo.evaluations=350000"),
        "mBFO alone": (recipe, "rbf.share=0 refine.epochs=0 mbfo.evaluations=35000"),
        "Gradient alone, random architectures": (
            recipe,
            "rbf.share=0 refine.epochs=550 mbfo.evaluations=1",
        ),
        "Gradient alone, 20 ReLUs": (relu_committee, "refine.epochs=1000"),
        "mBFO with refinement": (recipe, "rbf.share=0 refine.epochs=450"),
        "The full default": (recipe, ""),
        "The RBF network alone": (recipe, NO_MLP),
    }
    table = pd.read_csv(data / "bicerano.csv")
    cross_validate(table, recipe, f"cv.folds=2 {NO_MLP}")  # loads the kernels
    line("Method", "MAE", "Saturated rows", "CPU time a fit")
    for name, (method, overrides) in variants.items():
        rows = cross_validate(table, method, f"{PUBLISHED} seed={seed} {overrides}")
        saturated = scores(rows[rows["saturated"] == 1])["aae_percent"]
        seconds = rows["seconds"].median()
        line(name, f"{scores(rows)['mae_K']:.1f} K", f"{saturated:.2f}%", f"{seconds:.1f} s")


def paper(data: Path, seed: int) -> None:
    """The paper's scope and its whole budget: 125 million evaluations."""
    table = pd.read_csv(data / "bicerano.csv").query("saturated == 1")
    line("Recipe", "No number", "MAE", "Average absolute error")
    for name in ("paper", "default"):
        total = scores(cross_validate(table, recipe, f"{PUBLISHED} seed={seed} recipe={name}"))
        errors = f"{total['mae_K']:.1f} K", f"{total['aae_percent']:.1f}%"
        line(f"`{name}`", total["unanswered"], *errors)


def copolymers(table: pd.DataFrame, count: int, seed: int) -> pd.DataFrame:
    """Different alternating copolymers of the table's smaller units, with Fox's Tg and noise."""
    units = table["smiles"].map(parse)
    sizes = units.map(lambda unit: Chem.MolFromSmiles(unit.smiles).GetNumHeavyAtoms())
    random, small = np.random.default_rng(seed), np.flatnonzero(sizes <= sizes.quantile(0.65))
    first, second = random.permutation(small[np.array(np.triu_indices(len(small), 1)).T])[:count].T
    links, tg = [unit.links for unit in units], table["tg_K"].to_numpy()
    smiles = [spell(links[a] + links[b]) for a, b in zip(first, second, strict=True)]
    fox = 2 / (1 / tg[first] + 1 / tg[second])
    return pd.DataFrame({"smiles": smiles, "tg_K": fox + random.normal(0, 10, count)})


def speed(data: Path, seed: int) -> None:
    """Whole commands, each in a new process."""

    def seconds(*arguments: object) -> float:
        start = time.perf_counter()
        subprocess.run([sys.executable, *map(str, arguments)], check=True, capture_output=True)
        return time.perf_counter() - start

    table = polytorch.read_tg(data / "bicerano.csv")
    polytorch.fit_tg(table[:50], overrides=NO_MLP.split())  # compiles the kernels, once for all
    command = ("-m", "polytorch")
    torch_alone = min(seconds("-c", "import torch") for _ in range(5))
    one = min(seconds(*command, "predict", "tg", "--smiles", "*CC(*)c1ccccc1") for _ in range(5))
    line("Command", "Time")
    line("`predict tg`, one polymer", f"{one - torch_alone:.1f} s more than `import torch`")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        many = copolymers(table, 10_000, seed)
        many.to_csv(folder / "many.csv", index=False)
        many[:7000].to_csv(folder / "large.csv", index=False)
        for label, arguments in {
            "`predict tg`, 10,000 polymers": ("predict", "tg", folder / "many.csv"),
            "`train tg`, 304 rows": ("train", "tg", data / "bicerano.csv", "--out", folder / "a"),
            "`train tg`, 7,000 rows": ("train", "tg", folder / "large.csv", "--out", folder / "b"),
        }.items():
            line(label, f"{seconds(*command, *arguments):.0f} s")
    peak_GB = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024 / 1e9
    print(f"The largest took {peak_GB:.1f} GB of memory.")


if __name__ == "__main__":
    tables = {"accuracy": accuracy, "ablation": ablation, "paper": paper, "speed": speed}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=tables)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    if "POLYTORCH_DATA" not in os.environ:
        parser.error("POLYTORCH_DATA is not set")
    tables[args.table](Path(os.environ["POLYTORCH_DATA"]) / "tg", args.seed)
