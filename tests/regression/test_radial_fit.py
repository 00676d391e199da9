import numpy as np
import pytest
import torch

from polytorch.regression import radial_fit
from polytorch.regression.radial import RadialNetwork, matern
from polytorch.regression.radial_fit import fit_radial
from polytorch.tg.settings import RbfSettings

X = torch.from_numpy(np.random.default_rng(0).normal(size=(120, 3)))
GROUPS = [{7: 1.0} if i % 3 else {7: 0.6, 11: 0.8} for i in range(len(X))]
Y = X[:, 0].sin() + X[:, 1] / 2 + X.new_tensor([11 in row for row in GROUPS]) / 2


def fitted(y=Y, rows=slice(80), **settings):
    network, held_out = fit_radial(X[rows], GROUPS[rows], y[rows], RbfSettings(**settings), seed=0)
    return RadialNetwork(network), held_out


def new_error(network):
    return float((network(X[80:], GROUPS[80:]) - Y[80:]).abs().mean())


def test_a_neuron_is_the_matern_function():
    at_one = (1 + 3**0.5) * np.exp(-(3**0.5))
    values = matern(X.new_tensor([[0, 0], [0.6, 0.8]]), X.new_zeros(1, 2))
    assert values.flatten().tolist() == pytest.approx([1, at_one])


def test_it_learns_a_curve_a_slope_and_a_group_and_ignores_the_rest():
    network, _ = fitted()
    assert new_error(network) < 0.05 * Y.std()
    assert network.widths[2] > 3 * network.widths[0]


def test_held_out_values_are_those_of_a_fit_without_the_row(monkeypatch):
    monkeypatch.setattr(radial_fit, "REWEIGHTINGS", 0)
    _, held_out = fitted(steps=0)
    without_first, _ = fitted(rows=slice(1, 80), steps=0)
    assert float(without_first(X[:1], GROUPS[:1])) == pytest.approx(float(held_out[0]), abs=1e-5)


def test_a_wrong_row_does_little_harm(monkeypatch):
    spoilt = Y + 3 * (torch.arange(len(Y)) == 5)
    robust = new_error(fitted(spoilt)[0])
    monkeypatch.setattr(radial_fit, "REWEIGHTINGS", 0)
    assert robust < 0.8 * new_error(fitted(spoilt)[0])


def test_fewer_centres_than_rows_still_fit():
    network, _ = fitted(centres=30)
    assert len(network.centres) == 30
    assert new_error(network) < 0.06
