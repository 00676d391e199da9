import numpy as np
import pytest
import torch

from polytorch.regression import radial_fit
from polytorch.regression.radial import RadialNetwork, neurons
from polytorch.regression.radial_fit import fit_radial
from polytorch.regression.settings import RbfSettings

X = torch.from_numpy(np.random.default_rng(0).normal(size=(120, 3)))
GROUPS = [{7: 1.0} if i % 3 else {7: 0.6, 11: 0.8} for i in range(len(X))]
Y = X[:, 0].sin() + X[:, 1] / 2 + X.new_tensor([11 in row for row in GROUPS]) / 2


def fitted(y=Y, rows=slice(80), weights=1.0, folds=(), **settings):
    data = X[rows], GROUPS[rows], y[rows], torch.as_tensor(weights).expand(len(y))[rows]
    network, held_out = fit_radial(*data, RbfSettings(**settings), seed=0, folds=folds)
    return RadialNetwork(network), held_out


def predict(network, rows):
    return network(X[rows], network.align(GROUPS[rows]))


def new_error(network):
    return float((predict(network, slice(80, None)) - Y[80:]).abs().mean())


@pytest.mark.parametrize(
    ("smoothness", "at_one"),
    [(-1, np.exp(-1)), (0, (1 + 3**0.5) * np.exp(-(3**0.5))), (1, np.exp(-0.5))],
)
def test_a_neuron_is_an_exponential_a_matern_function_or_a_gaussian(smoothness, at_one):
    values = neurons(
        X.new_tensor([[0, 0], [0.6, 0.8]]), X.new_zeros(1, 2), X.new_tensor(smoothness)
    )
    assert values.flatten().tolist() == pytest.approx([1, at_one])


def test_the_likelihood_finds_that_a_sine_is_smooth():
    network, _ = fitted(profile="mixed", least_noise=1e-6, steps=60)
    assert network.tensors.smoothness > 0.9
    assert new_error(network) < new_error(fitted()[0]) / 3


def test_a_warp_follows_a_function_that_is_steep_at_one_end():
    y = (X[:, 0] + 3).log().mul(6).sin()
    plain, bent = (fitted(y, steps=60, least_noise=1e-6, warp=warp)[0] for warp in (False, True))
    assert plain.tensors.bends.count_nonzero() == 0
    assert bent.tensors.bends[0] < -0.3


def test_a_fold_is_predicted_by_a_fit_without_it(monkeypatch):
    monkeypatch.setattr(radial_fit, "REWEIGHTINGS", 0)
    _, held_out = fitted(steps=0, folds=[torch.arange(20)])
    without, _ = fitted(rows=slice(20, 80), steps=0)
    torch.testing.assert_close(predict(without, slice(20)), held_out[:20], rtol=0, atol=1e-5)


def test_a_row_of_little_weight_hardly_counts(monkeypatch):
    monkeypatch.setattr(radial_fit, "REWEIGHTINGS", 0)
    wrong = torch.arange(len(Y)) == 5
    network, _ = fitted(Y + 3 * wrong, weights=torch.where(wrong, 1e-6, 1), steps=0)
    assert float(predict(network, slice(5, 6))) == pytest.approx(float(Y[5]), abs=0.1)


def test_it_learns_a_curve_a_slope_and_a_group_and_ignores_the_rest():
    network, _ = fitted()
    assert new_error(network) < 0.05 * Y.std()
    assert network.tensors.widths[2] > 3 * network.tensors.widths[0]


def test_held_out_values_are_those_of_a_fit_without_the_row(monkeypatch):
    monkeypatch.setattr(radial_fit, "REWEIGHTINGS", 0)
    _, held_out = fitted(steps=0)
    without_first, _ = fitted(rows=slice(1, 80), steps=0)
    assert float(predict(without_first, slice(1))) == pytest.approx(float(held_out[0]), abs=1e-5)


def test_a_wrong_row_does_little_harm(monkeypatch):
    spoilt = Y + 3 * (torch.arange(len(Y)) == 5)
    robust = new_error(fitted(spoilt)[0])
    monkeypatch.setattr(radial_fit, "REWEIGHTINGS", 0)
    assert robust < 0.8 * new_error(fitted(spoilt)[0])


def test_fewer_centres_than_rows_still_fit():
    network, _ = fitted(centres=30)
    assert len(network.centres) == 30
    assert new_error(network) < 0.06
