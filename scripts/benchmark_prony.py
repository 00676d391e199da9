"""Prony series of the reference measurements, beside pyvisco's. Prints the table of docs/prony.md.

    POLYTORCH_DATA=... python scripts/benchmark_prony.py

pyvisco's best is the least error over its three windows for the relaxation times, with and without
its optimiser, and with and without smoothing, at its own number of terms.
"""

import contextlib
import io
import os
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyvisco

import polytorch
from polytorch.dma.set_points import temperature_levels

MODES = {"eplexor": "E", "mettler": "E", "trios": "G", "polyurethane": "G"}
MODULI = ["storage_Pa", "loss_Pa"]


class Score(NamedTuple):
    terms: int
    errors: np.ndarray
    seconds: float

    def __str__(self) -> str:
        return f"{self.terms} | {self.errors[0]:.1f} + {self.errors[1]:.1f} | {self.seconds:.1f}"


def percent(predicted: np.ndarray, measured: np.ndarray) -> np.ndarray:
    return 100 * np.abs(predicted / measured - 1).mean(axis=0)


def ours(table: pd.DataFrame, terms: int | None) -> Score:
    start = time.perf_counter()
    series = polytorch.fit_prony(table, terms=terms)
    seconds = time.perf_counter() - start
    errors = percent(series.predict(table)[MODULI].to_numpy(), table[MODULI].to_numpy())
    return Score(len(series.terms), errors, seconds)


def theirs(table: pd.DataFrame) -> Iterator[Score]:
    table = table.assign(level=temperature_levels(table["temperature_K"].to_numpy()))
    table = table.sort_values(["level", "frequency_Hz"])
    columns = {
        ("f", "Hz"): table["frequency_Hz"],
        ("E_stor", "MPa"): table["storage_Pa"] / 1e6,
        ("E_loss", "MPa"): table["loss_Pa"] / 1e6,
        ("T", "C"): table["temperature_K"] - 273.15,
        ("Set", "-"): table["level"],
    }
    start = time.perf_counter()
    text = pd.DataFrame(columns).to_csv(index=False).encode()
    raw, temperatures, _ = pyvisco.load.user_raw(text, "freq", "E")
    reference = temperatures.iloc[len(temperatures) // 2]
    master = pyvisco.master.get_curve(raw, pyvisco.master.get_aT(raw, reference)[0], reference)
    shifting = time.perf_counter() - start
    for smoothing, window, optimise in product((1, 5), ("round", "exact", "min"), (False, True)):
        start = time.perf_counter()
        smooth = pyvisco.master.smooth(master, smoothing)
        series, _ = pyvisco.prony.fit(pyvisco.prony.discretize(smooth, window), smooth, optimise)
        seconds = shifting + time.perf_counter() - start
        alpha, tau = series["df_terms"][["alpha_i", "tau_i"]].to_numpy().T
        moduli = series["E_0"] * pyvisco.prony.E_freq_norm(master["omega"].to_numpy(), alpha, tau)
        errors = percent(moduli.reshape(2, -1).T, master[["E_stor", "E_loss"]].to_numpy())
        yield Score(len(tau), errors, seconds)


def command_seconds(path: Path, mode: str) -> float:
    """From starting Python to the report and both cards."""
    with tempfile.TemporaryDirectory() as folder:
        options = ["--mode", mode, "--poisson", "0.45", "--out", folder]
        start = time.perf_counter()
        command = [sys.executable, "-m", "polytorch", "prony", str(path), *options]
        subprocess.run(command, check=True, capture_output=True)
        return time.perf_counter() - start


def main() -> None:
    print(
        "| File | pyvisco: terms | error, % | s | polytorch: terms | error, % | s | Ratio "
        "| Error at pyvisco's terms, % | Whole command, s |\n" + "|---" * 10 + "|"
    )
    for name, mode in MODES.items():
        path = Path(os.environ["POLYTORCH_DATA"], "dma", f"{name}.csv")
        table = pd.read_csv(path)
        with warnings.catch_warnings(action="ignore"), contextlib.redirect_stdout(io.StringIO()):
            peer = min(theirs(table), key=lambda score: score.errors.sum())
        capped, own = ours(table, peer.terms), ours(table, None)
        ratio, seconds = own.errors.sum() / peer.errors.sum(), command_seconds(path, mode)
        print(
            f"| {name} | {peer} | {own} | {ratio:.2f} "
            f"| {capped.errors[0]:.1f} + {capped.errors[1]:.1f} | {seconds:.1f} |"
        )


if __name__ == "__main__":
    main()
