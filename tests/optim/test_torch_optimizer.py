import copy
import io
import pickle

import pytest
import torch
from torch import nn

from polytorch import InputError
from polytorch.optim import MBFO

X = torch.linspace(-1, 1, 24).view(12, 2) ** torch.tensor([1, 2])
Y = X @ torch.tensor([[0.5], [-0.3]]) + 0.2


def linear(seed=0):
    torch.manual_seed(seed)
    return nn.Linear(2, 1)


def error(module, rows=slice(None)):
    return lambda: (module(X[rows]) - Y[rows]).square().mean()


def test_it_finds_the_least_squares_weights_and_leaves_them_in_the_module():
    module = linear()
    optimizer = MBFO(module.parameters(), radius=2)
    losses = [error(module)().item()] + [optimizer.step(error(module)).item() for _ in range(80)]
    assert losses == sorted(losses, reverse=True)
    assert losses[-1] == error(module)().item()
    torch.testing.assert_close(module.weight, torch.tensor([[0.5, -0.3]]), atol=0.02, rtol=0)


def test_it_needs_no_gradient_and_leaves_frozen_parameters_alone():
    module = linear()
    bias = module.bias.requires_grad_(False).clone()
    labels = module.bias + X @ torch.tensor([[-0.9], [0.4]]) > 0
    optimizer = MBFO(module.parameters(), radius=2)
    for _ in range(20):
        wrong = optimizer.step(lambda: int(((module(X) > 0) != labels).sum()))
    assert wrong == 0
    assert torch.equal(module.bias, bias)


def test_an_easy_batch_does_not_freeze_the_search():
    module = linear()
    optimizer = MBFO(module.parameters(), radius=2)
    optimizer.step(lambda: 0.0)
    for step in range(60):
        optimizer.step(error(module, slice(step % 2, None, 2)))
    assert error(module)() < 1e-3


def test_a_saved_optimizer_and_schedule_continue_exactly():
    def train(module, optimizer, steps):
        def closure():
            optimizer.zero_grad()
            (loss := error(module)()).backward()
            return loss

        schedule = torch.optim.lr_scheduler.ExponentialLR(optimizer, 0.5)
        for _ in range(steps):
            optimizer.step(closure)
            schedule.step()

    module, resumed, file = linear(), linear(seed=1), io.BytesIO()
    optimizer, other = MBFO(module.parameters()), MBFO(resumed.parameters(), seed=1)
    train(module, optimizer, 3)
    assert optimizer.colony.settings.step == 0.025
    torch.save([module.state_dict(), optimizer.state_dict()], file)
    states = torch.load(io.BytesIO(file.getvalue()), weights_only=True)
    resumed.load_state_dict(states[0])
    other.load_state_dict(states[1])
    train(module, optimizer, 3)
    train(resumed, other, 3)
    assert torch.equal(other.colony.x, optimizer.colony.x)
    assert torch.equal(resumed.weight, module.weight)


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda it: pickle.loads(pickle.dumps(it))])
def test_a_copy_of_module_and_optimizer_trains_alike_and_apart(duplicate):
    module = linear()
    optimizer = MBFO(module.parameters())
    optimizer.step(error(module))
    twin, other = duplicate((module, optimizer))
    before = module.weight.clone()
    losses = [other.step(error(twin)) for _ in range(3)]
    assert torch.equal(module.weight, before)
    assert [optimizer.step(error(module)) for _ in range(3)] == losses


def test_a_failing_closure_leaves_the_parameters_as_they_were():
    module = linear()
    weight, losses = module.weight.clone(), iter([1.0, 2.0, 3.0])
    with pytest.raises(StopIteration):
        MBFO(module.parameters()).step(lambda: next(losses))
    assert torch.equal(module.weight, weight)


def test_bad_arguments_are_refused():
    module = linear()
    with pytest.raises(InputError, match="single group"):
        MBFO([{"params": [module.weight]}, {"params": [module.bias]}])
    with pytest.raises(InputError, match="runs"):
        MBFO(module.parameters(), runs=3)
    with pytest.raises(InputError, match="radius"):
        MBFO(module.parameters(), radius=0)
    for closure in (lambda: None, lambda: module(X)):
        with pytest.raises(InputError, match="one number"):
            MBFO(module.parameters()).step(closure)
    with pytest.raises(InputError, match="frozen"):
        MBFO(module.requires_grad_(False).parameters())


def test_the_search_follows_parameters_that_were_set_outside_its_box():
    module = linear()
    optimizer = MBFO(module.parameters())
    module.bias.data += 5
    for _ in range(40):
        loss = optimizer.step(lambda: (module(X) - Y - 5).square().mean())
    assert loss < 1e-3
