import math

import pytest
import torch

from polytorch import InputError
from polytorch.kernels import population_cost
from polytorch.nn import ACTIVATIONS, GenomeLayout, MaskedMLP, activate
from polytorch.nn.activations import register_activation
from polytorch.optim import minimize


def sigma(x):
    return 1 / (1 + math.exp(-x))


def soft_exponential(x, a):
    if a < 0:
        return -math.log(1 - a * (x + a)) / a
    return (math.exp(a * x) - 1) / a + a if a else x


FORMULAS = {
    "sigmoid": lambda x, a: sigma(a * x),
    "bipolar_sigmoid": lambda x, a: 2 * sigma(a * x) - 1,
    "logarithmic_sigmoid": lambda x, a: sigma(x),
    "tangent_sigmoid": lambda x, a: 2 * sigma(2 * x) - 1,
    "sinus": lambda x, a: math.sin(x),
    "radial_basis": lambda x, a: math.exp(-(x**2)),
    "logistic": lambda x, a: sigma(x),
    "tanh": lambda x, a: math.tanh(x),
    "bent_identity": lambda x, a: (math.hypot(x, 1) - 1) / 2 + x,
    "soft_exponential": soft_exponential,
    "linear": lambda x, a: x,
    "leaky_relu": lambda x, a: max(x, 0.01 * x),
    "relu": lambda x, a: max(x, 0),
}


def test_the_order_that_model_files_rely_on():
    assert list(ACTIVATIONS) == list(FORMULAS)


@pytest.mark.parametrize("alpha", [-0.4, 0.0, 0.7])
@pytest.mark.parametrize(("position", "name"), list(enumerate(FORMULAS)))
def test_each_activation_follows_its_formula(position, name, alpha):
    x = torch.linspace(-2, 3, 11, dtype=torch.float64)
    values = activate(x, torch.tensor(position), x.new_tensor(alpha))
    assert values.tolist() == pytest.approx([FORMULAS[name](v, alpha) for v in x.tolist()])


def test_an_activation_that_was_not_chosen_cannot_spoil_the_gradient():
    x = torch.tensor([math.inf, -1e30], requires_grad=True)
    alpha = torch.tensor([1.0, -1.0], requires_grad=True)
    activate(x, torch.tensor(list(ACTIVATIONS).index("linear")), alpha).sum().backward()
    assert x.grad.tolist() == [1, 1]
    assert alpha.grad.tolist() == [0, 0]


def test_the_soft_exponential_and_its_slopes_are_finite_everywhere():
    alphas = torch.tensor([-5, -1, -1e-3, -1e-30, 0, 1e-30, 1e-3, 1, 5])
    grid = torch.cartesian_prod(torch.tensor([-1e6, -30, -2, 0, 2, 30, 1e6]), alphas)
    values = ACTIVATIONS["soft_exponential"](*grid.requires_grad_().T)
    assert values.isfinite().all()
    assert (values.view(7, 9).diff(dim=0) >= 0).all()
    assert torch.autograd.grad(values.sum(), grid)[0].isfinite().all()


@pytest.fixture
def register():
    yield register_activation
    for name in ("mine", "other"):
        ACTIVATIONS.pop(name, None)


@pytest.mark.parametrize(
    ("function", "at_two"),
    [
        (torch.cos, math.cos(2)),
        (torch.nn.functional.silu, 2 * sigma(2)),  # its second argument is not α
        (torch.nn.SiLU(inplace=True), 2 * sigma(2)),
        (lambda x, alpha: x + alpha, 2.5),
    ],
)
def test_a_registered_function_may_take_alpha_or_not(register, function, at_two):
    register("mine", function)
    value = activate(torch.tensor(2.0), torch.tensor(13), torch.tensor(0.5))
    assert value.item() == pytest.approx(at_two)


def test_a_registered_activation_works_in_the_module_the_genome_and_the_search(register):
    register("mine", torch.square)
    x = torch.linspace(-1, 1, 20)[:, None]
    layout, y = GenomeLayout(1, 1, 0, True, activations=["mine", "relu"]), x[:, 0] ** 2 / 2
    result = minimize(population_cost(layout, x, y), *layout.bounds(), evaluations=1500, runs=3)
    network = MaskedMLP(layout.decode(result.x[result.cost.argmin()]))
    assert network.activation[0] == 13
    assert (network(x) - y).abs().max() < 0.05

    del ACTIVATIONS["mine"]
    with pytest.raises(InputError, match="Register it"):
        network(x)


def test_bad_activations_are_refused(register):
    with pytest.raises(InputError, match="built-in"):
        register("tanh", torch.sin)
    with pytest.raises(InputError, match="shape"):
        register("mine", torch.sum)
    with pytest.raises(InputError, match="No activation is named 'mine'"):
        GenomeLayout(2, activations=["mine"])


def test_a_saved_state_keeps_its_activations_in_any_order_of_registration(register, tmp_path):
    register("mine", torch.cos)
    saved, x = torch.nn.Sequential(MaskedMLP.from_sizes(2, 4, 1, ["mine", "relu"])), torch.eye(2)
    torch.save(saved.state_dict(), tmp_path / "state")
    expected, state = saved(x), torch.load(tmp_path / "state", weights_only=True)

    del ACTIVATIONS["mine"]
    register("other", torch.square)
    restored = torch.nn.Sequential(MaskedMLP.from_sizes(2, 4))
    with pytest.raises(InputError, match="'mine'"):
        restored.load_state_dict(state)
    register("mine", torch.cos)
    restored.load_state_dict(state)
    assert torch.equal(restored(x), expected)
