import pytest
import torch

from polytorch import InputError
from polytorch.nn import RBFLayer, RBFNetwork, gaussian_rbf


def test_a_neuron_halves_at_its_own_width_along_each_input():
    layer = RBFLayer(torch.tensor([[1.0, 2.0], [1.0, 2.0]]), torch.tensor([[3.0, 5.0], [1.5, 2.5]]))
    values = layer(torch.tensor([[1.0, 2.0], [4.0, 2.0], [1.0, -3.0], [4.0, 7.0]]))
    expected = torch.tensor([[1, 1], [1 / 2, 1 / 16], [1 / 2, 1 / 16], [1 / 4, 1 / 256]])
    torch.testing.assert_close(values, expected)


def test_accuracy_holds_far_from_the_origin():
    centres = 1e6 + torch.arange(30.0)[:, None]
    torch.testing.assert_close(RBFLayer(centres)(centres + 1).diagonal(), torch.full((30,), 0.5))


def test_gradient_training_recovers_a_centre_and_a_width():
    x = torch.linspace(-3, 3, 50)[:, None]
    y = 2 ** -(((x - 0.6) / 1.7) ** 2) * torch.tensor([2.0, -1.0]) + 1
    network = RBFNetwork(torch.zeros(1, 1), outputs=2)
    optimiser = torch.optim.Adam(network.parameters(), lr=0.05)
    for _ in range(1000):
        optimiser.zero_grad()
        (network(x) - y).square().mean().backward()
        optimiser.step()
    assert network.hidden.centres.item() == pytest.approx(0.6, abs=0.01)
    assert network.hidden.log_widths.exp().item() == pytest.approx(1.7, abs=0.01)


def test_bad_widths_and_inputs_are_refused():
    with pytest.raises(InputError, match="widths"):
        RBFLayer(torch.zeros(2, 2), 0.0)
    with pytest.raises(InputError, match="Expected 2 inputs"):
        RBFLayer(torch.zeros(2, 2))(torch.zeros(1, 3))


def test_centres_may_be_integers_and_a_width_a_plain_number():
    centres, x = torch.tensor([[0], [2]]), torch.tensor([[0.5]])
    assert RBFLayer(centres, 0.5)(x)[0].tolist() == pytest.approx([2**-1, 2**-9])
    assert gaussian_rbf(x, centres, 0.5)[0].tolist() == [2**-1, 2**-9]


@pytest.mark.parametrize("outputs", [(), (2,)])
def test_a_network_from_data_already_fits_rows_in_any_units(outputs):
    unit = torch.rand(400, 2, generator=torch.Generator().manual_seed(0))
    x = torch.cat([unit * torch.tensor([200, 1e-3]) + torch.tensor([300, 0]), unit[:, :1] * 0], 1)
    y = 1e6 * ((4 * unit).sin() if outputs else (4 * unit[:, 0]).sin() * unit[:, 1])
    network = RBFNetwork.from_data(x[:300], y[:300], neurons=40)
    assert network(x).shape == y.shape
    assert (network(x) - y)[300:].square().mean() < 0.002 * y.var()
    restored = RBFNetwork.from_sizes(3, 40, *outputs or [None])
    restored.load_state_dict(network.state_dict())
    assert torch.equal(restored(x), network(x))


def test_a_network_from_data_has_no_more_neurons_than_distinct_rows():
    network = RBFNetwork.from_data(torch.tensor([[1], [1], [2]]), torch.tensor([3, 3, 5]))
    assert len(network.hidden.centres) == 2
    assert network(torch.tensor([[1.0], [2.0]])).tolist() == pytest.approx([3, 5], abs=0.01)


@pytest.mark.parametrize("inputs", [1, 50])
def test_every_parameter_of_a_network_from_sizes_has_a_slope(inputs):
    torch.manual_seed(0)
    network = RBFNetwork.from_sizes(inputs, 10, outputs=3)
    network(torch.randn(30, inputs)).square().mean().backward()
    assert all(parameter.grad.abs().mean() > 1e-4 for parameter in network.parameters())
