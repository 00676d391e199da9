import numpy as np
import pytest

from polytorch import fit_prony

TEMPERATURES = np.arange(200, 351.0, 7.5)


@pytest.mark.parametrize("noise", [0, 0.03])
def test_two_relaxations_with_one_shift_law_pass(noise, measure, two_relaxations):
    verdict = fit_prony(measure(TEMPERATURES, None, two_relaxations(100, 100), noise)).verdict
    assert verdict.holds
    assert verdict.holds_K == [(200, 350)]


def test_moduli_that_grow_with_temperature_superpose_with_a_vertical_shift(melt, rubber):
    series = melt[0]
    shifts = series.shifts
    assert series.verdict.holds
    np.testing.assert_allclose(shifts["bT"], shifts["temperature_K"] / 300, atol=0.01)
    np.testing.assert_allclose(shifts["log10_aT"], rubber.shift(shifts["temperature_K"]), atol=0.01)


def test_no_vertical_shift_is_fitted_to_noise(series):
    assert set(series.shifts["bT"]) == {1}


def test_two_relaxations_with_different_laws_fail_where_they_overlap(measure, two_relaxations):
    series = fit_prony(measure(TEMPERATURES, None, two_relaxations(300, 60)))
    status = series.shifts.set_index("temperature_K")["superposition"]
    assert not series.verdict.holds
    assert set(status.loc[280:315]) == {"fails"}
    assert set(status.loc[:250]) == {"holds"}
    assert any(low <= 290 <= high for low, high in series.verdict.fails_K)
    assert "** Superposition does not hold" in series.cards(0.4, mode="E").abaqus


def test_a_misfit_passes_for_neither_noise_nor_outliers(measure, two_relaxations):
    table = measure(np.arange(200, 351.0, 5), np.logspace(-1, 2, 7), two_relaxations(300, 60), 0.02)
    status = fit_prony(table).shifts.set_index("temperature_K")["superposition"]
    assert set(status.loc[275:305]) == {"fails"}


def test_noise_that_grows_in_the_rubber_is_no_failure(measure):
    table = measure(noise=0.005)
    noisy = measure(noise=0.08)
    table = table.where(table["temperature_K"] < 320, noisy)
    assert fit_prony(table).verdict.holds


def test_an_outlier_in_a_short_overlap_is_no_failure(measure):
    table = measure([262, 275, 280, 285, 290.0], np.logspace(-1, 2, 10))
    table.loc[0, "loss_Pa"] *= 30
    assert fit_prony(table).verdict.holds


def test_a_gap_is_not_counted_as_superposition(measure):
    series = fit_prony(measure([250, 270, 275, 280, 285.0]))
    assert series.verdict.gaps_K == [(250, 270)]
    assert series.verdict.holds_K == [(270, 285)]
    assert series.shifts["superposition"][0] == "no overlap"
    assert not series.verdict.holds


@pytest.mark.parametrize("step", [10, 12])
def test_noisy_isotherms_on_the_plateau_are_not_set_decades_apart(measure, rubber, step):
    def fast(temperature_K, frequency_Hz):
        return rubber.modulus(temperature_K, frequency_Hz / 1e5)

    table = measure(np.arange(270, 380.0, step), np.logspace(-1, 1.5, 8), fast, noise=0.04)
    shifts = fit_prony(table, 300).shifts
    np.testing.assert_allclose(shifts["log10_aT"], rubber.shift(shifts["temperature_K"]), atol=0.2)
