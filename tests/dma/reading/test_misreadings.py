"""Numbers that are easily misread: scales, spare channels, and moduli that cannot be."""

import numpy as np
import pandas as pd
import pytest

from polytorch import InputError
from polytorch.dma.reading.files import read_dma

CELSIUS = np.array([-20, 0, 20, 40, 60])
STORAGE = np.array([2000.5, 1800.5, 900.5, 100.5, 12.5]) * 1e6
LOSS = np.array([100.5, 150.5, 300.5, 60.5, 3.5]) * 1e6
TAN = LOSS / STORAGE
PLAIN = {"T (°C)": CELSIUS, "f (Hz)": 2}


@pytest.fixture
def read(write):
    def read(table, **options):
        return read_dma(write(pd.DataFrame(table).to_csv(index=False)), **options)

    return read


def assert_right(table):
    expected = np.column_stack([CELSIUS + 273.15, [2] * 5, STORAGE, LOSS])
    np.testing.assert_allclose(table.iloc[:, :4], expected, rtol=1e-9)


@pytest.mark.parametrize(
    ("name", "values"),
    [
        *[
            (name, STORAGE / 1e6)
            for name in [
                *["E' (10^6 Pa)", "E' [×10⁶ Pa]", "E' (1e6 Pa)", "E' (1E+06 Pa)", "E'/10^6 Pa"],
                *["E' (x10^6) (Pa)", "E' (Pa x 10^6)", "E' × 10⁻⁶ (Pa)", "E' x10-6 (Pa)"],
                *["E'_1e6_Pa", "Storage modulus (10**6 Pa)", "E' (1000 kPa)", "E' (10^{6} N/m²)"],
                *["E' (10^-3 GPa)", "E'*10^6 [Pa]", "E' (10^6Pa)", "E' (MN/m²)"],
            ]
        ],
        ("E' (×10³ MPa)", STORAGE / 1e9),
        ("E' (10^10 dyn/cm^2)", STORAGE / 1e9),
        ("E' (kgf/mm²)", STORAGE / 9.80665e6),
        *[
            (name, np.log10(STORAGE))
            for name in [
                *["log E' (Pa)", "log10(E'/Pa)", "lg E' [Pa]", "E' (log Pa)", "Log(E') (Pa)"],
                *["logE'_Pa", "E'_log_Pa", "log₁₀ storage modulus (Pa)", "log(E' (Pa))"],
            ]
        ],
        ("ln E' (MPa)", np.log(STORAGE / 1e6)),
    ],
)
@pytest.mark.parametrize("options", [{}, {"columns": {"storage": 3}}])
def test_a_scale_in_the_name_of_a_modulus(read, name, values, options):
    assert_right(read({**PLAIN, name: values, "E'' (Pa)": LOSS}, **options))


@pytest.mark.parametrize(
    ("name", "factor"),
    [
        *[(n, 100) for n in ["tan d (%)", "tan δ %", "tan δ in %", "tan_delta_pct", "100 tan δ"]],
        *[(n, 1000) for n in ["tan δ × 10³", "tan δ (10^-3)", "tan δ x1000", "Loss factor [‰]"]],
    ],
)
@pytest.mark.parametrize("options", [{}, {"columns": {"tan_delta": 4}}])
def test_a_scale_in_the_name_of_tan_delta(read, name, factor, options):
    assert_right(read({**PLAIN, "E' (Pa)": STORAGE, name: TAN * factor}, **options))


def test_scales_in_the_row_of_units_and_on_the_frequency(write):
    rows = np.column_stack([CELSIUS, [np.log10(2)] * 5, STORAGE / 1e9, TAN * 100])
    text = "T,log f,E',tan δ\n°C,Hz,10^9 Pa,%\n" + pd.DataFrame(rows).to_csv(
        header=False, index=False
    )
    assert_right(read_dma(write(text)))


@pytest.mark.parametrize("unit", ["Pa", "MPa"])
def test_a_unit_that_agrees_with_the_scaled_one_changes_nothing(read, unit):
    moduli = {"E' (10^6 Pa)": STORAGE / 1e6, "E'' (10^6 Pa)": LOSS / 1e6}
    assert_right(read(PLAIN | moduli, modulus_unit=unit))


@pytest.mark.parametrize("name", ["E' (106 Pa)", "E' × 10³ (MPa)", "E' (2^20 Pa)", "E' (%)"])
def test_no_option_drops_a_scale_that_is_unclear(read, name):
    table = {**PLAIN, name: STORAGE / 1e6, "E'' (MPa)": LOSS / 1e6}
    with pytest.raises(InputError, match="scale that is unclear"):
        read(table, columns={"storage": 3}, modulus_unit="MPa")


@pytest.mark.parametrize("sample", ["PU 100", "90/10", "LG5", "LNR", "Logan", "5%"])
def test_a_samples_name_is_no_scale(read, sample):
    moduli = {f"{sample} E' (Pa)": STORAGE, f"{sample} tan d": TAN}
    assert_right(read(PLAIN | moduli, columns={"storage": 3, "tan_delta": 4}))


def test_celsius_that_is_labelled_kelvin_is_refused(read):
    with pytest.raises(InputError, match="°C, not K"):
        read({"T (K)": CELSIUS + 50, "f (Hz)": 1, "E' (Pa)": STORAGE, "tan δ": TAN})


def test_a_reciprocal_temperature_is_not_taken_for_the_temperature(read):
    table = {"1000/T": 1000 / (CELSIUS + 273.15), "f (Hz)": 2, "E' (Pa)": STORAGE, "tan δ": TAN}
    with pytest.raises(InputError, match="scale that is unclear"):
        read(table, columns={"temperature": 1}, temperature_unit="K")


@pytest.mark.parametrize("spare", [0, 0.0, "", -999, 9999])
@pytest.mark.parametrize("name", ["Temperature (°C)", "Tr (°C)", "Oven temp (°C)"])
def test_a_spare_channel_loses_to_a_column_with_values(read, name, spare):
    spares = {"Sample temperature (°C)": spare, "Frequency (Hz)": spare, "E'' (Pa)": spare}
    assert_right(read({**spares, name: CELSIUS, "f (Hz)": 2, "E' (Pa)": STORAGE, "tan δ": TAN}))


def test_zeros_are_a_temperature_only_if_nothing_else_could_be(read):
    table = {"T (°C)": 0, "f (Hz)": [1, 2, 5, 10, 20], "E' (Pa)": STORAGE, "tan δ": TAN}
    assert set(read(table)["temperature_K"]) == {273.15}
    with pytest.raises(InputError, match="temperature") as error:
        read(table | {"Ofen (°C)": CELSIUS})
    assert error.value.example == {"columns": {"temperature": "5"}}


@pytest.mark.parametrize(
    ("moduli", "witness"),
    [
        ({"E' (MPa)": STORAGE / 1e6, "E'' (kPa)": LOSS / 1e6, "tan δ": TAN}, "tan δ"),
        ({"E' (Pa)": LOSS, "E'' (Pa)": STORAGE, "tan δ": TAN}, "tan δ"),
        ({"E' (Pa)": STORAGE, "E'' (Pa)": LOSS, "δ (rad)": np.degrees(np.arctan(TAN))}, "δ"),
        ({"E' (kPa)": STORAGE / 1e6, "tan δ": TAN, "E* (Pa)": np.hypot(STORAGE, LOSS)}, r"E\*"),
    ],
)
def test_a_column_that_contradicts_the_moduli_is_named(read, moduli, witness):
    with pytest.raises(InputError, match=f"'{witness}.* contradicts .*E'"):
        read(PLAIN | moduli)


def test_the_user_can_say_which_two_columns_are_right(read):
    moduli = {"E' (Pa)": STORAGE, "E'' (kPa)": LOSS, "tan δ": TAN}
    assert_right(read(PLAIN | moduli, columns={"storage": "E'", "tan_delta": "tan δ"}))


def test_rounding_is_no_contradiction_but_a_slipped_digit_is(read):
    assert_right(read({**PLAIN, "E' (Pa)": STORAGE, "E'' (Pa)": LOSS, "tan δ": TAN.round(1)}))
    table = read({**PLAIN, "E' (Pa)": STORAGE * [1, 1, 10, 1, 1], "E'' (Pa)": LOSS, "tan δ": TAN})
    assert table.attrs["left_out"][0].endswith("contradict each other (line 4).")


@pytest.mark.parametrize(
    ("storage", "loss", "cause"),
    [
        (STORAGE * 1e3, LOSS * 1e3, "2,000 GPa. No polymer is that stiff"),
        (STORAGE / 1e6, LOSS / 1e6, "No solid is that soft"),
        (np.log10(STORAGE), np.log10(LOSS), "No solid is that soft"),
        (STORAGE, LOSS / 1e3, "No polymer softens without loss"),
        (STORAGE, LOSS * 100, "No polymer that stiff flows"),
        (LOSS, STORAGE, "No polymer that stiff flows"),
    ],
)
def test_moduli_that_no_polymer_has_are_refused(read, storage, loss, cause):
    with pytest.raises(InputError, match=cause):
        read({**PLAIN, "E' (Pa)": storage, "E'' (Pa)": loss})


@pytest.mark.parametrize(("kind", "factor"), [("E", 100), ("E", 1e-3), ("G", 1e-6)])
def test_composites_foams_and_gels_are_possible(read, kind, factor):
    assert len(read({**PLAIN, f"{kind}' (Pa)": STORAGE * factor, "tan δ": TAN})) == 5


def test_one_impossible_row_is_left_out(read):
    celsius = np.arange(20)
    table = read(
        {"T (C)": celsius, "f (Hz)": 1, "E' (GPa)": np.where(celsius, 2, 900), "tand": 0.1}
    )
    assert table.attrs["left_out"][0].endswith("a modulus that no polymer has (line 2).")
