"""Tests whose load does not come at time zero, from zero, or only once."""

import numpy as np
import pandas as pd
import pytest

from polytorch import InputError, fit_prony, read_relaxation

TIMES = np.arange(1, 1500) * 0.4
MATERIALS = {  # moduli in MPa, and compliances in 1/MPa
    "relaxing rubber": lambda time: 5 + 20 * (time + 0.01) ** -0.25,
    "relaxing glass": lambda time: 2000 * (time + 0.01) ** -0.02,
    "creeping rubber": lambda time: 0.01 * (1 + time**0.3),
    "creeping glass": lambda time: 5e-4 * (time + 0.01) ** 0.02,
}


def after_ramps(response, starts, duration=0.4):
    """The response to a unit of load added at each start, by Boltzmann's superposition."""
    ages = TIMES[:, None, None] - np.c_[starts] - duration * (np.arange(20) + 0.5) / 20
    return np.where(ages > 0, response(np.abs(ages)), 0).mean(axis=2).sum(axis=1)


def recorded(material, starts, load_offset=0.0, response_offset=0.0, channels=2):
    """Columns with 0.2% noise. The offsets are shares of the load and of the response at 30 s."""
    truth, noise = MATERIALS[material], np.random.default_rng(0).normal(0, 0.002, (2, len(TIMES)))
    load = after_ramps(np.ones_like, starts) + load_offset + noise[0]
    response = after_ramps(truth, starts) + (response_offset + noise[1]) * truth(30)
    if "creep" in material:
        both = {"Stress (MPa)": load, "Strain (%)": 100 * response}
        return both if channels == 2 else {"D(t) (1/MPa)": response}
    both = {"Stress (MPa)": response / 100, "Strain (%)": load}
    return both if channels == 2 else {"E(t) (MPa)": response}


@pytest.fixture
def read(tmp_path):
    def table(columns):
        pd.DataFrame({"Time (s)": TIMES, **columns}).to_csv(tmp_path / "test.csv", index=False)
        return read_relaxation(tmp_path / "test.csv")

    return table


def assert_is(material, table):
    is_creep = "creep" in material
    values = 1e6 * table["compliance_per_Pa"] if is_creep else table["relaxation_Pa"] / 1e6
    np.testing.assert_allclose(values, MATERIALS[material](table["time_s"]), rtol=0.025)
    assert table["time_s"].min() < 5


@pytest.mark.parametrize("material", MATERIALS)
@pytest.mark.parametrize("offset", [0, 0.05])
def test_time_counts_from_the_end_of_a_curves_baseline(material, offset, read):
    assert_is(material, read(recorded(material, [20], response_offset=offset, channels=1)))


@pytest.mark.parametrize("material", MATERIALS)
@pytest.mark.parametrize("offsets", [(0.12, 0), (0, 0.3), (0.6, 0.6), (-0.2, -0.1)])
def test_the_baseline_of_stress_and_strain_is_subtracted(material, offsets, read):
    table = read(recorded(material, [20], *offsets))
    assert_is(material, table)
    assert "The baseline that precedes the step is subtracted." in table.attrs["columns"]


@pytest.mark.parametrize("material", MATERIALS)
@pytest.mark.parametrize("starts", [[0.2, 300], [20, 100], [20, 200, 400]])
def test_of_several_steps_the_first_is_kept(material, starts, read):
    table = read(recorded(material, starts))
    assert_is(material, table)
    assert table["time_s"].max() == pytest.approx(starts[1] - starts[0], abs=1)
    assert "after a further step" in table.attrs["left_out"][-1]


def test_an_overshoot_is_no_step_of_its_own(read):
    strain = (TIMES > 20) * (1 + 0.1 * (TIMES < 23))
    stress = strain * MATERIALS["relaxing rubber"](np.abs(TIMES - 20.2)) / 100
    assert read({"Stress (MPa)": stress, "Strain (%)": strain})["time_s"].max() > 570


@pytest.mark.parametrize("material", MATERIALS)
@pytest.mark.parametrize("channels", [1, 2])
def test_the_instruments_clock_is_refused_but_a_late_first_row_is_not(material, channels, read):
    columns = recorded(material, [-0.2], channels=channels)
    with pytest.raises(InputError, match="instrument's clock"):
        read({"Time (s)": TIMES + 600, **columns})
    late = read({name: values[75:] for name, values in {"Time (s)": TIMES, **columns}.items()})
    assert late["time_s"].min() == pytest.approx(30.4)


def test_the_step_time_is_kept_beside_the_clock(read):
    columns = recorded("relaxing rubber", [-0.2], channels=1)
    assert_is("relaxing rubber", read({"Time (s)": TIMES + 600, "Step time (s)": TIMES, **columns}))


@pytest.mark.parametrize("join", [np.concatenate, lambda parts: np.ravel(parts, order="F")])
def test_samples_that_differ_are_refused_by_name(join, read):
    modulus = MATERIALS["relaxing rubber"](TIMES)
    table = read(
        {
            "Time (s)": join([TIMES, TIMES]),
            "E(t) (MPa)": join([modulus, 4 * modulus]),
            "Specimen": join([["fresh"] * len(TIMES), ["aged"] * len(TIMES)]),
        }
    )
    assert not table.attrs["left_out"]
    with pytest.raises(InputError, match="'fresh' and 'aged' disagree"):
        fit_prony(table)


@pytest.mark.parametrize("truth", [lambda t: 1e-3 * (1 + 10 * t), lambda t: 1e-3 * (1 + t**0.3)])
def test_a_ramp_without_a_kink_is_told_by_creep_that_speeds_up(truth, read):
    table = read({"D(t) (1/MPa)": after_ramps(truth, [0], duration=1)})
    np.testing.assert_allclose(1e6 * table["compliance_per_Pa"], truth(table["time_s"]), rtol=0.03)
    assert table["time_s"].min() < 10


def test_a_liquid_that_waits_on_an_offset_is_refused(read):
    with pytest.raises(InputError, match="lingers above zero"):
        read({"D(t) (1/MPa)": 0.06 + after_ramps(lambda time: 0.01 * time, [20])})


def test_a_noisy_tail_does_not_hide_a_melts_ramp(read):
    def truth(time):
        return np.exp(-time / 100) / np.sqrt(time + 0.01)

    noise = np.random.default_rng(1).normal(0, 5e-4, len(TIMES))
    first = read({"E(t) (MPa)": after_ramps(truth, [0], duration=1) + noise})[:10]
    np.testing.assert_allclose(first["relaxation_Pa"] / 1e6, truth(first["time_s"]), rtol=0.03)
