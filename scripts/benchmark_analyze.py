"""`analyze` on simulated ramps whose transitions are known, beside a Savitzky-Golay filter.

python scripts/benchmark_analyze.py accuracy [RAMPS]
python scripts/benchmark_analyze.py speed
"""

import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.signal import savgol_filter

from polytorch.dma.analysis.analyze import analyze
from polytorch.dma.analysis.simulated_ramps import Ramp, random_ramp
from polytorch.dma.analysis.transitions import TEMPERATURES, error_column

WRONG_K = 5.0  # a glass transition further off than this, or a missing one, is wrong
WINDOWS_K = (6, 9, 12, 16, 20, 25, 30, 40)
PEAKS = ["tan_delta_peak_K", "loss_peak_K"]


def accuracy(count: int = 200) -> None:
    ramps = [random_ramp(seed) for seed in range(count)]
    found = analyze(pd.concat(ramp.table.assign(sample=i) for i, ramp in enumerate(ramps)))
    truth = pd.DataFrame([ramp.truth for ramp in ramps])
    errors = (found[truth.columns] - truth).abs()
    is_covered = {
        name: (errors[name] < 2 * found[error_column(name)])[errors[name].notna()]
        for name in TEMPERATURES
    }
    for name in TEMPERATURES:
        print(
            f"{name:24} {errors[name].count():3} read, median error {errors[name].median():.2f} K, "
            f"{is_covered[name].mean():.0%} within two standard errors"
        )
    print(f"All temperatures: {pd.concat(is_covered).mean():.1%} within two standard errors")
    for name in ("tan_delta_height", "tan_delta_width_K", "glassy_Pa", "rubbery_Pa"):
        exact = truth[name] if name in truth else _exact_moduli(ramps, found, name)
        relative = (found[name] / exact - 1).abs()
        print(f"{name:24} {relative.count():3} read, median error {relative.median():.1%}")
    print(f"Wrong or missing glass transitions: {_wrong(errors)} of {count}")

    filtered = {
        window: (
            pd.DataFrame([_savitzky_golay(r.table, window) for r in ramps]) - truth[PEAKS]
        ).abs()
        for window in WINDOWS_K
    }
    for name in PEAKS:
        window = min(WINDOWS_K, key=lambda window: filtered[window][name].median())
        peer = filtered[window]
        right = peer.loc[peer[PEAKS[0]] <= WRONG_K, name]
        print(
            f"Savitzky-Golay, {name}, best window {window} K: median error "
            f"{peer[name].median():.2f} K ({right.median():.2f} K where it is not wrong), "
            f"{_wrong(peer)} wrong"
        )


def _wrong(errors: pd.DataFrame) -> int:
    return int((~(errors["tan_delta_peak_K"] <= WRONG_K)).sum())


def _exact_moduli(ramps: list[Ramp], found: pd.DataFrame, name: str) -> list[float]:
    """At the temperatures at which they were read."""
    return [
        np.interp(kelvin, ramp.exact["temperature_K"], ramp.exact["storage_Pa"])
        for ramp, kelvin in zip(ramps, found[name.replace("_Pa", "_at_K")], strict=True)
    ]


def _savitzky_golay(table: pd.DataFrame, window_K: float) -> dict[str, float]:
    """The top of each cubic-filtered curve, by the parabola through its highest three points."""
    kelvin, peaks = table["temperature_K"].to_numpy(), {}
    step = kelvin[1] - kelvin[0]
    for name, y in zip(
        PEAKS, (table["loss_Pa"] / table["storage_Pa"], table["loss_Pa"]), strict=True
    ):
        smooth = savgol_filter(y, max(int(window_K / step) | 1, 5), 3)
        top = 1 + smooth[1:-1].argmax()
        before, middle, after = smooth[top - 1 : top + 2]
        peaks[name] = kelvin[top] + step * (after - before) / (2 * (2 * middle - before - after))
    return peaks


def speed(count: int = 20, rows: int = 500) -> None:
    """The whole command, from start to exit."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for seed in range(count):
            exact = random_ramp(seed).exact
            table = exact.iloc[np.linspace(0, len(exact) - 1, rows).astype(int)].copy()
            table.iloc[:, 1:] *= np.random.default_rng(seed).lognormal(0, 0.02, (rows, 2))
            table.assign(frequency_Hz=1).to_csv(folder / f"ramp_{seed}.csv", index=False)
        command = [sys.executable, "-m", "polytorch", "analyze", name, "--out", f"{name}/out"]
        start = time.perf_counter()
        subprocess.run(command, check=True, capture_output=True)
    cpu = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    print(f"{count} ramps of {rows} rows: {time.perf_counter() - start:.1f} s, {cpu:.1f} s of CPU")


if __name__ == "__main__":
    {"accuracy": accuracy, "speed": speed}[sys.argv[1]](*map(int, sys.argv[2:]))
