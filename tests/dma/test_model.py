import numpy as np
import pandas as pd
import pytest
import torch

import polytorch
from polytorch.dma.simulation import simulate


@pytest.fixture(scope="module")
def file(small_dma, fit_once, tmp_path_factory):
    path = tmp_path_factory.mktemp("dma") / "model.safetensors"
    fit_once(small_dma).save(path)
    return path


@pytest.fixture(scope="module")
def model(file):
    return polytorch.load(file)


def test_rows_keep_their_order_and_index(model, small_dma):
    shuffled = small_dma.sample(frac=1, random_state=0)
    predicted = model.predict(shuffled)
    pd.testing.assert_frame_equal(predicted.sort_index(), model.predict(small_dma))
    np.testing.assert_allclose(
        predicted["tan_delta"], predicted["loss_Pa"] / predicted["storage_Pa"]
    )
    assert list(model.predict(small_dma.iloc[:0])) == list(predicted)


@pytest.mark.parametrize("name", ["storage", "loss"])
def test_intervals_cover_new_measurements_and_stay_narrow(model, name):
    fresh = simulate(noise=0.01, seed=5).query("temperature_K < 520")
    predicted = model.predict(fresh)
    inside = fresh[f"{name}_Pa"].between(predicted[f"{name}_low_Pa"], predicted[f"{name}_high_Pa"])
    assert 0.83 < inside.mean() < 0.97
    assert (predicted[f"{name}_high_Pa"] / predicted[f"{name}_Pa"]).max() < 1.1


def test_intervals_widen_away_from_the_data(model):
    rows = pd.DataFrame({"temperature_K": 370, "frequency_Hz": [2, 30, 100, 1000]})
    predicted = model.predict(rows, extrapolate=True)
    assert (predicted["loss_high_Pa"] / predicted["loss_Pa"]).diff().min() > 0


def test_values_end_a_little_beyond_the_measured_ranges(model):
    rows = pd.DataFrame(
        [[300, 1], [300, 90], [135, 1], [300, 110], [120, 1], [np.nan, 1]],
        columns=["temperature_K", "frequency_Hz"],
    )
    predicted = model.predict(rows)
    assert list(predicted["in_range"]) == [True] + [False] * 5
    assert list(predicted["loss_Pa"].notna()) == [True] * 3 + [False] * 3


def test_moduli_stay_positive_however_far_out(model):
    rows = pd.DataFrame({"temperature_K": [1, 5000, 300], "frequency_Hz": [1e-9, 1, 1e12]})
    assert (model.predict(rows, extrapolate=True).drop(columns="in_range") > 0).all(axis=None)


def test_it_is_a_differentiable_module_without_modes(model):
    x = torch.tensor([[380.0, 1.0]], dtype=torch.float64, requires_grad=True)
    assert torch.equal(model.train()(x), model.eval()(x))
    by_temperature, by_frequency = torch.autograd.grad(model(x)[0, 0], x)[0][0]
    assert by_temperature < 0 < by_frequency


def test_intervals_follow_a_state_dict_that_is_loaded_after_predicting(file, small_dma):
    used, fresh = (polytorch.load(file) for _ in range(2))
    before, state = used.predict(small_dma), fresh.state_dict()
    state["network.process.counts"] /= 100
    used.load_state_dict(state)
    pd.testing.assert_frame_equal(used.predict(small_dma), fresh.predict(small_dma))
    assert (used.predict(small_dma)["loss_high_Pa"] > before["loss_high_Pa"]).all()


def test_the_loss_is_bounded_by_the_tan_delta_of_the_nearest_rows(file):
    model, x = polytorch.load(file), torch.tensor([[300.0, 1.0]], dtype=torch.float64)
    before = model(x)[0].detach()
    model.get_buffer("network.coupling").add_(10)
    storage, _, tan_delta = model(x)[0] / before
    assert storage == 1
    assert 1.05 < tan_delta < 3
