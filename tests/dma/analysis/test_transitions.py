import numpy as np
import pandas as pd
import pytest

import polytorch
from polytorch.dma.analysis.peaks import read_peaks
from polytorch.dma.simulation import FREQUENCIES_HZ, complex_modulus, simulate

WINDOWS = {"alpha": (340, 450), "beta": (210, 290), "gamma": (150, 200)}


@pytest.mark.parametrize("name", WINDOWS)
def test_the_simulations_relaxations_are_found_where_the_exact_curves_have_them(runs, name):
    found = polytorch.load(runs / "dma").transitions()
    assert list(found["transition"].unique()) == list(WINDOWS)
    found = found[found["transition"] == name]

    kelvin = np.arange(*WINDOWS[name], 0.01)
    modulus = complex_modulus(kelvin[:, None], FREQUENCIES_HZ)
    peaks = kelvin[(modulus.imag / modulus.real).argmax(axis=0)]
    assert list(found["tan_delta_peak_K"]) == pytest.approx(peaks, abs=3)
    assert list(found["loss_peak_K"]) == pytest.approx(kelvin[modulus.imag.argmax(axis=0)], abs=3)
    assert (found["storage_onset_K"] < found["loss_peak_K"]).all()

    exact = -8.314e-3 * np.polyfit(1 / peaks, np.log(FREQUENCIES_HZ), 1)[0]
    energy, error = found.filter(like="activation").iloc[0]
    assert abs(energy - exact) < 3 * error < 0.4 * exact


def test_the_onset_of_two_straight_lines_is_their_corner():
    kelvin = np.linspace(300, 400, 401)
    storage = np.interp(kelvin, [300, 350, 370, 400], [21, 20.8, 16, 16])
    tan_delta = -np.abs(kelvin - 362) / 10
    logs = np.column_stack([storage, storage + tan_delta, tan_delta])
    (peak,) = read_peaks(kelvin, logs, np.full(401, 0.01))
    assert peak[:3] == pytest.approx([362, 350, 350], abs=0.3)


@pytest.mark.parametrize("window", ["290 < temperature_K < 378", "temperature_K > 400"])
def test_noise_and_edges_make_no_peaks(fit_once, window):
    table = simulate(noise=0.1).query(window).iloc[::3]
    assert fit_once(table).transitions().empty


@pytest.mark.parametrize(
    ("file", "peak", "energy"), [("eplexor", 353.4, 280), ("polyurethane", 317.9, 497)]
)
def test_real_peaks_agree_with_parabolas_through_the_isotherms(
    reference_data, fit_once, file, peak, energy
):
    found = fit_once(pd.read_csv(reference_data / "dma" / f"{file}.csv")).transitions()
    (row,) = found.query("transition == 'alpha' and frequency_Hz == 1").itertuples()
    assert row.tan_delta_peak_K == pytest.approx(peak, abs=2.5)
    assert row.activation_energy_kJ_mol == pytest.approx(energy, rel=0.15)
