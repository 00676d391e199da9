"""A surface's relaxations: their peaks followed across frequency, and activation energies."""

import math
from collections.abc import Sequence

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from polytorch.dma.analysis.peaks import Peak, read_peaks
from polytorch.dma.model import NORMAL_90, DmaModel, log_frequency
from polytorch.dma.simulation import GAS_CONSTANT
from polytorch.dma.surface.committee import Committee

DEFINITIONS = {
    "tan_delta_peak_K": "the temperature of greatest tan δ",
    "loss_peak_K": "the temperature of greatest loss modulus, below the tan δ peak",
    "storage_onset_K": "where the steepest tangent to the logarithm of the storage modulus meets "
    "the flattest one on its cold side",
    "activation_energy_kJ_mol": "-R times the slope of ln f against 1/T of the tan δ peaks",
    "activation_energy_error_kJ_mol": "its standard error",
}
COLDER = ("beta", "gamma", "delta", "epsilon")
POINTS = 6000  # at which the surface is read, with 100 to 400 temperatures for each frequency
COARSE = 4  # its uncertainty, which costs more, is read at every fourth
MIN_SHARE = 0.3  # of the frequencies must show a relaxation, and of the range have a frequency
MIN_ISOTHERMS = 4
MAX_MOVE_K = 5.0, 40.0  # between two frequencies: by chance, and for each decade
MAX_ENERGY = 3e6  # J/mol; a peak that moves less than this implies is no relaxation

Track = dict[float, Peak]  # by frequency


@torch.no_grad()
def transitions(model: DmaModel) -> pd.DataFrame:
    """A row for each relaxation and frequency, and for each series of the further inputs."""
    rows = []
    for series in model.info["series"] if model.info["isotherms"] >= MIN_ISOTHERMS else []:
        lines = {f: _line(model, f, series) for f in model.info["frequencies"]}
        longest = max(map(len, lines.values()))
        lines = {f: x for f, x in lines.items() if len(x) > max(MIN_SHARE * longest, 2)}
        tracks = _follow({f: _peaks(model, x) for f, x in lines.items()})
        for name, track in _named(tracks).items():
            energy = _activation_energy(model, track, series)
            rows += [[name, f, *peak[:3], *energy, *series] for f, peak in track.items()]
    table = pd.DataFrame(
        rows, columns=["transition", "frequency_Hz", *DEFINITIONS, *model.info["inputs"]]
    )
    table.attrs["definitions"] = dict(DEFINITIONS)
    return table


def _conditions(model: DmaModel, *columns: float | Sequence[float] | Tensor) -> Tensor:
    tensors = (torch.as_tensor(column, dtype=torch.float64) for column in columns)
    return torch.stack(torch.broadcast_tensors(*tensors), dim=1).to(model.half_width)


def _line(model: DmaModel, frequency: float, series: list[float]) -> Tensor:
    """Evenly spaced conditions over the temperatures that were measured at this frequency."""
    count = min(max(POINTS // len(model.info["frequencies"]), 100), 400)
    coldest, hottest = model.region.box[:, 0].tolist()
    temperature = torch.linspace(coldest, hottest, count, dtype=torch.float64)
    x = _conditions(model, temperature, frequency, *series)
    return x[model.region(log_frequency(x))[0]]


def _peaks(model: DmaModel, x: Tensor) -> list[Peak]:
    values = model(x).clamp(min=torch.finfo(x.dtype).eps)
    if isinstance(model.network, Committee):
        deviation = model.network.estimate(model.encode(x[::COARSE]))[1].sqrt()
    else:
        deviation = model.half_width.nan_to_num() / NORMAL_90
    relative = model.outputs.scale[:2] / (1 if model.log_space else values[::COARSE, :2])
    deviation = (deviation * relative).expand(len(x[::COARSE]), 2).norm(dim=1).clamp(min=1e-9)
    kelvin = x[:, 0].cpu().numpy()
    deviations = np.interp(kelvin, kelvin[::COARSE], deviation.cpu().numpy())
    return read_peaks(kelvin, values.log().cpu().numpy(), deviations)


def _follow(peaks: dict[float, list[Peak]]) -> list[Track]:
    """Join each peak to the nearest at a lower frequency, if the two overlap."""
    tracks: list[Track] = []
    for frequency, found in peaks.items():
        for peak in sorted(found, key=lambda peak: -peak.tan_delta):
            distances = [_distance(track, frequency, peak) for track in tracks]
            if min(distances, default=math.inf) < math.inf:
                tracks[int(np.argmin(distances))][frequency] = peak
            else:
                tracks.append({frequency: peak})
    return [track for track in tracks if len(track) >= MIN_SHARE * len(peaks)]


def _distance(track: Track, frequency: float, peak: Peak) -> float:
    """From the track's last peak, in K; infinite if it cannot be the same relaxation."""
    before, last = next(reversed(track.items()))
    moved = abs(peak.tan_delta_peak_K - last.tan_delta_peak_K)
    reach = MAX_MOVE_K[0] + MAX_MOVE_K[1] * math.log10(frequency / before)
    overlap = moved <= min(reach, peak.width_K + last.width_K)
    return moved if overlap and before != frequency else math.inf


def _named(tracks: list[Track]) -> dict[str, Track]:
    """The highest peak is alpha. Colder ones are beta, gamma and so on, and hotter ones alpha'."""
    medians = np.array([np.median(list(track.values()), axis=0) for track in tracks]).reshape(-1, 5)
    order = np.argsort(-medians[:, 0])
    main = int(medians[order, 3].argmax()) if tracks else 0
    names = ["alpha" + "'" * (main - i) for i in range(main + 1)] + list(COLDER)
    names += [f"relaxation {i + 1}" for i in range(len(names), len(tracks))]
    ranks = sorted(range(len(tracks)), key=lambda rank: (rank < main, abs(rank - main)))
    return {names[rank]: tracks[order[rank]] for rank in ranks}


def _activation_energy(model: DmaModel, track: Track, series: list[float]) -> tuple[float, float]:
    """In kJ/mol, with its standard error; NaN unless the peak clearly rises with frequency.

    1/T is regressed on ln f, since the frequencies are exact and the temperatures are not.
    """
    ln_f = np.log(list(track))
    temperature = np.array([peak.tan_delta_peak_K for peak in track.values()])
    if len(track) < 2:
        return math.nan, math.nan
    ln_f -= ln_f.mean()
    lever = ln_f / (ln_f @ ln_f)
    slope = lever @ (1 / temperature)
    residuals = 1 / temperature - np.mean(1 / temperature) - slope * ln_f
    variance = residuals @ residuals / max(len(track) - 2, 1) * (lever @ lever)
    # Peaks of one smooth surface can line up well and still be wrong together.
    by_temperature = lever / temperature**2
    variance += by_temperature @ _peak_covariance(model, track, series) @ by_temperature
    error = math.sqrt(max(variance, 0))
    if slope > -max(error, GAS_CONSTANT / MAX_ENERGY):
        return math.nan, math.nan
    energy = -GAS_CONSTANT / slope / 1000
    return float(energy), float(energy * error / -slope)


def _peak_covariance(model: DmaModel, track: Track, series: list[float]) -> np.ndarray:
    """Of the peak temperatures: an error in the slope of tan δ, over its curvature, moves one."""
    if not isinstance(model.network, Committee):
        return np.zeros((len(track), len(track)))
    top, *_, width = torch.tensor(list(track.values()), dtype=torch.float64).T
    step = width / 8
    x = torch.cat([_conditions(model, top + k * step, list(track), *series) for k in (-1, 0, 1)])
    before, middle, after = model(x)[:, 2].log().cpu().chunk(3)
    gain = torch.diag(step / (2 * (2 * middle - before - after)))
    shift = torch.cat([-gain, torch.zeros_like(gain), gain], dim=1)
    covariance = model.network.covariance(model.encode(x)) * model.outputs.scale[:, None, None] ** 2
    return (shift @ covariance.sum(dim=0).cpu() @ shift.T).numpy()
