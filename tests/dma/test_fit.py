import json

import numpy as np
import pandas as pd
import pytest

import polytorch
from polytorch.dma.simulation import complex_modulus, simulate

MODULI = ["storage_Pa", "loss_Pa"]


def at_one_hertz(recipe, overrides=()):
    """R and the largest relative error in tan δ, on the exact simulation's held-out 1 Hz."""
    exact = simulate(noise=0).eval("tan_delta = loss_Pa / storage_Pa")
    test, outputs = exact["frequency_Hz"] == 1, [*MODULI, "tan_delta"]
    model = polytorch.fit_dma(exact[~test], recipe, overrides=overrides)
    sides = model.predict(exact[test])[outputs], exact.loc[test, outputs]
    low, high = exact[outputs].min(), exact[outputs].max()
    r = np.corrcoef([((side - low) / (high - low)).to_numpy().ravel() for side in sides])[0, 1]
    return r, (sides[0] / sides[1] - 1)["tan_delta"].abs().max()


@pytest.mark.parametrize("overrides", [[], ["rbf.outputs=2"], ["rbf.rule=error"]])
def test_the_paper_recipe_fits_the_simulation(overrides):
    assert at_one_hertz("paper", overrides)[0] >= 0.999


def test_the_default_recipe_reaches_the_papers_figures():
    r, tan_delta_error = at_one_hertz(
        "default", ["split.validation=0", "split.test_frequency_Hz=null"]
    )
    assert r >= 0.99999
    assert tan_delta_error <= 0.0463


def test_the_default_recipe_beats_the_gaussian_process_on_a_real_file(reference_data, fit_once):
    table = pd.read_csv(reference_data / "dma" / "trios.csv")
    peer = pd.read_csv(reference_data / "dma_peer_errors.csv").query("file == 'trios'")
    ratios = []
    for split, *errors in peer.filter(regex="split|gaussian").to_numpy():
        test = table[split] == 1
        predicted = fit_once(table[~test]).predict(table[test])
        ratios += list(100 * np.log(predicted[MODULI] / table[MODULI]).abs().mean() / errors)
    assert np.exp(np.log(ratios).mean()) <= 0.95
    assert max(ratios) <= 2


@pytest.mark.usefixtures("blank_reports")
def test_drift_within_isotherms_does_not_spoil_the_surface_between_them(tmp_path):
    rng = np.random.default_rng(0)
    set_point, frequency = np.meshgrid(np.arange(160.0, 300, 10), np.logspace(-1, 2, 13))
    # Each isotherm drifts in its own way, and has a slope in frequency that its neighbours lack.
    reading = set_point + np.linspace(0, 1, 13)[:, None] * rng.normal(0, 0.3, 14)
    modulus = complex_modulus(set_point, frequency) * frequency ** rng.normal(0, 0.01, 14)
    columns = {"temperature_K": reading, "frequency_Hz": frequency, "loss_Pa": modulus.imag}
    table = pd.DataFrame({name: values.ravel() for name, values in columns.items()})
    model = polytorch.fit_dma(table.assign(storage_Pa=modulus.real.ravel()), out=tmp_path)

    between = table.query("temperature_K < 285").eval("temperature_K = temperature_K + 5")
    exact = complex_modulus(between["temperature_K"], between["frequency_Hz"])
    assert (model.predict(between)["loss_Pa"] / exact.imag - 1).abs().mean() < 0.03
    rows = pd.read_csv(tmp_path / "predictions.csv").query("set != 'test'")
    assert rows.groupby(rows["temperature_K"].round(-1))["set"].nunique().max() == 1


@pytest.mark.parametrize(("folder", "limit"), [("mettler_noisy_shear", 0.35), ("mettler", 0.25)])
def test_measured_isotherms_left_out_lie_near_the_surface(reference_data, fit_once, folder, limit):
    table = polytorch.read_dma(reference_data / "exports" / folder)
    celsius = 5 * ((table["temperature_K"] - 273.15) / 5).round()
    test = celsius.isin([-60, 60, 100]) if "shear" in folder else celsius % 15 > 0
    predicted = fit_once(table[~test]).predict(table[test]).query("in_range")
    assert np.log(predicted[MODULI] / table[MODULI]).abs().mean().max() < limit


def test_the_paper_recipe_splits_and_stops_as_the_paper_does(tmp_path):
    model = polytorch.fit_dma(simulate(noise=0), "paper", out=tmp_path)
    rows = pd.read_csv(tmp_path / "predictions.csv")
    assert rows["set"].value_counts().to_dict() == {
        "training": 1020,
        "test": 300,
        "validation": 180,
    }
    assert set(rows.loc[rows["set"] == "test", "frequency_Hz"]) == {1}
    metrics = json.loads((tmp_path / "metrics.json").read_text())
    assert 5e-7 < metrics["training"]["mse"] < 1e-6
    np.testing.assert_allclose(model.predict(rows)["tan_delta"], rows["predicted_tan_delta"])


def test_test_rows_never_reach_the_paper_network(small_dma):
    spoilt = small_dma.copy()
    spoilt.loc[spoilt["frequency_Hz"] == 1, MODULI] *= 50
    one, other = (polytorch.fit_dma(t, "paper").predict(small_dma) for t in (small_dma, spoilt))
    assert one[MODULI].equals(other[MODULI])


def test_a_search_rescues_a_spread_that_is_too_narrow():
    table, mse = simulate(noise=0).iloc[::4], []
    for search in ("false", "true"):
        overrides = ["rbf.spread=2", "rbf.centres=100", f"rbf.search={search}"]
        model = polytorch.fit_dma(table, "paper", overrides=overrides)
        mse.append(model.metrics["validation"]["mse"])
    assert mse[1] < mse[0] / 10


@pytest.mark.usefixtures("blank_reports")
def test_the_errors_shown_come_from_a_whole_frequency_and_whole_stretches(tmp_path):
    table = simulate().query("frequency_Hz != 1").iloc[::7]
    polytorch.fit_dma(table, overrides=["rbf.iterations=2"], out=tmp_path)
    rows = pd.read_csv(tmp_path / "predictions.csv").sort_values("temperature_K")
    assert (rows["set"] == "test").equals(rows["frequency_Hz"] == 2)
    held = rows.query("set != 'test'")["set"] == "validation"
    assert held.sum() >= 3 * (held & ~held.shift(fill_value=False)).sum() > 0


def test_cross_validation_holds_out_whole_frequencies(small_dma, fit_once):
    cv = fit_once(small_dma.iloc[::2], "cv.folds=2", "rbf.iterations=10").metrics["cv"]
    assert [fold["rows"] for fold in cv["folds"]] == [75, 50]
    assert 1 < cv["mean"]["storage_error_percent"] < 20


@pytest.mark.parametrize("recipe", ["default", "paper"])
def test_constant_moduli_and_repeated_rows_are_fitted(small_dma, recipe):
    table = pd.concat([small_dma.iloc[::10]] * 2).assign(storage_Pa=1e9, loss_Pa=1e7)
    predicted = polytorch.fit_dma(table, recipe).predict(table, extrapolate=True)
    np.testing.assert_allclose(predicted["tan_delta"], 0.01)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda table: table.drop(columns="loss_Pa"), "no column loss_Pa"),
        (lambda table: table.iloc[:0], "has 0"),
        (lambda table: table.assign(loss_Pa="high"), "Row 1 .* loss_Pa is 'high'"),
        (lambda table: table.assign(temperature_K=table["temperature_K"] - 273), "positive"),
        (lambda table: table.assign(mode=["E", "G"] * 125), "mixes E and G"),
        (lambda table: "data.csv", "DataFrame"),
    ],
)
def test_a_bad_table_is_refused(small_dma, spoil, message):
    with pytest.raises(polytorch.InputError, match=message):
        polytorch.fit_dma(spoil(small_dma))


@pytest.mark.gpu
def test_a_gpu_fit_agrees_with_the_cpu(small_dma):
    cpu, gpu = (
        polytorch.fit_dma(small_dma, overrides=[f"trainer.accelerator={name}"]).predict(small_dma)
        for name in ("cpu", "gpu")
    )
    np.testing.assert_allclose(gpu[MODULI], cpu[MODULI], rtol=0.01)
